"""Which files are noisyor's to delete or replace. Every writer asks here.

A file is ours if a manifest of ours lists it (`Format`), or if its own first bytes say so (`Mark`).
Any other file is the user's: it stays, and a command that needs its name is refused. The one
exception is a single file that `--overwrite` names.
"""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from noisyor import paths, storage
from noisyor.errors import InputError, require
from noisyor.paths import AnyPath
from noisyor.storage import Manifest

# It stands in for the manifest while a folder is being written or deleted.
_UNFINISHED = ".noisyor-unfinished.json"
_HEAD_BYTES = 4096


def in_the_way(path: AnyPath) -> InputError:
    return InputError(
        f"{path} is in the way, and nothing shows that noisyor wrote it; move it, or write "
        "elsewhere."
    )


def head_of(path: AnyPath) -> bytes:
    with paths.open_file(path) as file:
        return bytes(file.read(_HEAD_BYTES))


@dataclass(frozen=True)
class Mark:
    """One kind of file that stands alone, and is known by a pattern near its start."""

    pattern: bytes

    def is_on(self, path: AnyPath) -> bool:
        return path.is_file() and re.search(self.pattern, head_of(path)) is not None

    def _may_go(self, path: AnyPath) -> bool:
        return self.is_on(path) or (path.is_file() and not head_of(path))

    def check(self, path: AnyPath) -> None:
        if paths.is_taken(path) and not self._may_go(path):
            raise in_the_way(path)

    def write(self, path: AnyPath, content: bytes) -> None:
        self.check(path)
        storage.write_atomically(path, content)

    def discard(self, path: AnyPath) -> None:
        if self._may_go(path):
            path.unlink(missing_ok=True)


_CLAIM = Mark(rb'^\{\s*"format": "unfinished"')


