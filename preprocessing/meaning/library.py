"""sentence-transformers, which is imported only when an encoder is opened."""

import hashlib
import re
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from noisyor.errors import InputError, require

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_SAFE_RELEASE = 6  # Earlier ones import whatever code a folder names.


def check_installed() -> None:
    require(
        find_spec("sentence_transformers")
        and int(version("sentence-transformers").partition(".")[0]) >= _SAFE_RELEASE,
        "An encoder needs the embeddings extra; in noisyor's folder, run "
        "`pip install '.[embeddings]'`.",
    )


def lasting_name(name: str) -> str:
    """A folder's absolute path, or else a name on the hub."""
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        return str(folder.absolute())
    require(
        _HUB_NAME.fullmatch(name) and not folder.exists(),
        f"The encoder {name[:200]!r} is neither a folder nor a name on the Hugging Face hub; try "
        f"{ENGLISH}.",
    )
    return name


def open_model(name: str, revision: str = "") -> Any:
    """A lasting name's model. With no `revision`, the hub gives its newest."""
    check_installed()
    folder = Path(name)
    if not folder.is_absolute():
        return _open(name, revision or None, ())
    require(
        folder.is_dir(),
        f"The encoder's folder {name} is not here; put it back, or say where it is now with "
        "`noisyor.load(MODEL, embeddings=FOLDER)`, and save that model.",
    )
    facts = (path.stat() for path in _files(folder))
    return _open(name, None, tuple((each.st_size, each.st_mtime_ns) for each in facts))


def revision_of(name: str) -> str:
    """Of a model that has been opened: its commit on the hub, or a digest of its folder."""
    if Path(name).is_absolute():
        digest = hashlib.sha256()
        for path in _files(Path(name)):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()
    from huggingface_hub import try_to_load_from_cache

    names = (name,) if "/" in name else (f"sentence-transformers/{name}", name)
    found = (try_to_load_from_cache(n, f) for n in names for f in ("modules.json", "config.json"))
    return next((Path(path).parent.name for path in found if isinstance(path, str)), "")


def _files(folder: Path) -> list[Path]:
    """The library keeps a model's parts at most one folder down."""
    return sorted(
        path for glob in ("[!.]*", "[!.]*/*") for path in folder.glob(glob) if path.is_file()
    )


@lru_cache(maxsize=2)
def _open(name: str, revision: str | None, _state_of_files: object) -> Any:
    from huggingface_hub import try_to_load_from_cache
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    def opened(is_offline: bool) -> Any:
        return SentenceTransformer(
            name, revision=revision, local_files_only=is_offline, trust_remote_code=False
        )

    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        # A commit never changes, so a model that has been fetched asks nothing of the network.
        if revision and isinstance(
            try_to_load_from_cache(name, "config.json", None, revision), str
        ):
            with suppress(OSError):
                return opened(True)
        return opened(False)
    except Exception as error:  # The libraries have no common kind for a bad model.
        if "trust_remote_code" in str(error):
            raise InputError(
                f"The encoder {name} brings code of its own, which noisyor never runs; choose "
                f"another, such as {ENGLISH}."
            ) from error
        cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
        raise InputError(
            f"The encoder {name} cannot be loaded ({cause}); check its name and the network, or "
            "name a folder that holds it."
        ) from error
    finally:
        if had_bars:
            logging.enable_progress_bar()
