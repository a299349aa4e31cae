"""The Python side of the CPU engine."""

import threading
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from noisyor.inference.interface import (
    AnyArray,
    ArrayLibrary,
    Gradient,
    Inference,
    Posterior,
    Variational,
)
from noisyor.inference.noise import hash_ids
from noisyor.inference.numba_engine import jobs, layout
from noisyor.inference.numba_engine.dense import path as dense
from noisyor.inference.numba_engine.gradients import Tallies
from noisyor.inference.numba_engine.rows import Answers, Listing, Plan, Rows
from noisyor.inference.numba_engine.statistics import CpuStatistics
from noisyor.network.arrays import Bools, Ints, concatenated_ranges, is_read_only, starts_of
from noisyor.network.documents import Documents
from noisyor.network.structure import Structure
from noisyor.threads import Threads

_SWEEPS = 10
_DAMPING = 0.0
_THETAS_PER_CHUNK = 4096
_FULL_BATCH = 4096
_FIRST_ROOM = 2**24  # For the topics that a batch's rows list.
_SMALLEST_PROBABILITY = float(np.finfo(np.float32).smallest_normal)
_UNUSED = Variational()


class NumbaEngine:
    """Gives the same bits for any number of threads."""

    arrays: ArrayLibrary = "numpy"
    full_batch, least_batch = _FULL_BATCH, 1

    def __init__(
        self, structure: Structure, threads: int | None = None, paper_schedule: bool = False
    ) -> None:
        n_nodes, n_edges = structure.n_nodes, structure.n_edges
        self.structure, self._threads = structure, Threads(threads)
        self._wiring, self._ties = wiring, ties = layout.compile_wiring(structure)
        self._untied = np.array_equal(ties, np.arange(len(ties)))
        self._tables = layout.new_tables(n_nodes, n_edges)
        self._tabled: AnyArray = None  # The parameters that the tables hold.
        self._scratch = [layout.new_scratch(wiring) for _ in range(self._threads.count)]
        sizes = (n_edges, n_nodes, 2 * n_nodes)
        self._tallies = Tallies(*(np.zeros((len(self._scratch), n), np.int64) for n in sizes))
        self._times_on = np.zeros(2 * n_nodes)
        self._by_incoming = _even_chunks(wiring.edge_starts, 0)
        self._by_outgoing = _even_chunks(wiring.outgoing_starts, wiring.n_leaves)
        self._room = _FIRST_ROOM
        self._lock = threading.Lock()
        self._in_parallel = paper_schedule
        self._is_dense = paper_schedule or dense.suits(structure)
        self.lists_sparsely = not self._is_dense

    @cached_property
    def _dense(self) -> dense.DensePath:
        return dense.DensePath(self.structure, self._threads, self._in_parallel)

    def _goes_dense(self, documents: Documents, inference: Inference, states: Bools | None) -> bool:
        return self._is_dense and states is None and dense.serves(documents, inference)

    @property
    def description(self) -> str:
        return f"numba, on {self._threads.count} CPU thread{'s' * (self._threads.count > 1)}"

    @property
    def statistics(self) -> CpuStatistics:
        return CpuStatistics(self._threads)

    def rewired(self, structure: Structure) -> "NumbaEngine":
        return NumbaEngine(structure, self._threads.count, self._in_parallel)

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
        plan = _plan(inference, key, False, threshold)
        with self._lock:
            if self._goes_dense(documents, inference, states):
                solved, _ = self._dense.solve(parameters, documents, plan)
                if plan.find_state:
                    return Posterior.from_dense((solved.topics > 0, solved.elbos, None, None), 0)
                return Posterior.from_dense((None, None, solved.topics, solved.elbos), threshold)
            found = self._run(parameters, documents, plan, states).answers
            if (needed := max(each.used[0] for each in found[:2])) > self._room:
                self._room = 2 * needed
                found = self._run(parameters, documents, plan, states).answers
        has_state, has_vi = inference.needs_state, inference.variational is not None
        return Posterior(
            self._as_matrix(found.states, bool) if has_state else None,
            found.log_joint if has_state else None,
            self._as_matrix(found.probabilities, np.float32) if has_vi else None,
            found.bound if has_vi else None,
        )

    def gradient(
        self,
        parameters: AnyArray,
        batch: Documents,
        inference: Inference,
        key: int = 0,
        states: Bools | None = None,
    ) -> Gradient:
        """In float64, which holds the sums exactly, so workers' shares add to the same bits."""
        plan = _plan(inference, key, True, 0)
        with self._lock:
            if self._goes_dense(batch, inference, states):
                solved, topics_on = self._dense.solve(parameters, batch, plan)
                return Gradient(solved.gradient, solved.elbos.sum(), topics_on)
            job = self._run(parameters, batch, plan, states)
            topics_on = self._times_on[2 * self._wiring.topic_node].sum()
        gradient: AnyArray = job.gradient
        if not self._untied:
            gradient = np.bincount(self._ties, gradient, self.structure.n_parameters)
        elbos = job.answers.bound if inference.variational else job.answers.log_joint
        return Gradient(gradient, elbos.sum(), topics_on)

    def _run(
        self, parameters: AnyArray, documents: Documents, plan: Plan, states: Bools | None
    ) -> jobs.Job:
        is_tabled = parameters is self._tabled
        rows = self._rows(documents, plan, states)
        job = jobs.Job(
            np.zeros(jobs.N_COUNTERS, np.int64),
            self._by_incoming,
            self._by_outgoing,
            self._wiring,
            self._ties,
            np.array([] if is_tabled else parameters, np.float64),
            self._tables,
            plan,
            rows,
            (float(len(documents)), float(rows.exposures.sum())),
            self._new_answers(len(documents), plan),
            self._tallies,
            self._times_on,
            np.empty(len(self._ties) * plan.want_gradient),
        )
        if not jobs.work.overloads:  # type: ignore[attr-defined]
            self._compile(job)
        self._tabled = None
        for thread in range(1, min(self._threads.count, len(documents))):
            self._threads.start(jobs.work, job, self._scratch[thread], thread)
        jobs.work(job, self._scratch[0], 0)
        if not is_tabled:
            self._leak_sums = np.bincount(self._wiring.topic >= 0, self._tables.leak, 2)
        self._tabled = parameters if is_read_only(parameters) else None
        all_leaks = rows.exposures * self._leak_sums[0] + self._leak_sums[1]
        job.answers.log_joint[:] -= all_leaks
        job.answers.bound[:] -= all_leaks
        return job

    def _compile(self, job: jobs.Job) -> None:
        """Compile with no task to take, so that Ctrl-C leaves no helper with work in hand."""
        all_taken = np.full(jobs.N_COUNTERS, 2**62)
        jobs.work(job._replace(counters=all_taken), self._scratch[0], 0)

    def _rows(self, documents: Documents, plan: Plan, states: Bools | None) -> Rows:
        n_rows, gaps, exposures = len(documents), documents.gaps, documents.scales
        initial = np.zeros((0, self.structure.n_hidden), bool) if states is None else states
        is_even = documents.exposures is None
        # Anything but writable C arrays of these types would be compiled for separately.
        return Rows(
            starts=np.require(documents.starts, np.int64, ["C", "W"]),
            words=np.require(documents.words, np.int32, ["C", "W"]),
            gap_starts=np.require(gaps.starts, np.int64, ["C", "W"]),
            gaps=np.require(gaps.words, np.int32, ["C", "W"]),
            hashes=hash_ids(documents.ids) if plan.temperature else np.zeros(n_rows, np.uint32),
            exposures=np.require(exposures, np.float64, ["C", "W"]),
            edge_scales=np.require(documents.edge_scales, np.float64, ["C", "W"]),
            order=np.arange(n_rows) if is_even else np.argsort(-exposures),
            initial_states=np.require(initial, np.bool_, ["C", "W"]),
        )

    def _new_answers(self, n_rows: int, plan: Plan) -> Answers:
        def listing(is_wanted: bool) -> Listing:
            """Little of its room is ever paged in. A batch that needs more is run again."""
            n_listed = n_rows * (is_wanted and not plan.want_gradient)
            room = min(n_listed * self.structure.n_hidden, self._room)
            used, firsts, counts = (np.zeros(size, np.int64) for size in (1, n_listed, n_listed))
            return Listing(
                used, firsts, counts, np.empty(room, np.int32), np.empty(room, np.float32)
            )

        lists = listing(plan.find_state), listing(plan.vi_rounds > 0)
        return Answers(*lists, np.zeros(n_rows), np.zeros(n_rows))

    def _as_matrix(self, listing: Listing, dtype: type) -> sparse.csr_array:
        at = concatenated_ranges(listing.firsts, listing.counts)
        cells: AnyArray = (
            listing.values[at].astype(dtype),
            listing.topics[at],
            starts_of(listing.counts),
        )
        matrix = sparse.csr_array(cells, shape=(len(listing.counts), self.structure.n_hidden))
        matrix.sort_indices()
        return matrix


