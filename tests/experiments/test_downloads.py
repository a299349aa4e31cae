"""Fetching the publishers' files, from a server on loopback."""

import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from noisyor import InputError
from noisyor.experiments import deconvolution, ovpm, tiny20
from noisyor.experiments.downloads import Source, cache_folder, checksum, obtain
from noisyor.progress import SILENT

CONTENT = b"0 1 1 0\n" * 100


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.path == "/missing":
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write({"/cut": CONTENT[:9], "/other": CONTENT[::-1]}.get(self.path, CONTENT))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Publisher) as running:
        running.asked = []
        thread = threading.Thread(target=running.serve_forever, args=(0.01,))
        thread.start()
        yield running
        running.shutdown()
        thread.join()


def source_at(server, name="rows"):
    return Source("set/rows", f"http://127.0.0.1:{server.server_port}/{name}", checksum(CONTENT))


def test_a_file_is_fetched_once_and_again_if_its_copy_is_damaged(server, tmp_path):
    assert [obtain(source_at(server), tmp_path, SILENT) for _ in range(2)] == [CONTENT] * 2
    assert len(server.asked) == 1
    (cache_folder() / "set/rows").write_bytes(b"damaged")
    assert obtain(source_at(server), None, SILENT) == CONTENT
    assert len(server.asked) == 2


def test_the_users_own_file_comes_first(server, tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/rows").write_bytes(b"mine")
    assert obtain(source_at(server), tmp_path, SILENT) == b"mine"
    assert not server.asked


@pytest.mark.parametrize(
    ("name", "cause"), [("missing", "404"), ("cut", "checksum"), ("other", "checksum")]
)
def test_a_bad_download_names_the_remedy_and_is_not_kept(server, name, cause):
    with pytest.raises(InputError, match=f"{cause}.*DIR/set/rows.*--data"):
        obtain(source_at(server, name), None, SILENT)
    assert not cache_folder().exists()


def test_the_checksums_are_those_of_the_published_files():
    data = Path(os.environ.get("NOISYOR_DATA", ""))
    sets = {case.partition("_")[0] for case in ovpm.EXPERIMENT.cases}
    sources = [tiny20.SOURCE, deconvolution.SOURCE, *(s for n in sets for s in ovpm.sources(n))]
    if not all((data / source.path).is_file() for source in sources):
        pytest.skip("NOISYOR_DATA lacks the experiments' files")
    for source in sources:
        assert checksum((data / source.path).read_bytes()) == source.sha256, source.path
