"""What the stages of one run share."""

from dataclasses import dataclass
from functools import cached_property

from noisyor import __version__
from noisyor.network.arrays import Ints
from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.learning import Learning
from noisyor.pipeline.run.folder import RunFolder, Stage
from noisyor.pipeline.run.staleness import origin
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.examples import InputTexts
from noisyor.preprocessing.shards import Shards
from noisyor.progress import SILENT, Progress
from noisyor.storage import Manifest
from noisyor.topics.model import load
from noisyor.training.checkpoints import Checkpoint, load_checkpoint
from noisyor.training.history import History

_FORMAT_1_FULL_BATCH = 4096


@dataclass
class Run:
    folder: RunFolder
    config: Config
    documents: str  # The corpus's digest.
    progress: Progress
    pool: Pool = SERIAL
    texts: InputTexts | None = None  # Only the command that has read the input has them.

    @cached_property
    def shards(self) -> Shards:
        """Once the first stage is done."""
        return Shards.open(self.folder.shards)

    def originals(self) -> Ints | None:
        """Each row's, where the shards know them."""
        return self.shards.originals() if self.shards.has_every_row else None

    @property
    def tags(self) -> dict[str, str]:
        return {"noisyor.data_fingerprint": self.documents}

    def stamp(self, stage: Stage) -> Manifest:
        made_from = origin(stage, self.config, self.documents)
        return {"noisyor_version": __version__, "made_from": made_from}

    def learning(self) -> Learning:
        earlier = None if self.config.continue_from is None else load(self.config.continue_from)
        return Learning(self.shards, self.config, self.progress, earlier, self.config.grow)

    def last_checkpoint(self, progress: Progress = SILENT) -> Checkpoint | None:
        rows = self.config.train.rows_per_batch(self.shards.train.n_rows, _FORMAT_1_FULL_BATCH)
        return load_checkpoint(self.folder.checkpoints, self.folder.graph, rows, progress)

    def history(self) -> History:
        """The finished training's curves, unless the user has deleted the checkpoints."""
        found = self.last_checkpoint()
        return found.history if found else History()