def _even_chunks(edge_starts: Ints, first: int) -> Ints:
    """Where ranges of the nodes from `first` on begin, each with about as many thetas."""
    n_nodes = len(edge_starts) - 1
    load = edge_starts[first:-1] + np.arange(first, n_nodes)
    firsts = first + np.flatnonzero(np.diff(load // _THETAS_PER_CHUNK, prepend=-1))
    return np.append(firsts, n_nodes).astype(np.uint32)


def _plan(inference: Inference, key: int, want_gradient: bool, threshold: float) -> Plan:
    search, fit = inference.max_product, inference.variational or _UNUSED
    return Plan(
        find_state=inference.needs_state,
        temperature=float(search.temperature),
        key=int(key),
        prune=search.prune,
        sweeps=_SWEEPS if search.sweeps is None else search.sweeps,
        damping=float(_DAMPING if search.damping is None else search.damping),
        tolerance=float(search.tolerance),
        polish=search.polish,
        vi_rounds=fit.rounds if inference.variational else 0,
        vi_everywhere=not fit.local,
        vi_least_odds=float(inference.least_odds * (search.prune and inference.needs_state)),
        vi_sweeps=fit.sweeps,
        vi_refits=fit.refits,
        vi_tolerance=float(fit.tolerance),
        want_gradient=want_gradient,
        least_probability=max(float(threshold), _SMALLEST_PROBABILITY),
    )