@dataclass(frozen=True)
class Format:
    """One kind of stored folder. It is written between `begin` and `finish`."""

    name: str
    version: int
    names: tuple[str, ...]  # Globs of every file that it may hold, at most one folder down.
    manifest: str = "manifest.json"
    listed: Callable[[Manifest], Iterable[str]] | None = None  # If it need not hold them all.
    former_name: str | None = None

    def is_complete(self, folder: AnyPath) -> bool:
        return (folder / self.manifest).is_file()

    def read(self, folder: AnyPath, *required: str) -> Manifest:
        path = folder / self.manifest
        require(path.is_file(), f"{folder} is not a {self.name} folder: it has no {self.manifest}.")
        found = storage.read_json(path)
        if not isinstance(found, dict) or found.get("format") != self.name:
            raise storage.damaged(path, f"it does not describe a {self.name}")
        version = found.get("format_version")
        if not isinstance(version, int) or version < 1:
            raise storage.damaged(path, "it has no format version")
        require(
            version <= self.version,
            f"{path} has format version {version}, and this release reads up to "
            f"{self.version}; upgrade noisyor.",
        )
        for key in required:
            if key not in found:
                raise storage.damaged(path, f"it lacks {key!r}")
        return found

    def begin(self, folder: AnyPath, spare: Collection[str] = ()) -> None:
        """Delete what the folder has of ours, and claim the format's names but the `spare` ones."""
        self.check(folder, spare)
        self._empty(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.claim(folder, [name for name in self.names if name not in spare])

    def finish(self, folder: AnyPath, fields: Manifest) -> None:
        """Write the manifest. Call it once everything else in the folder is on disk."""
        header = {"format": self.name, "format_version": self.version}
        storage.write_json(folder / self.manifest, header | fields)
        (folder / _UNFINISHED).unlink(missing_ok=True)

    def discard(self, folder: AnyPath) -> None:
        """Delete our files, and the folder too unless it holds others."""
        self._empty(folder)
        paths.remove_if_empty(folder)

    def check(self, folder: AnyPath, spare: Collection[str] = ()) -> None:
        """Refuse a folder in which a file of the user's has one of the format's names."""
        for place in (folder, *(folder / name for name in self._inner_folders)):
            if paths.blocks_a_folder(place):
                raise in_the_way(place)
        if strangers := [name for name in self.strangers(folder) if name not in spare]:
            raise in_the_way(folder / strangers[0])

    def strangers(self, folder: AnyPath) -> list[str]:
        """The names of ours that unlisted files have."""
        found = self._with_our_names(self._present(folder))
        return sorted(set(found) - set(self._own_among(found, folder)))

    def own_files(self, folder: AnyPath) -> list[str]:
        return self._own_among(self._with_our_names(self._present(folder)), folder)

    def claim(self, folder: AnyPath, names: Iterable[str]) -> None:
        """List files as ours in a folder that has no manifest, so that no crash orphans them."""
        fields = {"format": "unfinished", "format_version": 1, "files": list(names)}
        _CLAIM.write(folder / _UNFINISHED, storage.as_json(fields))

    @property
    def _inner_folders(self) -> set[str]:
        return {name.partition("/")[0] for name in self.names if "/" in name}

    def _present(self, folder: AnyPath) -> list[str]:
        present = [each.name for each in paths.children(folder)]
        for inner in self._inner_folders.intersection(present):
            present += [f"{inner}/{each.name}" for each in paths.children(folder / inner)]
        return present

    def _with_our_names(self, present: list[str]) -> list[str]:
        """In any case of letters, which some file systems do not tell apart."""
        wanted = (*self.names, self.manifest, _UNFINISHED)
        return [name for name in present if any(fnmatchcase(name.lower(), w) for w in wanted)]

    def _own_among(self, found: list[str], folder: AnyPath) -> list[str]:
        listed = self._listing(folder) if self.manifest in found else set()
        if _UNFINISHED in found and (claimed := _claimed(folder)):
            listed = (listed or claimed) | {_UNFINISHED}  # A crash may leave both.
        globs = [name for name in listed if "[" in name]
        return [
            name
            for name in found
            if (name in listed or any(fnmatchcase(name, glob) for glob in globs))
            and not paths.is_local_folder(folder / name)
        ]

    def _listing(self, folder: AnyPath) -> set[str]:
        """A manifest of ours that is too damaged to say lists all the format's names."""
        path, kinds = folder / self.manifest, (self.name, self.former_name or self.name)
        try:
            found = storage.read_json(path)
        except storage.DamageError:
            mark = Mark(rf'^\s*\{{\s*"format":\s*"({"|".join(kinds)})",\s*"format_v'.encode())
            return {self.manifest, *self.names} if mark.is_on(path) else set()
        if not (
            isinstance(found, dict) and found.get("format") in kinds and "format_version" in found
        ):
            return set()
        try:
            names = self.listed(found) if self.listed else self.names
            return {self.manifest, *map(str, names)}
        except (KeyError, TypeError):
            return {self.manifest, *self.names}

    def _empty(self, folder: AnyPath) -> None:
        """The manifest goes first, so that no partial deletion counts as whole."""
        present = self._present(folder)
        if own := self._own_among(self._with_our_names(present), folder):
            others = [name for name in own if name not in (self.manifest, _UNFINISHED)]
            if self.manifest in own:
                self.claim(folder, others)
                (folder / self.manifest).unlink()
            for name in (*others, _UNFINISHED):
                (folder / name).unlink()
        for name in present:
            if storage.is_temporary(name.rpartition("/")[2]) and (folder / name).is_file():
                (folder / name).unlink(missing_ok=True)
        for name in self._inner_folders.intersection(present):
            paths.remove_if_empty(folder / name)


def _claimed(folder: AnyPath) -> set[str]:
    path = folder / _UNFINISHED
    if not _CLAIM.is_on(path):
        return set()
    return {_UNFINISHED, *storage.checked(storage.read_json(path), _Claim, path).files}


@dataclass(frozen=True)
class _Claim:
    files: list[str]


def checksummed(manifest: Manifest) -> list[str]:
    """The files of arrays that a manifest has checksums of."""
    stems = [key.removesuffix("_sha256") for key in manifest if key.endswith("_sha256")]
    if not stems:
        raise KeyError("sha256")
    return [f"{stem}.safetensors" for stem in stems]
