"""What each Ray Train worker runs."""

import os
import socket
from dataclasses import dataclass, replace
from typing import Any

import jax
import ray
from ray.train.collective import broadcast_from_rank_zero

from noisyor.errors import InputError
from noisyor.pipeline.cluster.tasks import settle
from noisyor.pipeline.stages import train as stages
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.tracking.tracker import open_tracker
from noisyor.pipeline.tracking.uri import TrackingUri
from noisyor.progress import SILENT
from noisyor.training import checkpoints
from noisyor.training.team import ALONE, JaxTeam, Team


@dataclass(frozen=True)
class Placement:
    """What a worker must know of where it runs."""

    home: str | None
    on_gpu: bool

    def take(self) -> None:
        settle(self.home, self.on_gpu)

    def check_device(self) -> None:
        if self.on_gpu and jax.default_backend() != "gpu":
            raise InputError(
                f"The worker on {whereabouts()} was given a GPU that JAX cannot use; install "
                "noisyor's cuda12 or cuda13 extra in its image, or add --set cluster.gpu=false."
            )


def whereabouts() -> str:
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES") if ray.get_gpu_ids() else None
    return str(ray.util.get_node_ip_address()) + (f", GPU {gpus}" if gpus else "")


def join_team(placement: Placement) -> Team:
    placement.take()
    context, host = ray.train.get_context(), ray.util.get_node_ip_address()
    rank, size = context.get_world_rank(), context.get_world_size()
    team = ALONE
    if size > 1:
        coordinator = broadcast_from_rank_zero(_free_address(host) if rank == 0 else None)
        team = JaxTeam(coordinator, host, rank, size)
    return team


def _free_address(host: str) -> str:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.bind((host, 0))
        port = probe.getsockname()[1]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def train_share(run: Run, placement: Placement, destination: TrackingUri | None) -> None:
    """Rank 0 alone reports, talks to MLflow and writes. `run.progress` leads to the driver."""
    team = join_team(placement)
    placement.check_device()
    if team.rank:
        run = replace(run, progress=SILENT)
    devices = team.gather(f"{run.engine.description} ({whereabouts()})")
    # Workers that each looked for themselves might see different checkpoints.
    found: Any = (
        None if team.rank else checkpoints.load_checkpoint(run.folder.checkpoints, run.progress)
    )
    found = broadcast_from_rank_zero(found)
    if team.rank:
        stages.assist(run, team, found)
    else:
        tracker = open_tracker(run.folder, run.config, run.progress, destination)
        try:
            stages.lead(run, team, found, devices, tracker)
        finally:
            tracker.pause()
    team.leave()
