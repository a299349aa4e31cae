"""A run's settings, and the presets."""

import re
from dataclasses import dataclass, field
from typing import Literal

from noisyor.errors import require
from noisyor.inference.interface import EngineName
from noisyor.paths import refuse_credentials
from noisyor.pipeline.config.defaults import CURRENT
from noisyor.preprocessing.graph.build import DEFAULT_GRAPH, PAPER_GRAPH, GraphSettings
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.text_settings import (
    GIVEN_TEXT,
    PAPER_TEXT,
    STANDARD_TEXT,
    TextSettings,
    TokenizerName,
)
from noisyor.topics.read_as import parse_read_as
from noisyor.training.checkpoints import CheckpointSettings
from noisyor.training.settings import DEFAULT_TRAINING, PAPER_TRAINING, TrainSettings

PresetName = Literal["default", "paper"]
MOST_SEEDS = 1000
HELD_OUT_TO_GROW = 0.2  # A new topic must come up in them, so a tenth would miss many.
PAPER_GRAPH_OF_WORDS = "The paper's graph is of words alone; set graph.method=embedding."


@dataclass(frozen=True)
class TrackingSettings:
    enabled: bool = True
    experiment: str | None = None
    run_name: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    test_points: int = 10
    test_rows: int = 512

    def __post_init__(self) -> None:
        require(self.test_points >= 0, "test_points must not be negative.")
        require(self.test_rows >= 1, "test_rows must be at least 1.")
        for name, value in self.tags.items():
            require(
                re.fullmatch(r"\w[\w. /-]{0,249}", name) and len(value) <= 5000,
                f"tags cannot hold {name[:40]!r}: MLflow takes names of up to 250 letters, digits "
                "and any of _-./, and values of up to 5,000 characters.",
            )


@dataclass(frozen=True)
class EvaluationSettings:
    """Slower measures, made on request."""

    baselines: bool = False
    likelihood_rows: int = 0

    def __post_init__(self) -> None:
        require(self.likelihood_rows >= 0, "likelihood_rows must not be negative.")


@dataclass(frozen=True)
class ReportSettings:
    examples: bool = True
    log_examples: bool = False
    read_as: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        parse_read_as(self.read_as)


@dataclass(frozen=True)
class ClusterSettings:
    gpu: bool | None = None
    wait_seconds: float | None = None
    restarts: int = 3

    def __post_init__(self) -> None:
        require((self.wait_seconds or 0) >= 0, "wait_seconds must not be negative.")
        require(self.restarts >= 0, "restarts must not be negative.")


@dataclass(frozen=True)
class Config:
    preset: PresetName = "default"
    defaults: int = CURRENT
    seed: int = 0
    seeds: tuple[int, ...] | None = None
    engine: EngineName = "auto"
    continue_from: str | None = None
    grow: bool = False
    network: str | None = None
    workers: int | None = None
    threads: int | None = None
    data: DataSettings = DataSettings()
    text: TextSettings = STANDARD_TEXT
    graph: GraphSettings = DEFAULT_GRAPH
    train: TrainSettings = DEFAULT_TRAINING
    evaluation: EvaluationSettings = EvaluationSettings()
    report: ReportSettings = ReportSettings()
    checkpoints: CheckpointSettings = CheckpointSettings()
    tracking: TrackingSettings = field(default_factory=TrackingSettings)
    cluster: ClusterSettings = ClusterSettings()

    def __post_init__(self) -> None:
        require(1 <= self.defaults <= CURRENT, f"defaults must be from 1 to {CURRENT}.")
        require(0 <= self.seed < 2**63, "seed must be from 0 to 2^63 - 1.")
        require(self.threads is None or 1 <= self.threads <= 1024, "threads must be 1 to 1,024.")
        require(self.workers is None or 1 <= self.workers <= 4096, "workers must be 1 to 4,096.")
        seeds = (0,) if self.seeds is None else self.seeds
        require(
            0 < len(set(seeds)) == len(seeds) <= MOST_SEEDS
            and min(seeds) >= 0
            and max(seeds) < 2**63,
            f"seeds must list 1 to {MOST_SEEDS:,} different seeds, as in 0-9 or 1,5,7.",
        )
        require(
            not (self.cluster.gpu and self.engine == "numba"),
            "The numba engine cannot use a GPU; leave out --engine, or cluster.gpu.",
        )
        require(self.continue_from or not self.grow, "--grow needs --continue-from MODEL.")
        require(
            self.continue_from is None
            or self.grow
            or (self.graph.widths is None and not self.graph.seed_words),
            "A continued model keeps its own layers; leave out --topics and graph.seed_words.",
        )
        require(
            not (self.graph.codebook and (self.continue_from or self.network)),
            "A codebook is for a new model; leave it out, or --continue-from and --network.",
        )
        require(
            self.graph.method != "linkage" or not (self.text.embeddings or self.data.vector_column),
            PAPER_GRAPH_OF_WORDS,
        )
        require(
            self.network is None
            or (
                self.continue_from is None
                and self.graph.widths is None
                and not self.graph.seed_words
            ),
            "A given network has its own layers; drop --topics, --continue-from and seed words.",
        )
        require(
            not (self.data.unobserved and self.evaluation.baselines),
            "The baselines need every cell; leave out evaluation.baselines, or --unobserved.",
        )
        for address in (
            *self.data.sources,
            self.data.tfds.data_dir or "",
            self.continue_from or "",
            self.network or "",
            self.data.vocabulary or "",
        ):
            refuse_credentials(address)

    @property
    def split_seed(self) -> int:
        return self.seed if self.data.split_seed is None else self.data.split_seed


PRESETS: dict[PresetName, Config] = {
    "default": Config(),
    "paper": Config(
        "paper",
        data=DataSettings(whole_documents=False),
        text=PAPER_TEXT,
        graph=PAPER_GRAPH,
        train=PAPER_TRAINING,
    ),
}
# Choosing a tokenizer brings its whole preprocessing, whatever the preset.
TEXT_DEFAULTS: dict[TokenizerName, TextSettings] = {
    "standard": STANDARD_TEXT,
    "unicode": TextSettings(),
    "paper": PAPER_TEXT,
    "tftext": TextSettings("tftext"),
    "given": GIVEN_TEXT,
    "table": TextSettings("table"),
}


def growth_settings(text: TextSettings, tokenizer: TokenizerName) -> TextSettings:
    """What chooses a growing model's new words: the run's filters, if they fit its tokenizer."""
    require(tokenizer != "table", "Only a model of texts can grow; a table keeps its columns.")
    return text if text.tokenizer == tokenizer else TEXT_DEFAULTS[tokenizer]
