"""The training recipe, and the phases that follow from it."""

from dataclasses import dataclass
from typing import Literal

from noisyor.errors import require
from noisyor.inference.interface import MaxProduct, Recipe, Variational


@dataclass(frozen=True)
class Phase:
    """A stretch of steps with one kind of inference, and an Adam of its own."""

    name: Literal["max_product", "variational"]
    recipe: Recipe
    first_step: int
    stop_step: int


@dataclass(frozen=True)
class TrainSettings:
    max_product_steps: int = 1500
    variational_steps: int = 300
    batch_size: int = 128
    learning_rate: float = 0.03
    log_weights: bool = True
    floor: float = 1e-6
    max_product: MaxProduct = MaxProduct()
    variational: Variational = Variational()

    def __post_init__(self) -> None:
        require(
            min(self.max_product_steps, self.variational_steps) >= 0 and self.steps > 0,
            "max_product_steps and variational_steps must not be negative, nor both 0.",
        )
        require(self.batch_size >= 1, "batch_size must be at least 1.")
        require(self.learning_rate > 0, "learning_rate must be above 0.")
        require(1e-7 <= self.floor <= 0.1, "floor must be from 1e-7 to 0.1.")

    @property
    def steps(self) -> int:
        return self.max_product_steps + self.variational_steps

    @property
    def phases(self) -> list[Phase]:
        switch = self.max_product_steps
        both = [
            Phase("max_product", Recipe(self.max_product), 0, switch),
            Phase("variational", Recipe(self.max_product, self.variational), switch, self.steps),
        ]
        return [phase for phase in both if phase.first_step < phase.stop_step]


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
