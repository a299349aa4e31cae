"""Real servers, on loopback."""

import http.client
import http.server
import os
import signal
import sys
import threading
import urllib.request
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil
import yaml
from pyarrow import fs

from noisyor.pipeline.cluster.session import private_variables, short_temporary_folder
from tests.browsers import OTHER_HOST
from tests.commands import free_port, is_listening, started, wait_until

BIN = Path(sys.executable).parent


def answers(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
            return True
    except OSError:
        return False


@contextmanager
def mlflow_server(folder, port, *options):
    """It is killed at the end, with no chance to tidy up."""
    uri = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "mlflow", "server", "--port", port, "--workers", 1, *options]
    variables = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_TRACKING_URI": ""}
    with (
        (folder / "server.log").open("a") as log,
        started(command, variables, cwd=folder, stdout=log, stderr=log) as process,
    ):
        wait_until(lambda: answers(f"{uri}/health"), process)
        yield uri


def deployed_options(port):
    """The hosts and origins that `compose.yaml` allows, for a server called `OTHER_HOST`."""
    compose = yaml.safe_load(
        (Path(__file__).parent.parent / "infra/mlflow/compose.yaml").read_text()
    )
    flags = [f for f in compose["services"]["mlflow"]["command"] if "allowed" in f]
    return [
        f.replace("${MLFLOW_HOST:-mlflow}", OTHER_HOST).replace("5000", str(port)) for f in flags
    ]


def only_run(client, name, experiment="noisyor"):
    experiment_id = client.get_experiment_by_name(experiment).experiment_id
    (run,) = client.search_runs([experiment_id], f"run_name = '{name}'")
    return run


def steps_of(client, run, name="train_elbo"):
    return sorted(point.step for point in client.get_metric_history(run.info.run_id, name))


@contextmanager
def s3_server(folder):
    """Yields the variables with which a client finds it, and asks nothing of anyone else."""
    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    with (folder / "s3.log").open("a") as log, started(command, stdout=log, stderr=log) as process:
        wait_until(lambda: is_listening(port), process)
        keys = {"access_key": "tester", "secret_key": "s3-secret", "region": "us-east-1"}
        store = fs.S3FileSystem(endpoint_override=uri, allow_bucket_creation=True, **keys)
        store.create_dir("bucket")
        yield {
            "AWS_ENDPOINT_URL": uri,
            "AWS_ACCESS_KEY_ID": keys["access_key"],
            "AWS_SECRET_ACCESS_KEY": keys["secret_key"],
            "AWS_REGION": keys["region"],
            "AWS_DEFAULT_REGION": keys["region"],
            "AWS_EC2_METADATA_DISABLED": "true",
        }


@contextmanager
def gcs_server(folder):
    """Yields a function from a key to its address. An anonymous client seeks no credentials."""
    port = free_port()
    command = [BIN / "gcp-storage-emulator", "start", "--host=127.0.0.1", f"--port={port}"]
    command += ["--in-memory", "--default-bucket=bucket"]
    with (
        (folder / "gcs.log").open("a") as log,
        started(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        wait_until(lambda: is_listening(port), process)
        options = f"endpoint_override=127.0.0.1:{port}&scheme=http&retry_limit_seconds=5"
        yield lambda key: f"gs://anonymous@bucket/{key}?{options}"


@contextmanager
def faltering(upstream, refuses):
    """Yields the address of a proxy, which answers 503 where `refuses(method, path)` says so."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = 503, [("Content-Length", "0")], b""
            if not refuses(self.command, self.path):
                with closing(http.client.HTTPConnection(urlsplit(upstream).netloc)) as server:
                    server.request(self.command, self.path, headers=dict(self.headers))
                    reply = server.getresponse()
                    status, headers, body = reply.status, reply.getheaders(), reply.read()
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()


class Head(NamedTuple):
    process: psutil.Process
    variables: dict  # With which a driver joins it.
    dashboard: str


@contextmanager
def ray_head(variables, *options):
    """Ray gives up if its parts take 30 seconds to start, as they can beside other tests."""
    with ExitStack() as stack:
        try:
            head = stack.enter_context(_ray_head(variables, *options))
        except AssertionError:
            head = stack.enter_context(_ray_head(variables, *options))
        yield head


@contextmanager
def _ray_head(variables, *options):
    """`ray stop` would end other clusters too, so this one runs in the foreground."""
    with short_temporary_folder() as folder:
        port, dashboard, agent = (free_port() for _ in range(3))
        private = private_variables(Path(folder))
        command = [
            *(BIN / "ray", "start", "--head", "--block", "--node-ip-address=127.0.0.1"),
            *(f"--port={port}", f"--dashboard-port={dashboard}", f"--temp-dir={folder}"),
            *(f"--dashboard-agent-listen-port={agent}", f"--ray-client-server-port={free_port()}"),
            *("--object-store-memory=300000000", "--disable-usage-stats", *options),
        ]
        everything = (
            variables
            | private
            | {"PYTHONUNBUFFERED": "1"}
            | {"PATH": f"{BIN}:{os.environ['PATH']}"}
        )
        with (
            (Path(folder) / "head.log").open("a") as log,
            started(command, everything, signal.SIGTERM, stdout=log, stderr=log) as process,
        ):
            try:
                wait_until(lambda: "Ray runtime started" in Path(log.name).read_text(), process)
                wait_until(lambda: is_listening(dashboard) and is_listening(agent), process)
            except AssertionError as error:
                raise AssertionError(Path(log.name).read_text()) from error
            joining = private | {"RAY_ADDRESS": f"127.0.0.1:{port}"}
            yield Head(psutil.Process(process.pid), joining, f"http://127.0.0.1:{dashboard}")
