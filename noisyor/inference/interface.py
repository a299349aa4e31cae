"""What an engine is asked for, and what it answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from noisyor.errors import require
from noisyor.inference.statistics import Anchors, Rule, Weights
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.network.structure import Structure
from noisyor.threads import Threads

EngineName = Literal["auto", "numba", "cuda", "jax", "pgmax"]
AnyArray: TypeAlias = Any  # NumPy's, or JAX's on a device.
ArrayLibrary = Literal["numpy", "jax.numpy"]
Fed = TypeVar("Fed")
Block = TypeVar("Block")

# A share is the part of a node's bound that one parent carries. Its update multiplies, so a
# parent that is off in the starting state gets a little, and no share ever reaches zero.
IDLE_PARENT_SHARE = 1e-3
MIN_SHARE = 1e-9
# A gradient's credit is at most 1 / theta. Training keeps free thetas at 1e-7 or more, so this caps
# only the credit of frozen ones, and 50,000 capped credits fit in a sum.
MOST_CREDIT = 1.1e7


@dataclass(frozen=True)
class MaxProduct:
    """How to find each row's likeliest state, or at temperature 1 a perturbed one."""

    temperature: float = 0.0
    polish: bool = True
    # The engines order their updates differently, so each has its own defaults for these two.
    sweeps: int | None = None
    damping: float | None = None
    tolerance: float = 1e-2
    prune: bool = True

    def __post_init__(self) -> None:
        require(0 <= self.temperature <= 100, "temperature must be from 0 to 100.")
        require(self.sweeps is None or self.sweeps >= 0, "sweeps must not be negative.")
        require(self.damping is None or 0 <= self.damping < 1, "damping must be from 0 to below 1.")
        require(self.tolerance >= 0, "tolerance must not be negative.")


@dataclass(frozen=True)
class Variational:
    """How to fit each row's mean-field posterior.

    `local` holds at 0 the topics above no present word, except in a row with unobserved leaves.
    """

    start: Literal["state", "half"] = "state"
    local: bool = True
    rounds: int = 30
    sweeps: int = 1
    refits: int = 2
    tolerance: float = 1e-2

    def __post_init__(self) -> None:
        require(min(self.rounds, self.sweeps) >= 1, "rounds and sweeps must be at least 1.")
        require(self.refits >= 0, "refits must not be negative.")
        require(self.tolerance >= 0, "tolerance must not be negative.")


@dataclass(frozen=True)
class Inference:
    """Max-product, then VI if there is any. VI that starts from one half skips max-product."""

    max_product: MaxProduct = MaxProduct()
    variational: Variational | None = None
    least_odds: float = 0.0  # The network's. An engine that does not prune may ignore it.

    @property
    def needs_state(self) -> bool:
        return self.variational is None or self.variational.start == "state"


class Posterior(NamedTuple):
    """Each row's answer. The parts that were not asked for are None."""

    states: sparse.csr_array | None  # (rows, topics), of bool
    log_joint: Floats | None  # (rows,)
    probabilities: sparse.csr_array | None  # (rows, topics), of float32
    bound: Floats | None  # (rows,), the variational Elbo

    @classmethod
    def from_dense(cls, parts: Sequence[Any], threshold: float) -> "Posterior":
        states, log_joint, probabilities, bound = parts
        if probabilities is not None:
            probabilities = sparse.csr_array(np.where(probabilities >= threshold, probabilities, 0))
        return cls(
            None if states is None else sparse.csr_array(states), log_joint, probabilities, bound
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Posterior"]) -> "Posterior":
        def joined(blocks: Sequence[Any]) -> Any:
            if blocks[0] is None or len(blocks) == 1:
                return blocks[0]
            is_sparse = sparse.issparse(blocks[0])
            return sparse.vstack(blocks, format="csr") if is_sparse else np.concatenate(blocks)

        return cls._make(map(joined, zip(*parts, strict=True)))


class Gradient(NamedTuple):
    """Sums over a batch's rows, so that the parts of a batch simply add."""

    parameters: AnyArray  # (parameters,), of the Elbo
    elbo: AnyArray  # The bound if there is VI, and otherwise the log joint.
    topics_on: AnyArray


class Engine(Protocol[Fed]):
    """Inference for one structure. A row's answer never depends on the rest of its batch.

    `key` is a 32-bit number that, with a row's id, decides the row's noise. `states` stands in for
    message passing: polish, VI and the gradient go on from it. An engine keeps its tables for as
    long as it is given the same read-only array of parameters.
    """

    structure: Structure

    @property
    def arrays(self) -> ArrayLibrary:
        """Given parameters of this kind, it gives gradients of it."""

    @property
    def description(self) -> str: ...

    @property
    def full_batch(self) -> int:
        """How many rows make a training step's fixed costs negligible."""

    @property
    def least_batch(self) -> int:
        """How many rows its device works on at once, so that fewer would save no time."""

    @property
    def statistics(self) -> "Statistics[Any]":
        """The search's sums, on the same device where it has kernels for them."""

    def rewired(self, structure: Structure) -> "Engine[Fed]":
        """An engine for another structure, which reuses this one's programs."""

    def infer(
        self,
        parameters: AnyArray,
        documents: Documents,
        inference: Inference,
        key: int = 0,
        states: Bools | None = None,
        threshold: float = 0.0,
    ) -> Posterior:
        """Probabilities under `threshold` are left out."""

    def feed(self, batches: Iterator[Documents]) -> Iterator[Fed]:
        """Put batches in the form and the place in which `gradient` takes them."""

    def gradient(
        self,
        parameters: AnyArray,
        batch: Fed,
        inference: Inference,
        key: int = 0,
        states: Bools | None = None,
    ) -> Gradient: ...


class Statistics(Protocol[Block]):
    """Kernels for one device. A `Block` is some rows, and once they are known their states."""

    threads: Threads  # For whatever the host does with the sums.

    def hold(self, load: Callable[[], Documents]) -> Block:
        """`load` is cheap, and may be called again whenever the rows are needed."""

    def infer(
        self,
        blocks: Sequence[Block],
        engine: Engine[Any],
        network: Network,
        inference: Inference,
        key: int,
    ) -> list[Block]:
        """The same rows with their likeliest states."""

    def derive(self, blocks: Sequence[Block], n_words: int, rule: Rule) -> list[Block]:
        """The same rows with other states. Only scored blocks have unexplained events."""

    def credit(
        self, blocks: Sequence[Block], weights: Weights, has_gaps: bool, scored: bool
    ) -> tuple[Ints, list[Block]]:
        """`Credits` end to end. If `scored`, the blocks come back with each entry's surprise."""

    def meetings(
        self, blocks: Sequence[Block], anchors: Anchors, nodes: range, least: int
    ) -> Callable[[int, int], sparse.csr_array]:
        """A function from a range of the anchors to their packed cells, by anchor and node.

        Two more columns count the anchor's rows, and add their exposures in `UNIT`. A cell may be
        in several parts, and one of fewer than `least` rows may be left out.
        The blocks must be scored.
        """
