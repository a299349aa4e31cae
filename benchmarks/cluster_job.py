"""`ray job submit` with two workers and an MLflow server, where one worker is killed on the way."""

import argparse
import json
import tempfile
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import mlflow
import psutil

from benchmarks import commands

_KILLED_AFTER = "checkpoints/search-006"


def _kill_a_worker(head: psutil.Process) -> None:
    for process in head.children(recursive=True):
        with suppress(psutil.Error):
            if "RayTrainWorker" in " ".join(process.cmdline()):
                process.kill()
                return
    raise RuntimeError("No worker is training.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path)
    parser.add_argument("out", type=Path, help="a new folder")
    options, flags = parser.parse_known_args()
    servers, processes = import_module("tests.servers"), import_module("tests.commands")
    out, watch, has_killed = options.out.resolve(), commands.Watch(), False
    with (
        tempfile.TemporaryDirectory() as scratch,
        servers.mlflow_server(Path(scratch), processes.free_port()) as uri,
        servers.ray_head({}, "--num-cpus=2") as head,
    ):
        environment = json.dumps({"env_vars": {"MLFLOW_TRACKING_URI": uri}})
        command = [servers.BIN / "ray", "job", "submit", "--address", head.dashboard]
        command += ["--runtime-env-json", environment, "--", "noisyor", "run"]
        command += [options.input.resolve(), f"--out={out}", "--workers=2", *flags]
        variables = {key: value for key, value in head.variables.items() if key != "RAY_ADDRESS"}
        watch.look(head.process)
        before, began = sum(watch.cpu_seconds.values()), time.perf_counter()
        with processes.started(command, variables) as job:
            while job.poll() is None:
                watch.look(head.process)
                if not has_killed and (out / _KILLED_AFTER / "manifest.json").exists():
                    _kill_a_worker(head.process)
                    has_killed = True
                time.sleep(1)
        client = mlflow.MlflowClient(uri)
        run = servers.only_run(client, out.name)
        print(
            f"Exit status {job.returncode} after {time.perf_counter() - began:.0f} s; "
            f"{'a' if has_killed else 'no'} worker was killed. Ray's processes and the job's took "
            f"{sum(watch.cpu_seconds.values()) - before:.0f} CPU s, and the largest "
            f"{max(watch.peak_bytes.values()) / 1e9:.2f} GB. In MLflow the run is "
            f"{run.info.status}, with {[a.path for a in client.list_artifacts(run.info.run_id)]}."
        )


if __name__ == "__main__":
    main()
