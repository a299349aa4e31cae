"""Test documents' ten best explanations: their cost, a check of them, and max-product's misses."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy import optimize, sparse

import noisyor
from benchmarks import timing, workloads
from noisyor import Network
from noisyor.inference.interface import Inference, MaxProduct
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.mbest.explanations import Explanation
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.network.documents import Documents
from noisyor.network.joint import log_odds

_M = 10
_TIE = 1e-5
_CHECK_SECONDS = 60
_INFEASIBLE = 2  # `milp`'s status.


class IntegerProgram:
    """A row's log joint for SciPy's `milp`, sharing no pruning and no bound with `m_best`.

    Its columns are every topic, then the *lift* of each node that can be on: what its parents add
    to its log odds. A lift is submodular, so Nemhauser and Wolsey's cuts bound it, exactly at the
    state where they are taken. Words must be leaves.
    """

    def __init__(self, network: Network, words: Ints) -> None:
        first, self._size = network.n_visible, network.structure.n_hidden
        nodes, outgoing = np.r_[first + np.arange(self._size), words], network.weights[first:]
        self._weights, self._leaks = outgoing[:, nodes].T.tocoo(), network.leaks[nodes]
        odds, n_lifts = log_odds(self._leaks), len(nodes)
        self._constant = odds[self._size :].sum() - network.leaks.sum()
        self._rewards = np.r_[odds[: self._size] - outgoing.sum(axis=1), np.ones(n_lifts)]
        self._most = self._lifts(np.ones(self._size, bool))
        own = sparse.diags_array(-self._most[: self._size]), sparse.eye_array(self._size, n_lifts)
        self._rows = [sparse.hstack(own)]
        self._uppers: list[Floats] = [np.zeros(self._size)]
        self._cut(np.zeros(self._size, bool), np.ones(n_lifts, bool))

    def best_outside(self, states: list[Ints], floor: float, seconds: float) -> float | None:
        """The score of another state above the floor, or -inf for none. None if time runs out."""
        for state in states:
            row = np.r_[2 * state - 1, np.zeros(len(self._most))]
            self._add(sparse.csr_array(row[None]), np.array([state.sum() - 1]))
            self._cut(state > 0, self._lifts(state > 0) > 0)
        end = time.monotonic() + seconds
        while (point := self._solve(False, end)).success and self._tighten(point.x):
            pass
        self._add(sparse.csr_array(-self._rewards[None]), np.array([self._constant - floor]))
        while (found := self._solve(True, end)).success:
            state, claimed = found.x[: self._size] > 0.5, found.x[self._size :]
            lifts = self._lifts(state) * np.r_[state, np.ones(len(claimed) - self._size)]
            score = float(self._constant + self._rewards @ np.r_[state, lifts])
            if score > floor:
                return score
            self._cut(state, claimed > lifts)
        return -np.inf if found.status == _INFEASIBLE else None

    def _solve(self, is_integral: bool, end: float) -> optimize.OptimizeResult:
        return optimize.milp(
            -self._rewards,
            integrality=is_integral & (np.arange(len(self._rewards)) < self._size),
            bounds=(0, np.r_[np.ones(self._size), self._most]),
            constraints=(sparse.vstack(self._rows), -np.inf, np.concatenate(self._uppers)),
            options={"time_limit": max(end - time.monotonic(), 0), "mip_rel_gap": 0.01},
        )

    def _tighten(self, point: Floats) -> bool:
        """A parent adds no more than it would alone, and nothing unless both ends are on."""
        lifts, parents, n_lifts = self._weights.row, self._weights.col, len(self._most)
        alone = log_odds(self._leaks[lifts] + self._weights.data) - log_odds(self._leaks)[lifts]
        children = np.where(lifts < self._size, lifts, parents)
        rarer = np.where(point[parents] < point[children], parents, children)
        slopes = sparse.csr_array((alone, (lifts, rarer)), self._weights.shape)
        rows = sparse.hstack([-slopes, sparse.eye_array(n_lifts)], format="csr")
        broken = np.flatnonzero(rows @ point > 1e-3)
        self._add(rows[broken], np.zeros(len(broken)))
        return bool(len(broken))

    def _lifts(self, state: Bools) -> Floats:
        return log_odds(self._leaks + self._weights @ state) - log_odds(self._leaks)

    def _cut(self, state: Bools, chosen: Bools) -> None:
        lifts, parents, weights = self._weights.row, self._weights.col, self._weights.data
        is_on, now = state[parents], (self._leaks + self._weights @ state)[lifts]
        full = (self._leaks + self._weights.sum(axis=1))[lifts]
        # The drives at which a parent that leaves, and one that joins, are priced.
        for leaving, joining in [(full, now), (now, self._leaks[lifts])]:
            below = np.where(is_on, np.maximum(leaving - weights, self._leaks[lifts]), joining)
            gains = log_odds(below + weights) - log_odds(below)
            slopes = sparse.csr_array((gains, (lifts, parents)), self._weights.shape)
            rows = sparse.hstack([-slopes, sparse.eye_array(len(chosen))], format="csr")
            self._add(rows[np.flatnonzero(chosen)], (self._lifts(state) - slopes @ state)[chosen])

    def _add(self, rows: sparse.csr_array, uppers: Floats) -> None:
        self._rows.append(rows)
        self._uppers.append(uppers)


def _workload(options: argparse.Namespace) -> tuple[Network, sparse.csr_array]:
    if options.model:
        model = noisyor.load(options.model)
        path = Path(os.environ.get("NOISYOR_DATA", "")) / options.corpus / "test.parquet"
        network, rows = model.network_, model.binarize(pq.read_table(path)["text"])
        print(network)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            shards = workloads.corpus(Path(scratch), options.corpus)
            network = workloads.trained(shards, options.preset)
            rows = workloads.held_out(shards, shards.test.n_rows).to_matrix(network.n_visible)
    return network, rows[np.random.default_rng(0).permutation(rows.shape[0])[: options.documents]]


def _check(network: Network, rows: sparse.csr_array, lists: list[list[Explanation]]) -> None:
    verdicts, began = [], time.process_time()
    for index, found in enumerate(lists):
        row, states = rows[[index]], [each.state for each in found]
        scores = noisyor.log_joint(network, row[[0] * len(found)], np.array(states))
        program = IntegerProgram(network, row.indices)
        missed = program.best_outside(states, scores.min() + _TIE, _CHECK_SECONDS)
        is_scored = np.allclose(scores, [each.log_joint for each in found], rtol=0, atol=1e-8)
        verdicts.append(None if missed is None else bool(is_scored and missed == -np.inf))
    print(
        f"Integer program: {verdicts.count(True)} confirmed, {verdicts.count(False)} refuted, "
        f"{verdicts.count(None)} undecided, in {time.process_time() - began:.0f} CPU s"
    )


def _compare_max_product(network: Network, rows: sparse.csr_array, best: Floats) -> None:
    engine, documents = NumbaEngine(network.structure, threads=1), Documents.from_matrix(rows)
    print(f"{'Max-product':16}{'is the MAP':>12}{'mean miss':>11}{'of misses':>11}{'worst':>8}")
    for name, polish in [("with polish", True), ("without", False)]:
        found = engine.infer(network.parameters, documents, Inference(MaxProduct(polish=polish)))
        misses = best - noisyor.log_joint(network, rows, found.states)
        assert misses.min() > -_TIE, "Max-product beat a certified MAP."
        wrong = misses[misses > _TIE]
        print(
            f"{name:16}{1 - len(wrong) / len(best):12.1%}{wrong.sum() / len(best):11.3f}"
            f"{wrong.sum() / max(len(wrong), 1):11.3f}{wrong.max(initial=0):8.3f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="ag_news", help="a folder under $NOISYOR_DATA")
    parser.add_argument("--preset", default="default", choices=list(workloads.PRESETS))
    parser.add_argument("--model", help="a model of that corpus, instead of training one")
    parser.add_argument("--documents", type=int, default=200)
    parser.add_argument("--checked", type=int, default=10, help="by the integer program")
    parser.add_argument("--time-limit", type=float, default=60)
    options = parser.parse_args()
    network, rows = _workload(options)
    timing.use_cores(1)
    lists, seconds = [], []
    for index in range(rows.shape[0]):
        began = time.process_time()
        lists.append(noisyor.m_best(network, rows[[index]], _M, time_limit=options.time_limit))
        seconds.append(time.process_time() - began)
    whole = [index for index, found in enumerate(lists) if found[-1].certified]
    print(f"Certified top {_M}: {len(whole)} of {len(lists)} documents")
    times = np.percentile(seconds, [50, 95, 100])
    print("CPU s: median {:.3f}, 95th percentile {:.3f}, most {:.3f}".format(*times), flush=True)
    known = [index for index, found in enumerate(lists) if found[0].certified]
    _compare_max_product(network, rows[known], np.array([lists[i][0].log_joint for i in known]))
    _check(network, rows[whole], [lists[index] for index in whole[: options.checked]])


if __name__ == "__main__":
    main()
