"""Running trials, in this process or as Ray tasks."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from noisyor.experiments.shape import CPU_SECONDS, Outcome, Setup, Trial
from noisyor.progress import Progress

_RETRIES = 3  # After the loss of a worker or a node.


class Task(NamedTuple):
    run: Callable[[Trial, Any, Setup], Outcome]
    trial: Trial
    value: Any
    setup: Setup


def keep_updates_on_this_thread() -> None:
    """Waking JAX's own thread doubles the cost of a small update. Call it before JAX is used."""
    import jax

    jax.config.update("jax_cpu_enable_async_dispatch", False)


def _perform(task: Task) -> Outcome:
    keep_updates_on_this_thread()
    began = time.process_time()
    measures, arrays = task.run(task.trial, task.value, task.setup)
    return Outcome({CPU_SECONDS.key: time.process_time() - began} | measures, arrays)


def _perform_on_ray(task: Task, home: str | None, on_gpu: bool) -> Outcome:
    from noisyor.pipeline.cluster.tasks import settle

    settle(home, on_gpu)
    return _perform(task)


def perform_all(
    tasks: Sequence[Task], workers: int | None, progress: Progress
) -> Iterator[tuple[Trial, Outcome]]:
    """As each ends. One worker, or this machine's GPU, needs no Ray unless there is a cluster."""
    from noisyor.inference.engines import takes_gpu
    from noisyor.inference.numba_engine.engine import usable_cores
    from noisyor.pipeline.executor import is_on_a_cluster

    if not tasks:
        return
    keep_updates_on_this_thread()
    engine = tasks[0].setup.engine
    if not is_on_a_cluster() and (
        min(workers or usable_cores(), len(tasks)) == 1 or (not workers and takes_gpu(engine))
    ):
        yield from ((task.trial, _perform(task)) for task in tasks)
        return
    from noisyor.pipeline.cluster.session import ray_session

    with ray_session(is_on_a_cluster(), progress) as home:
        import ray

        from noisyor.pipeline.cluster.tasks import fetch

        on_gpu = engine != "numba" and ray.cluster_resources().get("GPU", 0) >= 1
        options = {"num_cpus": 1, "num_gpus": int(on_gpu), "max_retries": _RETRIES}
        remote = ray.remote(**options)(_perform_on_ray).remote
        waiting, running = list(reversed(tasks)), dict[Any, Trial]()
        while waiting or running:
            while waiting and len(running) < (workers or len(tasks)):
                task = waiting.pop()
                running[remote(task, home, on_gpu)] = task.trial
            (ended,) = ray.wait(list(running))[0]
            yield running.pop(ended), fetch(ended)
