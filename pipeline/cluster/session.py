"""Joining the user's Ray cluster, or starting a private one that talks to loopback only."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from noisyor.errors import InputError
from noisyor.progress import Progress
from noisyor.threads import usable_cores

_LONGEST_TEMPORARY_PATH = 24  # Ray adds some 80 bytes, and a socket's path has 107 at most.
_OBJECT_STORE_BYTES = 512 * 2**20
_PRIVATE_DEFAULTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled:",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Binds to loopback, on Linux too.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "NCCL_SOCKET_IFNAME": "lo",  # NCCL would take any other interface first.
    "NCCL_IB_DISABLE": "1",
    "RAY_AUTH_MODE": "token",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "1",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
}


def private_variables(home: Path) -> dict[str, str]:
    """The environment of a Ray that stays on this machine. Whatever the user has set stands.

    Ray asks cloud metadata addresses unless its home holds a cluster file, so it gets its own home.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    defaults = _PRIVATE_DEFAULTS | {
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "PYTHONUSERBASE": site.getuserbase(),
    }
    return {name: os.environ.get(name, value) for name, value in defaults.items()} | {
        "HOME": str(home)
    }


def short_temporary_folder() -> tempfile.TemporaryDirectory[str]:
    usual = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
    parent = usual if len(os.fsencode(usual)) <= _LONGEST_TEMPORARY_PATH else "/tmp"
    return tempfile.TemporaryDirectory(prefix="nor", dir=parent, ignore_cleanup_errors=True)


@contextmanager
def ray_session(join: bool, progress: Progress) -> Iterator[str | None]:
    """Yields the home that tasks must be given back, if Ray was started with another."""
    with ExitStack() as stack:
        home = None
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():
            progress.note("Using the Ray that this program has started.")
        elif join:
            with progress.task("Joining the Ray cluster"):
                _join(stack)
        else:
            with progress.task("Starting a private Ray"):
                home = _start(stack)
        logging.getLogger("ray.train").setLevel(logging.CRITICAL)  # We report its failures.
        yield home


def _join(stack: ExitStack) -> None:
    import ray

    address = os.environ["RAY_ADDRESS"]
    if address.startswith(("http://", "https://", "ray://")):
        raise InputError(
            "RAY_ADDRESS names a cluster's dashboard or client port; run the command there with "
            "`ray job submit -- noisyor ...`, or unset RAY_ADDRESS to work on this machine."
        )
    try:
        ray.init(logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError as error:
        raise InputError(
            f"No Ray cluster answers at RAY_ADDRESS={address}; mend the address, or unset it."
        ) from error
    stack.callback(ray.shutdown)


def _start(stack: ExitStack) -> str:
    folder, home = stack.enter_context(short_temporary_folder()), str(Path.home())
    stack.enter_context(mock.patch.dict(os.environ, private_variables(Path(folder))))
    import ray

    stack.callback(ray.shutdown)
    ray.init(
        address="local",
        num_cpus=usable_cores(),
        object_store_memory=_OBJECT_STORE_BYTES,
        include_dashboard=False,
        logging_level=logging.ERROR,
        log_to_driver=False,
        _node_ip_address="127.0.0.1",
        _temp_dir=folder,
    )
    os.environ["HOME"] = home
    return home
