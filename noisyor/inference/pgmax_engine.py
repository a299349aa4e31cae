"""The paper's own construction on PGMax: the oracle for tests, and the baseline for speed.

Each edge and each leak gets an auxiliary variable that says "this cause fired". A pairwise factor
ties it to its cause, and an OR factor ties a node to its auxiliaries. Every message of the whole
network is updated in parallel. The paper has no polish, and its VI is not PGMax's, so those and
the gradient come from the Numba kernels, starting at PGMax's states.
"""

from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import jax.extend.backend
import jax.numpy as jnp
import numpy as np
from pgmax import fgraph, fgroup, infer, vgroup

from noisyor.inference.interface import AnyArray, Gradient, Inference, MaxProduct, Posterior
from noisyor.inference.noise import hash_ids, logistic_noise
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.network.arrays import Bools, Floats
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.network.structure import Structure

_ITERATIONS = 100
_DAMPING = 0.5
_IMPOSSIBLE = -1e6  # PGMax clips log potentials here.


def _mend_pgmax() -> None:
    """PGMax still asks for `jax.lib.xla_bridge`, which JAX 0.8 removed."""
    bridge = SimpleNamespace(get_backend=jax.extend.backend.get_backend)
    vars(jax.lib).setdefault("xla_bridge", bridge)


