"""Running `noisyor`, in this process or in another."""

import io
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import NamedTuple
from unittest import mock

from noisyor.cli.main import main


def sets(**settings):
    """`train__batch_size=1` is `--set train.batch_size=1`."""
    return [f"--set={key.replace('__', '.')}={value}" for key, value in settings.items()]


SHORT = sets(train__max_product_steps=60, train__variational_steps=20)
UNTRACKED = sets(tracking__enabled=False)


class Result(NamedTuple):
    status: int
    out: str
    err: str


def call(*arguments):
    out, err, status = io.StringIO(), io.StringIO(), 0
    argv = mock.patch.object(sys, "argv", ["noisyor", *map(str, arguments)])
    with argv, redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as leaving:
            status = leaving.code
    return Result(status, out.getvalue(), err.getvalue())


def succeed(*arguments):
    result = call(*arguments)
    assert result.status == 0, result.err
    return result


def refused(*arguments):
    result = call(*arguments)
    assert (result.status, result.out) == (2, ""), result.err
    return result.err.splitlines()[-1]


@contextmanager
def started(command, variables=None, stop=signal.SIGKILL, **options):
    """A process in a group of its own, all of which is ended afterwards."""
    environment = os.environ | (variables or {})
    command = list(map(str, command))
    with subprocess.Popen(
        command, env=environment, text=True, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)
            with suppress(subprocess.TimeoutExpired):
                process.wait(60)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def spawn(*arguments, **options):
    return started([sys.executable, "-m", "noisyor", *arguments], stderr=subprocess.PIPE, **options)


def finish(process):
    err = process.communicate(timeout=600)[1]
    assert process.returncode == 0, err
    return err


def wait_until(condition, process, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, process.stderr and process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def has_checkpoint(run):
    return any(run.glob("checkpoints/step-*/manifest.json"))


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())


def weights_of(run):
    return (run / "model/weights.safetensors").read_bytes()
