"""Running trials, in this process or as Ray tasks."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from noisyor.experiments.shape import CPU_SECONDS, Outcome, Setup, Trial
from noisyor.inference.engines import takes_gpu
from noisyor.pipeline.cluster.launch import is_on_a_cluster, open_pool
from noisyor.progress import Progress
from noisyor.threads import usable_cores


class Task(NamedTuple):
    run: Callable[[Trial, Any, Setup], Outcome]
    trial: Trial
    value: Any
    setup: Setup


def _perform(task: Task) -> Outcome:
    began = time.process_time()
    measures, arrays = task.run(task.trial, task.value, task.setup)
    return Outcome({CPU_SECONDS.key: time.process_time() - began} | measures, arrays)


def perform_all(
    tasks: Sequence[Task], workers: int | None, progress: Progress
) -> Iterator[tuple[Trial, Outcome]]:
    """As each ends. One worker, or this machine's GPU, needs no Ray unless there is a cluster."""
    if not tasks:
        return
    engine = tasks[0].setup.engine
    if not is_on_a_cluster():
        workers = (
            1 if not workers and takes_gpu(engine) else min(workers or usable_cores(), len(tasks))
        )
    with open_pool(workers, progress, wants_gpus=engine != "numba") as pool:
        for task, outcome in pool.as_completed(_perform, tasks):
            yield task.trial, outcome
