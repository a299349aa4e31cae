import os
import signal
import uuid
from pathlib import Path

import jax
import pytest
from hypothesis import HealthCheck, settings

from noisyor import NoisyOR
from noisyor.inference.cuda_engine.discovery import why_no_card
from noisyor.pipeline import environment
from tests import archives, browsers, commands, corpora, servers

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
jax.config.update("jax_numpy_rank_promotion", "raise")
environment.apply_defaults()
# The tests have a cache folder of their own, but need not fetch their encoder again.
os.environ.setdefault(
    "HF_HOME", f"{os.getenv('XDG_CACHE_HOME', Path.home() / '.cache')}/huggingface"
)
# The networks here are tiny, so XLA's compiler takes far longer than its programs.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
)
# A shell's background jobs ignore Ctrl-C, and the tests' processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and jax.default_backend() != "gpu":
        pytest.skip("JAX sees no GPU")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keep the tests out of the developer's cache and tracking server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        for name in (
            "NOISYOR_CUDA_HOST",
            "MLFLOW_TRACKING_URI",
            "MLFLOW_EXPERIMENT_NAME",
            "RAY_ADDRESS",
            "TFDS_DATA_DIR",
        ):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="module")
def cuda_device():
    """The cuda engine takes a card if there is one, and CPU threads otherwise."""
    with pytest.MonkeyPatch.context() as patch:
        if why_no_card():
            patch.setenv("NOISYOR_CUDA_HOST", "1")
        yield


@pytest.fixture(scope="session")
def ag_news():
    folder = Path(os.environ.get("NOISYOR_DATA", "")).resolve() / "ag_news"
    if not folder.is_dir():
        pytest.skip("NOISYOR_DATA has no ag_news")
    return folder


@pytest.fixture(scope="session")
def themed_file(tmp_path_factory):
    return corpora.write_lines(tmp_path_factory.mktemp("text") / "themes.txt", corpora.themed(600))


@pytest.fixture(scope="session")
def themed_shards(tmp_path_factory, themed_file):
    return corpora.shard(themed_file, tmp_path_factory.mktemp("shards") / "s", rows_per_shard=200)


@pytest.fixture(scope="session")
def themed_run(tmp_path_factory, themed_file):
    out = tmp_path_factory.mktemp("run")
    settings = ["--topics", "4,2", *commands.SHORT, *commands.UNTRACKED]
    commands.succeed("run", themed_file, "--out", out, *settings)
    return out


@pytest.fixture(scope="session")
def dated():
    """A model of the four themes, its texts and their years."""
    texts, years = corpora.dated(1500)
    return NoisyOR([4], random_state=0).fit(texts), texts, years


@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)]
)
def browser(request):
    with browsers.launched(request.param) as launched:
        yield launched


@pytest.fixture
def page(browser):
    with browsers.strict_page(browser) as strict:
        yield strict


@pytest.fixture(scope="session")
def mlflow_server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mlflow"), commands.free_port()
    with servers.mlflow_server(folder, port, *servers.deployed_options(port)) as uri:
        yield uri


@pytest.fixture(scope="session")
def s3_variables(tmp_path_factory):
    with servers.s3_server(tmp_path_factory.mktemp("s3")) as variables:
        yield variables


@pytest.fixture
def bucket(monkeypatch, s3_variables):
    """An empty prefix."""
    for name, value in s3_variables.items():
        monkeypatch.setenv(name, value)
    return f"s3://bucket/{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def tfds_folder(tmp_path_factory):
    """Themed text, as TFDS's `ag_news_subset`."""
    folder = tmp_path_factory.mktemp("tfds")
    where = commands.sets(data__tfds__data_dir=folder / "data", data__tfds__manual_dir=folder)
    splits = {"train": corpora.themed(500), "test": corpora.themed(100, seed=1)}
    with archives.homemade("ag_news_subset", folder, **splits):
        commands.succeed("prepare", "tfds:ag_news_subset", "--out", folder / "run", *where)
    return folder / "data"


# XLA takes about half a minute to compile each of these. The contract's other cases stay in CI.
SLOW_ON_JAX = ("test_an_exposure_scales", "test_extreme_thetas", "test_a_rewired_engine")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.name.startswith(SLOW_ON_JAX) and item.name.endswith("jax]"):
            item.add_marker(pytest.mark.slow)
