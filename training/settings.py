"""The training recipe, and the phases that follow from it."""

from dataclasses import dataclass
from typing import Literal

from noisyor.errors import require
from noisyor.inference.interface import Inference, MaxProduct, Variational
from noisyor.training.search.settings import SearchSettings

_BATCHES_IN_A_CORPUS = 200  # After the search, reading more than half of it gains nothing.
_FEWEST_AUTOMATIC_ROWS = 128
_MOST_AFTER_A_SEARCH = 1024  # EM on so large a corpus leaves Adam about 0.01 nats to gain.


@dataclass(frozen=True)
class Phase:
    """A stretch of steps with one kind of inference, and an Adam of its own."""

    name: Literal["max_product", "variational"]
    inference: Inference
    first_step: int
    stop_step: int


@dataclass(frozen=True)
class TrainSettings:
    """As it stands, a recipe for a fixed structure. The presets are below."""

    max_product_steps: int = 1500
    variational_steps: int = 300
    batch_size: int | None = 128
    learning_rate: float = 0.03
    decay: bool = False
    log_weights: bool = True
    regularize: bool = False
    floor: float = 1e-6
    max_product: MaxProduct = MaxProduct()
    variational: Variational = Variational()
    search: SearchSettings = SearchSettings(rounds=0)

    def __post_init__(self) -> None:
        require(
            min(self.max_product_steps, self.variational_steps) >= 0
            and self.steps + self.search.rounds > 0,
            "max_product_steps and variational_steps must not be negative, nor both 0 with no "
            "search.",
        )
        require(self.batch_size is None or self.batch_size >= 1, "batch_size must be at least 1.")
        require(self.learning_rate > 0, "learning_rate must be above 0.")
        require(1e-7 <= self.floor <= 0.1, "floor must be from 1e-7 to 0.1.")

    def rows_per_batch(self, n_rows: int, full_batch: int, least_batch: int = 1) -> int:
        """`full_batch` is that of all the workers' engines together, and `least_batch` of one."""
        wanted = min(
            n_rows // _BATCHES_IN_A_CORPUS, _MOST_AFTER_A_SEARCH if self.search.rounds else n_rows
        )
        automatic = min(max(wanted, _FEWEST_AUTOMATIC_ROWS, least_batch), full_batch)
        return min(self.batch_size or automatic, n_rows)

    def rate_for(self, batch_rows: int, n_rows: int) -> float:
        """Where the batch stops growing with the corpus, its noise would undo the search's fit."""
        is_capped = (
            self.search.rounds and self.batch_size is None and batch_rows >= _MOST_AFTER_A_SEARCH
        )
        part = min(1.0, _BATCHES_IN_A_CORPUS * batch_rows / n_rows) if is_capped else 1.0
        return self.learning_rate * part

    @property
    def steps(self) -> int:
        return self.max_product_steps + self.variational_steps

    @property
    def phases(self) -> list[Phase]:
        switch = self.max_product_steps
        both = [
            Phase("max_product", Inference(self.max_product), 0, switch),
            Phase("variational", Inference(self.max_product, self.variational), switch, self.steps),
        ]
        return [phase for phase in both if phase.first_step < phase.stop_step]


DEFAULT_TRAINING = TrainSettings(
    max_product_steps=20,
    variational_steps=100,
    batch_size=None,
    learning_rate=0.03,
    decay=True,
    regularize=True,
    search=SearchSettings(),
)
# With no search to bring the weights near, Adam has all the way to go. The user will read them,
# so the states are sampled: VI and the best state both overrate a cause that has few findings.
FIXED_STRUCTURE_TRAINING = TrainSettings(
    max_product_steps=1000,
    variational_steps=0,
    batch_size=None,
    decay=True,
    max_product=MaxProduct(temperature=1.0),
)
PAPER_TRAINING = TrainSettings(
    max_product_steps=3600,
    variational_steps=400,
    batch_size=128,
    learning_rate=3e-4,
    log_weights=False,
    floor=1e-5,
    max_product=MaxProduct(polish=False),
    variational=Variational(start="half", rounds=10, sweeps=10, refits=10),
)
