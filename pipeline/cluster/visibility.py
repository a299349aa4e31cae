"""Finding out at the start that a node cannot see the run's files."""

import secrets
from collections.abc import Callable
from functools import partial

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from noisyor import storage
from noisyor.errors import InputError
from noisyor.paths import AnyPath
from noisyor.preprocessing.reading.files import SourceFile, find_files
from noisyor.preprocessing.reading.settings import DataSettings

_SECONDS_TO_ANSWER = 120


@ray.remote(num_cpus=0, max_retries=0)  # type: ignore[untyped-decorator]
def _first_unseen(tests: dict[str, Callable[[], bool]]) -> str | None:
    for name, test in tests.items():
        try:
            if not test():
                return name
        except (OSError, InputError) as error:
            return f"{name} ({error})"
    return None


def _is_there(file: SourceFile) -> bool:
    path, size = file.stored
    return bool(file.filesystem.get_file_info(path).size == size)


def check_visible(folder: AnyPath, data: DataSettings | None) -> None:
    """A folder of the same name on a node's own disk is not the same folder, hence the new file."""
    probe = folder / f".probe-{secrets.token_hex(8)}"
    tests: dict[str, Callable[[], bool]] = {f"the run folder {folder}": probe.is_file}
    for source in data.sources if data else ():
        tests[f"the input {source}"] = partial(_is_there, find_files(source, None)[0])
    storage.write_atomically(probe, b"")
    try:
        asked = {}
        for node in ray.nodes():
            if node["Alive"] and node["Resources"].get("CPU"):
                there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
                answer = _first_unseen.options(scheduling_strategy=there).remote(tests)
                asked[answer] = node["NodeManagerAddress"]
        for answer in ray.wait(list(asked), num_returns=len(asked), timeout=_SECONDS_TO_ANSWER)[0]:
            _judge(answer, asked[answer])
    finally:
        probe.unlink(missing_ok=True)


def _judge(answer: object, address: str) -> None:
    try:
        unseen = ray.get(answer)
    except ray.exceptions.RayTaskError as error:
        raise InputError(
            f"The node {address} cannot run noisyor ({str(error.cause).strip().splitlines()[-1]}); "
            "install the same release in every node's image."
        ) from error
    except ray.exceptions.RayError:
        return  # The node is dying, and will get no work.
    if unseen:
        raise InputError(
            f"The node {address} cannot see {unseen}; use a file system that every node mounts "
            "at the same path, or s3://BUCKET/PREFIX with credentials on every node."
        )
