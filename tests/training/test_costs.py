"""The account of training's time, on a clock that only the tests move."""

import json
from types import SimpleNamespace

import numpy as np

from noisyor.training import costs
from noisyor.training.callbacks import FitState
from noisyor.training.costs import Costs, Lap, Stopwatch
from noisyor.training.history import History, Recorder


def test_time_goes_to_the_kernels_the_host_or_waiting(monkeypatch):
    clock = SimpleNamespace(now=100.0, perf_counter=lambda: clock.now, process_time=lambda: 0)
    group = SimpleNamespace(seconds_waiting=5.0, bytes_sent=7, all_gather=lambda table: table)
    monkeypatch.setattr(costs, "time", clock)

    def spend(seconds, result=None):
        clock.now += seconds
        return result

    class OnADevice:
        def __float__(self):
            return spend(8, 0.5)

    sums = SimpleNamespace(
        infer=lambda engine: spend(1, engine.infer()), meetings=lambda: lambda: spend(4)
    )
    inner = SimpleNamespace(infer=lambda: spend(2), statistics=sums)
    inner.rewired = lambda _: spend(16, inner)
    watch = Stopwatch(group)
    engine = watch.engine(inner).rewired(None)
    engine.statistics.infer(engine)  # One timed call within another.
    engine.statistics.meetings()()
    assert float(watch.scalar(OnADevice())) == 0.5
    group.seconds_waiting, group.bytes_sent = spend(32, 37.0), 71
    assert np.ravel(watch.lap("search", 1).costs).tolist() == [15, 16, 32, 0, 64]
    spend(3)
    assert np.ravel(watch.lap("search", 1).costs).tolist() == [0, 3, 0, 0, 0]


def test_a_resumed_run_adds_to_its_totals_and_the_busiest_rank_is_so_over_all_laps():
    history = History()
    for n_rounds, cpu in enumerate([(4, 1), (2, 6)], 1):
        history = History.from_json(json.loads(json.dumps(history.to_json())))
        lap = Lap("search", 60, Costs(*np.array([(1, 3), (2, 2), (3, 1), cpu, (10, 20)], float)))
        state = FitState(SimpleNamespace(n_rounds=n_rounds))
        Recorder(history, 1, 1, True, None).after_lap(state, lap)
    assert history.costs() == {
        **{f"search_{part}_seconds": 4 for part in ("kernel", "host", "waiting")},
        "search_documents_read": 120,
        "search_documents_per_second": 10,
        "rank_0_cpu_seconds": 6,
        "rank_1_cpu_seconds": 7,
        "busiest_rank_cpu_seconds": 7,
        "rank_0_bytes_sent": 20,
        "rank_1_bytes_sent": 40,
        "busiest_rank_bytes_sent": 40,
    }
