"""How many workers a cluster has room for, and waiting for them."""

import os
import time
from contextlib import ExitStack
from pathlib import Path

import ray
import yaml
from ray.util.placement_group import placement_group, remove_placement_group

from noisyor.errors import InputError
from noisyor.progress import Progress

Bundle = dict[str, float]  # What one worker holds.

AUTOSCALING_SECONDS = 600.0


def room_for(bundle: Bundle) -> int:
    """On the nodes that are alive, whether they are busy or not."""
    return sum(
        min(int(node["Resources"].get(name, 0) // amount) for name, amount in bundle.items())
        for node in ray.nodes()
        if node["Alive"]
    )


def cpus_for_each_gpu() -> int:
    """On the node that has the fewest, so that every GPU can have a worker."""
    nodes = (node["Resources"] for node in ray.nodes() if node["Alive"])
    shares = [has.get("CPU", 0) // has["GPU"] for has in nodes if has.get("GPU", 0) >= 1]
    return int(min(filter(None, shares), default=1))


def can_grow() -> bool:
    """Ray does not say, but KubeRay and the cluster launcher each leave a sign on the head."""
    if "--no-monitor" in os.environ.get("KUBERAY_GEN_RAY_START_CMD", ""):
        return True  # The autoscaler runs in a container of its own.
    try:
        launched = yaml.safe_load((Path.home() / "ray_bootstrap_config.yaml").read_bytes())
        return bool(launched["max_workers"])
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return False


def too_few(bundle: Bundle, wanted: int, waited: float) -> InputError:
    each = " and ".join(f"{amount:g} {name}" for name, amount in bundle.items())
    later = f" after {waited:g} seconds" if waited else ""
    advice = "; with --set cluster.gpu=false they take CPUs" if "GPU" in bundle else ""
    return InputError(
        f"The run needs {wanted} worker{'s' * (wanted > 1)} of {each}, and there is room for "
        f"{room_for(bundle)}{later}; lower --workers, or if nodes are on their way raise "
        f"cluster.wait_seconds{advice}."
    )


def wait_for_workers(
    bundle: Bundle, wanted: int, fewest: int, seconds: float, progress: Progress
) -> int:
    """Wait until the workers are free, and return how many there are.

    Missing nodes are given `seconds` to come. Nodes that other jobs are using are waited for.
    """
    deadline = time.monotonic() + seconds
    with ExitStack() as stack:
        group = placement_group([bundle] * wanted)  # An autoscaler sees this as demand.
        stack.callback(remove_placement_group, group)
        announced = False
        while not group.wait(2):
            room = room_for(bundle)
            if room < wanted and time.monotonic() >= deadline:
                break
            if not announced:
                cause = (
                    f"up to {seconds:g} seconds for nodes" if room < wanted else "for other jobs"
                )
                stack.enter_context(progress.task(f"Waiting {cause}, to place {wanted} workers"))
                announced = True
        else:
            return wanted
    if room < fewest:
        raise too_few(bundle, wanted, seconds)
    progress.warn(f"The cluster has shrunk, so the run goes on with {room} of {wanted} workers.")
    return wait_for_workers(bundle, room, fewest, seconds, progress)
