"""Real servers, on loopback."""

import sys
import urllib.request
from contextlib import contextmanager

from tests.commands import started, wait_until


def answers(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
            return True
    except OSError:
        return False


@contextmanager
def mlflow_server(folder, port):
    """It is killed at the end, with no chance to tidy up."""
    uri = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "mlflow", "server", "--port", port, "--workers", 1]
    variables = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_TRACKING_URI": ""}
    with (
        (folder / "server.log").open("a") as log,
        started(command, variables, cwd=folder, stdout=log, stderr=log) as process,
    ):
        wait_until(lambda: answers(f"{uri}/health"), process)
        yield uri
