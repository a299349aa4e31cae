"""The deployment files, against their tools' own schemas and parsers."""

import ast
import json
import re
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from importlib.resources import files
from itertools import chain
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import typer
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from noisyor.cli import main as cli
from noisyor.cli import runs
from noisyor.pipeline.config.overrides import resolve
from tests.commands import UNTRACKED, finish, spawn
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
    assert job["rayClusterSpec"]["authOptions"] == {"mode": "token"}  # Else no head starts.
    assert f"ray=={job['rayClusterSpec']['rayVersion']}" in (ROOT / "constraints.txt").read_text()


def test_the_tracking_server_fits_the_compose_schema():
    schema = ["--builtin-schema", "vendor.compose-spec", ROOT / "infra/mlflow/compose.yaml"]
    subprocess.run([BIN / "check-jsonschema", *schema], check=True)


def test_rays_launcher_keeps_each_nodes_image_and_role_and_finds_its_tools():
    from ray.autoscaler._private.aws.config import _check_ami

    cluster = read("cluster.yaml")
    _check_ami(cluster)  # It puts its own image where there is none.
    for name, kind in cluster["available_node_types"].items():
        assert kind == read("cluster.yaml")["available_node_types"][name]
        assert "IamInstanceProfile" in kind["node_config"]
    assert {"rsync", "openssh-client"} <= set((ROOT / "infra/Dockerfile").read_text().split())


def test_what_the_source_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = chain(project["dependencies"], *project["optional-dependencies"].values())
    declared = {canonicalize_name(Requirement(each).name) for each in listed}
    sources = (
        path.read_text()
        for part in (ROOT / "noisyor").iterdir()
        for path in [part, *part.rglob("*")]
        if path.suffix == ".py"
    )
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    names = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    names |= {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    modules = {name.partition(".")[0] for name in names} - {*sys.stdlib_module_names, "noisyor"}
    owners = packages_distributions()
    lacking = {
        m for m in modules if declared.isdisjoint(map(canonicalize_name, owners.get(m, [m])))
    }
    assert lacking == {
        "cupy",
        "jaxlib",
        "llvmlite",
    }  # Named by CUDA's version, or pinned by JAX and Numba.
    assert {"boto3", "beautifulsoup4"} <= declared  # MLflow and TFDS import these, unsaid.


@pytest.mark.slow
def test_the_images_warm_up_leaves_kernels_for_any_node(tmp_path, themed_file):
    """The Dockerfile's last steps, outside a container."""
    recipe = (ROOT / "infra/Dockerfile").read_text().replace("\\\n", "")
    command = shlex.split(
        re.search(r"RUN noisyor (.*?)&&", recipe)[1].replace("/source", str(ROOT))
    )
    level = re.search(r"ARG CPU=(\S+)", recipe)[1]
    variables = {
        "NUMBA_CPU_NAME": level,
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    with spawn(*command, cwd=tmp_path, variables=variables) as process:
        finish(process)
    indices = {path: path.read_bytes() for path in tmp_path.rglob("*.nbi")}
    assert indices
    assert all(level.encode() in index for index in indices.values())
    with spawn(
        "run", themed_file, "--out", "job", *UNTRACKED, cwd=tmp_path, variables=variables
    ) as job:
        finish(job)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.nbi")} == indices
