"""Running a function on Ray Train's workers, and again when one of them is lost."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path

import ray.train
from ray.train.v2.jax import JaxConfig, JaxTrainer

from noisyor import paths
from noisyor.errors import InputError
from noisyor.paths import AnyPath
from noisyor.pipeline.cluster.capacity import Bundle

_SECONDS_BETWEEN_LOOKS = 0.5


class WorkerLostError(OSError):
    """Something that another attempt may get past."""


def run_on_workers(
    function: Callable[[], None],
    bundle: Bundle,
    count: int,
    scratch: AnyPath,
    meanwhile: Callable[[], None] = lambda: None,
) -> None:
    """One attempt. Ray Train's own retries would repeat a fault in the input."""
    local = isinstance(scratch, Path)
    trainer = JaxTrainer(
        lambda: function(),
        # JAX is started by our function. Ray's own way shows every worker of a node the same GPU.
        jax_config=JaxConfig(use_gpu=False),
        scaling_config=ray.train.ScalingConfig(
            num_workers=count, use_gpu="GPU" in bundle, resources_per_worker=bundle
        ),
        run_config=ray.train.RunConfig(
            name=scratch.name,
            storage_path=str(scratch.parent if isinstance(scratch, Path) else scratch.parent.key),
            storage_filesystem=None if local else scratch.filesystem,  # type: ignore[union-attr]
            failure_config=ray.train.FailureConfig(max_failures=0, controller_failure_limit=0),
        ),
    )
    outcome: Future[object] = Future()

    def fit() -> None:
        try:
            outcome.set_result(trainer.fit())
        except BaseException as error:
            outcome.set_exception(error)

    paths.remove_tree(scratch)
    # On the main thread, Ray Train would turn Ctrl-C into a successful exit.
    threading.Thread(target=fit, daemon=True).start()
    while not wait([outcome], _SECONDS_BETWEEN_LOOKS).done:
        meanwhile()
    meanwhile()
    paths.remove_tree(scratch)
    try:
        outcome.result()
    except (ray.train.TrainingFailedError, ray.exceptions.RayError) as error:
        raise _cause(error) from error


def _cause(error: Exception) -> Exception:
    failures = [
        getattr(failure, "_base_exc", failure)
        for failure in getattr(error, "worker_failures", {}).values()
    ]
    for failure in failures:
        if isinstance(failure, InputError):
            return failure
    first = failures[0] if failures else getattr(error, "controller_failure", error)
    line = (str(first).strip() or "no message").splitlines()[0]
    return WorkerLostError(f"{type(first).__name__}: {line[:200]}")
