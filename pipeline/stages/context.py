"""What the stages of one run share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from noisyor import __version__
from noisyor.inference.engines import make_engine
from noisyor.inference.interface import Engine, EngineName
from noisyor.network.files import GRAPH, load_network
from noisyor.network.network import Network
from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.monitor import History
from noisyor.pipeline.run.folder import RunFolder, Stage, origin
from noisyor.pipeline.tracking.tracker import Point
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.shards import Shards
from noisyor.progress import Progress
from noisyor.storage import Manifest
from noisyor.topics.model import load
from noisyor.training import checkpoints
from noisyor.training.replay import Replay, draw_replay


@dataclass
class Run:
    """What the stages share. The cached parts exist once their stage is done."""

    folder: RunFolder
    config: Config
    documents: str  # The corpus's digest.
    progress: Progress
    pool: Pool = SERIAL
    # A cluster chooses these two for its workers.
    engine_name: EngineName | None = None
    threads: int | None = None

    @cached_property
    def shards(self) -> Shards:
        return Shards.open(self.folder.shards)

    @cached_property
    def start(self) -> Network:
        """What Adam starts from. Once that has ended, the model, which has the same structure."""
        if self.folder.is_done("train"):
            return load(self.folder.model).network_
        return load_network(self.folder.last_search() or self.folder.graph, GRAPH)[0]

    @cached_property
    def replay(self) -> Replay | None:
        if self.config.continue_from is None:
            return None
        earlier = load(self.config.continue_from)
        with self.progress.task("Drawing documents from the earlier model"):
            return draw_replay(earlier.network_, earlier.n_documents, self.config.seed)

    @cached_property
    def engine(self) -> Engine[Any]:
        name, threads = self.engine_name or self.config.engine, self.threads or self.config.threads
        with self.progress.task("Starting the engine"):
            engine = make_engine(name, self.start.structure, threads, self.progress)
        self.progress.note(f"Engine: {engine.description}.")
        return engine

    def tags(self, history: History) -> dict[str, str]:
        devices = {f"noisyor.device.{rank}": name for rank, name in enumerate(history.devices)}
        return devices | {"noisyor.data_fingerprint": self.documents}

    def stamp(self, stage: Stage) -> Manifest:
        made_from = origin(stage, self.config, self.documents)
        return {"noisyor_version": __version__, "made_from": made_from}

    def history(self) -> History:
        """The finished training's curves, unless the user has deleted the checkpoints."""
        history = History()
        for folder in checkpoints.list_checkpoints(self.folder.checkpoints)[:1]:
            history = History.from_json(checkpoints.CHECKPOINT.read(folder, "history")["history"])
        if searched := self.folder.last_search():
            stored = GRAPH.read(searched, "points", "seconds")
            history.points += map(Point._make, stored["points"])
            history.seconds += stored["seconds"]
        return history
