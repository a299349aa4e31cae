"""Choosing between this process and Ray, which is imported only if it is chosen."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.executor import Executor
from noisyor.pool import SERIAL, Pool
from noisyor.progress import Progress


def is_on_a_cluster() -> bool:
    """`ray job submit` sets this too."""
    return os.environ.get("RAY_ADDRESS", "") not in ("", "local")


@contextmanager
def open_executor(config: Config, progress: Progress) -> Iterator[Executor]:
    if not is_on_a_cluster() and (config.workers or len(config.seeds or ())) <= 1:
        yield Executor(config)
        return
    from noisyor.pipeline.cluster.session import ray_session

    with ray_session(is_on_a_cluster(), progress) as home:
        from noisyor.pipeline.cluster.cluster import Cluster

        yield Cluster(config, is_on_a_cluster(), home, progress)


@contextmanager
def open_pool(
    workers: int | None, progress: Progress, wants_gpus: bool = False, are_short: bool = False
) -> Iterator[Pool]:
    """For tasks that need no run folder. With no `workers`, as many run as there is room for."""
    if workers == 1 and not is_on_a_cluster():
        yield SERIAL
        return
    from noisyor.pipeline.cluster.session import ray_session

    with ray_session(is_on_a_cluster(), progress) as home:
        from noisyor.pipeline.cluster.tasks import InGroups, Placement, RayPool, has_gpus

        placement = Placement(home, wants_gpus and has_gpus())
        pool = RayPool(placement, is_on_a_cluster(), workers)
        yield InGroups(pool) if placement.on_gpu and are_short else pool
