"""A run's settings, and the presets."""

from dataclasses import dataclass
from typing import Literal

from noisyor.errors import require
from noisyor.inference.interface import EngineName
from noisyor.preprocessing.graph.build import PAPER_GRAPH, GraphSettings
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.tokenizers import TokenizerName
from noisyor.preprocessing.vocabulary import PAPER_TEXT, TextSettings
from noisyor.training.settings import PAPER_TRAINING, TrainSettings

PresetName = Literal["default", "paper"]


@dataclass(frozen=True)
class CheckpointSettings:
    """A checkpoint is written when either has passed, and at the end of each phase."""

    every_steps: int = 1000
    every_seconds: float = 30.0

    def __post_init__(self) -> None:
        require(self.every_steps >= 1, "every_steps must be at least 1.")
        require(self.every_seconds > 0, "every_seconds must be above 0.")


@dataclass(frozen=True)
class TrackingSettings:
    enabled: bool = True
    test_points: int = 10
    test_rows: int = 512

    def __post_init__(self) -> None:
        require(self.test_points >= 0, "test_points must not be negative.")
        require(self.test_rows >= 1, "test_rows must be at least 1.")


@dataclass(frozen=True)
class Config:
    preset: PresetName = "default"
    seed: int = 0
    engine: EngineName = "auto"
    threads: int | None = None
    data: DataSettings = DataSettings()
    text: TextSettings = TextSettings()
    graph: GraphSettings = GraphSettings()
    train: TrainSettings = TrainSettings()
    checkpoints: CheckpointSettings = CheckpointSettings()
    tracking: TrackingSettings = TrackingSettings()

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**63, "seed must be from 0 to 2^63 - 1.")
        require(self.threads is None or 1 <= self.threads <= 1024, "threads must be 1 to 1,024.")


PRESETS: dict[PresetName, Config] = {
    "default": Config(),
    "paper": Config("paper", text=PAPER_TEXT, graph=PAPER_GRAPH, train=PAPER_TRAINING),
}
# Choosing a tokenizer brings its whole preprocessing, whatever the preset.
TEXT_DEFAULTS: dict[TokenizerName, TextSettings] = {"unicode": TextSettings(), "paper": PAPER_TEXT}