class PgmaxEngine:
    def __init__(self, structure: Structure, threads: int | None = None) -> None:
        _mend_pgmax()
        self.structure, self._threads = structure, threads
        # A CPU is fastest while the messages stay in its cache, and a GPU when it is kept full.
        budget = 2**18 if jax.default_backend() == "cpu" else 2**24
        self.rows_per_call = max(1, budget // len(structure.ties))
        self._kernels = kernels = NumbaEngine(structure, threads)
        self.arrays = kernels.arrays
        self.full_batch, self.least_batch = kernels.full_batch, kernels.least_batch
        self.statistics = kernels.statistics

        n_nodes, n_edges = structure.n_nodes, structure.n_edges
        # The last variable is the leaks' cause, which is always on.
        self._nodes = vgroup.NDVarArray(num_states=2, shape=(n_nodes + 1,))
        auxiliaries = vgroup.NDVarArray(num_states=2, shape=(n_edges + n_nodes,))
        node, fired, starts = self._nodes[:], auxiliaries[:], structure.edge_starts
        causes = np.r_[structure.parents, np.full(n_nodes, n_nodes)]
        self._firing = fgroup.PairwiseFactorGroup(
            [[node[cause], auxiliary] for cause, auxiliary in zip(causes, fired, strict=True)]
        )
        ors = fgroup.ORFactorGroup(
            [
                [*fired[starts[i] : starts[i + 1]], fired[n_edges + i], node[i]]
                for i in range(n_nodes)
            ]
        )
        graph = fgraph.FactorGraph(variable_groups=[self._nodes, auxiliaries])
        graph.add_factors([self._firing, ors])
        self._inferer = infer.build_inferer(graph.bp_state, backend="bp")
        self._beliefs = jax.jit(self._propagate, static_argnames=("iterations", "damping"))

    @property
    def description(self) -> str:
        return f"pgmax, on {jax.devices()[0].device_kind}"

    def rewired(self, structure: Structure) -> "PgmaxEngine":
        """PGMax compiles each structure anew."""
        return PgmaxEngine(structure, self._threads)

    def feed(self, batches: Iterator[Documents]) -> Iterator[Documents]:
        return batches

    def infer(
        self,
        parameters: AnyArray,
        documents: Documents,
        inference: Inference,
        key: int = 0,
        states: Bools | None = None,
        threshold: float = 0.0,
    ) -> Posterior:
        if states is None and inference.needs_state:
            states = self.beliefs(parameters, documents, inference.max_product, key) > 0
        return self._kernels.infer(parameters, documents, inference, key, states, threshold)

    def gradient(
        self,
        parameters: AnyArray,
        batch: Documents,
        inference: Inference,
        key: int = 0,
        states: Bools | None = None,
    ) -> Gradient:
        if states is None and inference.needs_state:
            states = self.beliefs(parameters, batch, inference.max_product, key) > 0
        return self._kernels.gradient(parameters, batch, inference, key, states)

    def beliefs(
        self, parameters: AnyArray, documents: Documents, search: MaxProduct, key: int = 0
    ) -> Floats:
        """Each topic's max-marginal log odds, as (rows, topics)."""
        structure = self.structure
        thetas = jnp.asarray(parameters, jnp.float32)[structure.ties]
        iterations = _ITERATIONS if search.sweeps is None else max(1, search.sweeps)
        damping = _DAMPING if search.damping is None else search.damping
        parts: list[Any] = [np.zeros((0, structure.n_hidden), np.float32)]
        weights = Network(structure, np.asarray(parameters)).weights
        into_words = weights[structure.n_visible :, : structure.n_visible].T
        for batch in documents.batches(self.rows_per_call):
            present = batch.to_matrix(structure.n_visible).astype(bool).toarray()
            # An unobserved leaf is clamped to off, and its parents get back what that costs them.
            relief = (batch.gaps.to_matrix(structure.n_visible) @ into_words).toarray()
            scales = (
                np.ones(2) if batch.exposures is None else np.c_[batch.edge_scales, batch.scales]
            )
            rows = (
                present,
                relief * batch.edge_scales[:, None],
                scales,
                hash_ids(batch.ids),
                np.uint32(key),
                search.temperature,
            )
            parts.append(self._beliefs(thetas, *rows, iterations, damping))
        return np.concatenate(parts)

    def _propagate(
        self,
        thetas: jax.Array,
        present: jax.Array,
        relief: jax.Array,
        scales: jax.Array,
        row_hashes: jax.Array,
        key: jax.Array,
        temperature: float,
        iterations: int,
        damping: float,
    ) -> jax.Array:
        topics = hash_ids(np.arange(self.structure.n_visible, self.structure.n_nodes))
        noise = temperature * logistic_noise(key, row_hashes[:, None], topics[None], jnp)
        clamped = jnp.where(present, -_IMPOSSIBLE, _IMPOSSIBLE)
        odds = jnp.hstack([clamped, noise + relief, jnp.full((len(present), 1), -_IMPOSSIBLE)])
        evidence = jnp.stack([jnp.minimum(-odds, 0), jnp.minimum(odds, 0)], axis=2)
        run = partial(self._inferer.run, num_iters=iterations, damping=damping, temperature=0.0)

        structure = self.structure
        is_of_word = np.r_[structure.children, : structure.n_nodes] < structure.n_visible
        is_leak = np.arange(len(is_of_word)) >= structure.n_edges

        def one_row(unaries: jax.Array, own: jax.Array) -> jax.Array:
            of_edges, of_leaks = own
            scaled = thetas * jnp.where(is_of_word, jnp.where(is_leak, of_leaks, of_edges), 1)
            cause_off = [jnp.zeros_like(scaled), jnp.full_like(scaled, _IMPOSSIBLE)]
            cause_on = [-scaled, jnp.log(-jnp.expm1(-scaled))]
            potentials = jnp.stack(cause_off + cause_on, axis=1).reshape(-1, 2, 2)
            arrays = self._inferer.init(
                log_potentials_updates={self._firing: potentials},
                evidence_updates={self._nodes: unaries},
            )
            beliefs: jax.Array = self._inferer.get_beliefs(run(arrays))[self._nodes]
            return (beliefs[:, 1] - beliefs[:, 0])[self.structure.n_visible : -1]

        # With one exposure for all rows, their potentials are not copied.
        return jax.vmap(one_row, (0, 0 if scales.ndim == 2 else None))(evidence, scales)
