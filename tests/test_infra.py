"""The deployment files, against their tools' own schemas and parsers."""

import json
import shlex
import subprocess
from importlib.resources import files
from pathlib import Path

import jsonschema
import kubernetes_validate
import typer
import yaml

from noisyor.cli import main as cli
from noisyor.cli import runs
from noisyor.pipeline.config.overrides import resolve
from tests.servers import BIN

ROOT = Path(__file__).parent.parent


def read(name):
    return yaml.safe_load((ROOT / "infra" / name).read_text())


def test_the_cluster_file_fits_rays_schema():
    schema = json.loads(files("ray.autoscaler").joinpath("ray-schema.json").read_text())
    jsonschema.validate(read("cluster.yaml"), schema)


def test_the_runtime_envs_are_rays():
    from ray.runtime_env import RuntimeEnv

    for env in (
        read("runtime-env.yaml"),
        yaml.safe_load(read("rayjob.yaml")["spec"]["runtimeEnvYAML"]),
    ):
        assert env.keys() <= RuntimeEnv.known_fields
        assert RuntimeEnv(**env).env_vars() == env["env_vars"]


def test_the_jobs_pods_fit_kubernetes_schema():
    cluster = read("rayjob.yaml")["spec"]["rayClusterSpec"]
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", **group["template"]}
        kubernetes_validate.validate(pod, "1.34", strict=True)


def test_the_jobs_command_is_ours_and_fits_its_cluster(monkeypatch):
    from ray.autoscaler._private.kuberay.autoscaling_config import (
        _derive_autoscaling_config_from_ray_cr,
    )

    monkeypatch.chdir(ROOT)
    job = read("rayjob.yaml")["spec"]
    program, name, *arguments = shlex.split(job["entrypoint"])
    given = typer.main.get_command(cli.app).commands[name].make_context(name, arguments).params
    config = resolve(runs._changes(given))
    resource = {
        "metadata": {"name": program, "namespace": "default"},
        "spec": job["rayClusterSpec"],
    }
    group = _derive_autoscaling_config_from_ray_cr(resource)["available_node_types"]["gpu"]
    assert group["resources"]["GPU"] * group["max_workers"] == config.workers
    assert f"ray=={job['rayClusterSpec']['rayVersion']}" in (ROOT / "constraints.txt").read_text()


def test_the_tracking_server_fits_the_compose_schema():
    schema = ["--builtin-schema", "vendor.compose-spec", ROOT / "infra/mlflow/compose.yaml"]
    subprocess.run([BIN / "check-jsonschema", *schema], check=True)
