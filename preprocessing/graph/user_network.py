"""A network that the user wrote down, as a list of edges between names."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from noisyor.errors import InputError, require
from noisyor.network.arrays import Floats
from noisyor.network.network import MAX_THETA, MIN_LEAK, Network
from noisyor.network.structure import Structure
from noisyor.preprocessing import cells
from noisyor.preprocessing.reading import records
from noisyor.preprocessing.reading.columns import listed, normalised
from noisyor.preprocessing.reading.files import SourceFile, find_files
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.reading.streams import open_bytes

FIELDS = ("parent", "child", "weight", "probability", "frozen")
_NOTES = ("note", "notes", "comment", "comments", "remark", "remarks", "description")
MOST_LINKS = 5_000_000
USUAL_LEAK = 0.01
_START_WEIGHT = 0.7
_START_CAUSES = 2.0  # How many are on in a row, before training.
_CERTAIN = 30.0  # The weight of a probability of 1.


class Link(NamedTuple):
    parent: str  # Empty for the child's leak.
    child: str
    theta: float  # NaN if it is not given.
    frozen: bool


class Named(NamedTuple):
    network: Network
    columns: tuple[str, ...]
    topics: tuple[str, ...]


@dataclass(frozen=True)
class UserNetwork:
    links: tuple[Link, ...]

    @classmethod
    def read(cls, source: str, encoding: str = "utf-8") -> "UserNetwork":
        files, settings = (
            find_files(source, None),
            DataSettings(text_column="child", encoding=encoding),
        )
        columns = [
            [name for name in records.sample(file, settings) if name.strip()] for file in files
        ]
        room = MOST_LINKS
        for file, names in zip(files, columns, strict=True):
            _check_fields(names, file.path)
            room -= _count_rows(file, settings, names[0], room)
            require(room >= 0, f"{source} is past the limit of {MOST_LINKS:,} edges.")
        read = map(_rows, files, repeat(settings), columns)
        return cls._checked(chain.from_iterable(read), source)

    @classmethod
    def from_rows(cls, rows: Iterable[Mapping[str, object] | Sequence[object]]) -> "UserNetwork":
        """Each is a mapping, or (parent, child), perhaps followed by a weight and `frozen`."""
        found: list[tuple[str, Mapping[str, object]]] = []
        for number, row in enumerate(rows):
            place = f"Row {number} of the network"
            if not isinstance(row, Mapping):
                require(
                    isinstance(row, list | tuple) and 2 <= len(row) <= 4,
                    f"{place} must be (parent, child), perhaps with a weight and `frozen`.",
                )
                row = dict(zip(("parent", "child", "weight", "frozen"), row, strict=False))
            _check_fields(list(map(str, row)), place)
            found.append((place, {normalised(str(key)): value for key, value in row.items()}))
        return cls._checked(found, "The network")

    @classmethod
    def _checked(
        cls, rows: Iterable[tuple[str, Mapping[str, object]]], source: str
    ) -> "UserNetwork":
        links: dict[tuple[str, str], Link] = {}
        for place, row in rows:
            if any(map(_text, row.values())):
                link = _link(place, row)
                what = f"edge from {link.parent!r} to" if link.parent else "leak of"
                require(
                    link[:2] not in links, f"{place} repeats the {what} {link.child!r}; keep one."
                )
                links[link[:2]] = link
        require(any(parent for parent, _ in links), f"{source} holds no edges; add some.")
        given, spellings = cls(tuple(links.values())), dict[str, str]()
        for name in given.names:  # A slip in a hidden node's name would make another node.
            first = spellings.setdefault(normalised(name), name)
            require(first == name, f"{source} has both {first!r} and {name!r}; spell them alike.")
        return given

    @property
    def has_all_weights(self) -> bool:
        return not any(math.isnan(link.theta) for link in self.links if link.parent)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for link in self.links for name in link[:2] if name))

    @property
    def leaves(self) -> list[str]:
        parents = {link.parent for link in self.links}
        return [name for name in self.names if name not in parents]

    @property
    def without_leak(self) -> list[str]:
        given = {link.child for link in self.links if not link.parent and link.theta > 0}
        return [name for name in self.names if name not in given]

    def build(self, columns: Sequence[str], frequencies: Floats | None = None) -> Named:
        """Every name that is no column is hidden. What is not given starts from `frequencies`."""
        known = set(columns)
        unknown = [name for name in self.leaves if name not in known]
        require(
            not unknown,
            f"The network names {listed(unknown)}, which is neither a column of the table nor the "
            "parent of anything; mend the name.",
        )
        heights = self._heights()
        topics = sorted((name for name in self.names if name not in known), key=heights.__getitem__)
        require(topics, "Every node of the network is a column; it needs a hidden cause.")
        layers = np.unique([heights[name] for name in topics], return_counts=True)[1].tolist()
        node = {name: index for index, name in enumerate([*columns, *topics])}
        edges = [link for link in self.links if link.parent]
        parents, children = np.array([(node[e.parent], node[e.child]) for e in edges]).T
        leaks, frozen_leaks = np.full(len(node), USUAL_LEAK), np.zeros(len(node), bool)
        if frequencies is not None:
            leaks[: len(columns)] = -np.log1p(-frequencies) / 2
            leaks[len(columns) :] = min(0.1, _START_CAUSES / len(topics))
        for link in self.links:
            if not link.parent and not math.isnan(link.theta):
                leaks[node[link.child]], frozen_leaks[node[link.child]] = link.theta, link.frozen
        weights = np.nan_to_num([edge.theta for edge in edges], nan=_START_WEIGHT)
        frozen = np.r_[[edge.frozen for edge in edges], frozen_leaks]
        structure = Structure.build(len(columns), layers, parents, children, frozen=frozen)
        return Named(Network(structure, np.r_[weights, leaks]), tuple(columns), tuple(topics))

    def _heights(self) -> dict[str, int]:
        below: dict[str, list[str]] = {name: [] for name in self.names}
        for link in self.links:
            if link.parent:
                below[link.parent].append(link.child)
        heights: dict[str, int] = {}
        try:
            for name in TopologicalSorter(below).static_order():
                heights[name] = 1 + max(map(heights.__getitem__, below[name]), default=-1)
        except CycleError as error:
            cycle = " -> ".join(map(repr, error.args[1][::-1][:20]))
            raise InputError(
                f"The network has a cycle, {cycle}; remove one of its edges."
            ) from error
        return heights


def _count_rows(file: SourceFile, settings: DataSettings, name: str, most: int) -> int:
    """It stops soon after `most`. Parsing so many rows, only to refuse them, takes a minute."""
    count = 0
    if file.format in ("csv", "tsv") or ".jsonl" in file.path or ".ndjson" in file.path:
        with open_bytes(file) as stream:
            while count <= most + 1 and (block := stream.read(2**20)):
                count += max(block.count(b"\n"), block.count(b"\r"))
        return max(count - (file.format != "jsonl"), 0)
    for table in records.read_columns(file, settings, [name]):
        if (count := count + len(table)) > most:
            break
    return count


def _rows(
    file: SourceFile, settings: DataSettings, names: list[str]
) -> Iterator[tuple[str, Mapping[str, object]]]:
    keys, tables = list(map(normalised, names)), records.read_columns(file, settings, names)
    columns = ([records.values_of(table, at) for at in range(len(keys))] for table in tables)
    for number, values in enumerate((r for each in columns for r in zip(*each, strict=True)), 1):
        yield f"{file.path}, row {number},", dict(zip(keys, values, strict=True))


def _check_fields(names: Sequence[str], place: str) -> None:
    found = [normalised(name) for name in names if name.strip()]
    require(
        {"parent", "child"} <= set(found),
        f"{place} needs the columns parent and child, and has {listed(names) or 'none'}.",
    )
    # A column that is passed over in silence could be a misspelt `weight`.
    others = [name for name in found if name not in FIELDS + _NOTES]
    require(
        not others, f"{place} has the column {listed(others)}; use {', '.join(FIELDS)} or note."
    )


def _text(value: object) -> str:
    is_missing = value is None or type(value).__name__ == "NAType" or value != value
    return "" if is_missing else str(value).strip()


def _link(place: str, row: Mapping[str, object]) -> Link:
    parent, child, weight, probability, frozen = (_text(row.get(name)) for name in FIELDS)
    weight, probability = (
        "" if cells.state_of(text) == cells.EMPTY else text for text in (weight, probability)
    )
    require(parent != "NA", f"{place} has the parent NA; for a leak, leave that cell empty.")
    require(child, f"{place} has no child; name one.")
    require(not (weight and probability), f"{place} has a weight and a probability; keep one.")
    theta = _number(weight, MAX_THETA, place, "weight")
    if probability:
        theta = -math.log1p(
            -min(_number(probability, 1, place, "probability"), -math.expm1(-_CERTAIN))
        )
    state = cells.state_of(frozen)
    require(
        state != cells.UNREADABLE, f"{place} has {frozen[:40]!r} under frozen; write yes or no."
    )
    require(
        state != cells.PRESENT or not math.isnan(theta), f"{place} is frozen, and needs a weight."
    )
    parent, child = sys.intern(parent), sys.intern(child)  # A name comes many times.
    return Link(parent, child, theta if parent else max(theta, MIN_LEAK), state == cells.PRESENT)


def _number(text: str, most: float, place: str, name: str) -> float:
    if not text:
        return math.nan
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = -1
    require(0 <= value <= most, f"{place} has the {name} {text[:40]!r}; write 0 to {most:g}.")
    return value
