"""What each Ray Train worker runs."""

import os
import socket
from dataclasses import replace

import ray
from ray.train.collective import broadcast_from_rank_zero

from noisyor.errors import require
from noisyor.inference.engines import EngineChoice, leave_room_on_the_card, takes_gpu
from noisyor.pipeline.cluster.tasks import Placement
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.stages.train import train
from noisyor.pipeline.tracking.tracker import open_tracker
from noisyor.pipeline.tracking.uri import TrackingUri
from noisyor.progress import SILENT
from noisyor.training.process_group import ProcessGroup


def check_device(placement: Placement, engine: EngineChoice) -> None:
    require(
        not placement.on_gpu or takes_gpu(engine.name),
        f"The worker on {whereabouts()} was given a GPU that it cannot use; install noisyor's "
        "cuda12 or cuda13 extra in its image, or add --set cluster.gpu=false.",
    )


def whereabouts() -> str:
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES") if ray.get_gpu_ids() else None
    return str(ray.util.get_node_ip_address()) + (f", GPU {gpus}" if gpus else "")


def join_group(placement: Placement) -> ProcessGroup:
    placement.take()
    context, host = ray.train.get_context(), ray.util.get_node_ip_address()
    rank, size = context.get_world_rank(), context.get_world_size()
    group = ProcessGroup()
    if size > 1:
        from noisyor.training.jax_group import JaxGroup

        coordinator = broadcast_from_rank_zero(_free_address(host) if rank == 0 else None)
        group = JaxGroup(coordinator, host, rank, size)
    group.whereabouts = whereabouts()
    return group


def _free_address(host: str) -> str:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.bind((host, 0))
        port = probe.getsockname()[1]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def train_share(
    run: Run, placement: Placement, engine: EngineChoice, uri: TrackingUri | None
) -> None:
    """Rank 0 alone reports, talks to MLflow and writes. `run.progress` leads to the driver."""
    leave_room_on_the_card(engine.name)
    group = join_group(placement)
    check_device(placement, engine)
    if group.rank:
        run, uri = replace(run, progress=SILENT), None
    # Workers that each looked for themselves might see different checkpoints.
    resumed = broadcast_from_rank_zero(None if group.rank else run.last_checkpoint(run.progress))
    tracker = open_tracker(run.folder, run.config, run.progress, uri)
    try:
        train(run, engine, resumed, tracker, group)
    finally:
        tracker.pause()
    group.leave()
