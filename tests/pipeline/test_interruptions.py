"""A run that is stopped at any moment goes on, and ends as an unbroken one does."""

import errno
import itertools
import signal

import pytest

from noisyor import storage
from tests import commands
from tests.commands import SHORT, UNTRACKED, metrics_of, sets, spawn, succeed, weights_of

LONG = sets(
    train__max_product_steps=3000,
    train__variational_steps=500,
    train__max_product__temperature=1,
    checkpoints__every_steps=100,
)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, themed_file):
    out = tmp_path_factory.mktemp("unbroken")
    succeed("run", themed_file, "--out", out, *LONG, *UNTRACKED)
    return out


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_killed_run_ends_with_the_same_weights(tmp_path, themed_file, unbroken, stop, status):
    command = ["run", themed_file, "--out", tmp_path, *LONG, *UNTRACKED]
    with spawn(*command) as process:
        commands.wait_until(lambda: commands.has_checkpoint(tmp_path), process)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == status
    assert "Resuming from step" in succeed(*command).err
    assert 100 <= metrics_of(tmp_path)["resumed_from_step"] < 3500
    assert weights_of(tmp_path) == weights_of(unbroken)


@pytest.mark.slow
def test_a_disk_that_fills_at_any_write(tmp_path, monkeypatch, themed_file, themed_run):
    real_sync = storage.sync
    for allowed in itertools.count():
        out, writes = tmp_path / str(allowed), itertools.count()
        command = ["run", themed_file, "--out", out, "--topics", "4,2", *SHORT, *UNTRACKED]

        def sync(path, writes=writes, allowed=allowed):
            if path.is_file() and next(writes) >= allowed:
                raise OSError(errno.ENOSPC, "No space left on device")
            real_sync(path)

        with monkeypatch.context() as patch:
            patch.setattr(storage, "sync", sync)
            result = commands.call(*command)
        if result.status == 0:
            break
        assert result.status == 1
        assert "No space left" in result.err
        succeed(*command)
        assert weights_of(out) == weights_of(themed_run)
    assert allowed > 10


@pytest.mark.slow
def test_hash_seeds_and_threads_change_nothing(tmp_path, themed_file, themed_run):
    for number in ("1", "3"):
        variables = {"PYTHONHASHSEED": number, "OMP_NUM_THREADS": number}
        out = tmp_path / number
        command = ["run", themed_file, "--out", out, "--topics", "4,2", *SHORT, *UNTRACKED]
        with spawn(*command, variables=variables) as process:
            assert f"on {number} CPU thread" in commands.finish(process)
        assert weights_of(out) == weights_of(themed_run)
        assert (out / "model/model.json").read_text() == (
            themed_run / "model/model.json"
        ).read_text()
