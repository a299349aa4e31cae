"""The Python side of the CPU engine."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np

from noisyor.inference.interface import AnyArray, Gradient, Inference, Posterior, Variational
from noisyor.inference.noise import hash_ids
from noisyor.inference.numba_engine import layout, team
from noisyor.inference.numba_engine.dense import path as dense
from noisyor.inference.numba_engine.dense.layout import aligned_floats
from noisyor.inference.numba_engine.gradients import Tallies
from noisyor.inference.numba_engine.rows import Plan, Rows
from noisyor.network.arrays import Bools
from noisyor.network.documents import Documents
from noisyor.network.structure import Structure

_SWEEPS, _DAMPING = 10, 0.0
_THETAS_PER_CHUNK = 4096
_UNUSED = Variational()


def default_threads() -> int:
    """The usual variables if one is set (Ray sets the second), or else every usable core."""
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        if os.environ.get(name, "").isdecimal():
            return max(1, int(os.environ[name]))
    return usable_cores()


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class NumbaEngine:
    """Gives the same bits for any number of threads."""

    def __init__(self, structure: Structure, threads: int | None = None) -> None:
        n_nodes, n_edges = structure.n_nodes, structure.n_edges
        self._structure = structure
        self._threads = threads = threads or default_threads()
        self._wiring, self._ties = layout.compile_wiring(structure)
        self._untied = np.array_equal(self._ties, np.arange(len(self._ties)))
        self._tables = layout.new_tables(n_nodes, n_edges)
        self._scratch = [layout.new_scratch(self._wiring) for _ in range(threads)]
        self._tallies = Tallies(
            *(np.zeros((threads, size), np.int64) for size in (n_edges, n_nodes, n_nodes))
        )
        self._times_on = np.zeros(n_nodes)
        load = self._wiring.edge_starts[:-1] + np.arange(n_nodes)
        firsts = np.unique(load // _THETAS_PER_CHUNK, return_index=True)[1]
        self._chunk_starts = np.r_[firsts, n_nodes].astype(np.uint32)
        self._helpers = ThreadPoolExecutor(max(1, threads - 1), "noisyor-numba")
        self._lock = threading.Lock()
        self._is_dense = dense.suits(structure)

    @cached_property
    def _dense(self) -> dense.DensePath:
        return dense.DensePath(self._structure, self._threads, self._helpers)

    def _goes_dense(self, documents: Documents, inference: Inference, states: Bools | None) -> bool:
        return self._is_dense and states is None and dense.serves(documents, inference)

    @property
    def description(self) -> str:
        return f"numba, on {self._threads} CPU thread{'s' * (self._threads > 1)}"

    def feed(self, batches: Iterator[Documents]) -> Iterator[Documents]:
        return batches

    def infer(
        self,
        parameters: AnyArray,
        documents: Documents,
        inference: Inference,
        key: int = 0,
        states: Bools | None = None,
    ) -> Posterior:
        plan = _plan(inference, key, False)
        with self._lock:
            if self._goes_dense(documents, inference, states):
                solved, _ = self._dense.solve(parameters, documents, plan)
                if plan.find_state:
                    return Posterior(solved.topics > 0, solved.elbos, None, None)
                return Posterior(None, None, solved.topics, solved.elbos)
            rows = self._run(parameters, documents, plan, states).rows
        has_state, has_vi = inference.needs_state, inference.variational is not None
        return Posterior(
            rows.states.view(np.bool_) if has_state else None,
            rows.log_joint if has_state else None,
            rows.probabilities if has_vi else None,
            rows.bound if has_vi else None,
        )

    def gradient(
        self,
        parameters: AnyArray,
        batch: Documents,
        inference: Inference,
        key: int = 0,
        states: Bools | None = None,
    ) -> Gradient:
        plan = _plan(inference, key, True)
        with self._lock:
            if self._goes_dense(batch, inference, states):
                solved, topics_on = self._dense.solve(parameters, batch, plan)
                return Gradient(solved.gradient, solved.elbos.sum(), topics_on)
            job = self._run(parameters, batch, plan, states)
            topics_on = self._times_on.sum() - len(batch.words)
        gradient = job.gradient
        if not self._untied:
            summed = np.bincount(self._ties, gradient, self._structure.n_parameters)
            gradient = summed.astype(np.float32)
        elbos = job.rows.bound if inference.variational else job.rows.log_joint
        return Gradient(gradient, elbos.sum(), topics_on)

    def _run(
        self, parameters: AnyArray, documents: Documents, plan: Plan, states: Bools | None
    ) -> team.Job:
        thetas = np.asarray(parameters) if self._untied else np.asarray(parameters)[self._ties]
        n_edges = self._structure.n_edges
        self._tables.weight[:], self._tables.leak[:] = thetas[:n_edges], thetas[n_edges:]
        job = team.Job(
            np.zeros(team.N_COUNTERS, np.int64),
            self._chunk_starts,
            self._wiring,
            self._tables,
            plan,
            self._rows(documents, plan, states),
            self._tallies,
            self._times_on,
            aligned_floats(len(self._ties) * plan.want_gradient),
        )
        if not team.work.overloads:  # type: ignore[attr-defined]
            self._compile(job)
        for thread in range(1, min(self._threads, len(documents))):
            self._helpers.submit(team.work, job, self._scratch[thread], thread)
        team.work(job, self._scratch[0], 0)
        all_leaks = self._tables.leak.sum()
        job.rows.log_joint[:] -= all_leaks
        job.rows.bound[:] -= all_leaks
        return job

    def _compile(self, job: team.Job) -> None:
        """Compile with no task to take, so that Ctrl-C leaves no helper with work in hand."""
        all_taken = np.full(team.N_COUNTERS, 2**62)
        team.work(job._replace(counters=all_taken), self._scratch[0], 0)

    def _rows(self, documents: Documents, plan: Plan, states: Bools | None) -> Rows:
        n_rows, n_topics = len(documents), self._structure.n_hidden
        answers, gaps = 0 if plan.want_gradient else n_rows, documents.gaps
        given = np.zeros((0, n_topics), bool) if states is None else states
        # Anything but writable C arrays of these types would be compiled for separately.
        return Rows(
            starts=np.require(documents.starts, np.int64, ["C", "W"]),
            words=np.require(documents.words, np.int32, ["C", "W"]),
            gap_starts=np.require(gaps.starts, np.int64, ["C", "W"]),
            gaps=np.require(gaps.words, np.int32, ["C", "W"]),
            hashes=hash_ids(documents.ids) if plan.temperature else np.zeros(n_rows, np.uint32),
            given_states=np.require(given, np.bool_, ["C", "W"]),
            states=np.zeros((answers * plan.find_state, n_topics), np.uint8),
            probabilities=np.zeros((answers * (plan.vi_rounds > 0), n_topics), np.float32),
            log_joint=np.zeros(n_rows),
            bound=np.zeros(n_rows),
        )


def _plan(inference: Inference, key: int, want_gradient: bool) -> Plan:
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
        vi_sweeps=fit.sweeps,
        vi_refits=fit.refits,
        vi_tolerance=float(fit.tolerance),
        want_gradient=want_gradient,
    )
