"""The kernels of the search's sums. `inference.statistics` says what each is."""

from typing import Any, NamedTuple

import numpy as np

from noisyor.inference.numba_engine.compiler import (
    FEW_LANES,
    LANES,
    atomic_add,
    entry_point,
    inlined,
    prefetch,
    standalone,
    trailing_zeros,
)
from noisyor.inference.numba_engine.links import edges_from
from noisyor.inference.numba_engine.numerics import log, log_odds, on_probability
from noisyor.inference.statistics import (
    LEAST_SURPRISE,
    MOST_SURPRISE_STEPS,
    SURPRISE_UNIT,
    UNIT,
    Credits,
    Weights,
)
from noisyor.network.arrays import Floats, Ints

_ROWS_PER_TASK = 128
_AHEAD = 12  # Words.
_FULL = 256  # Entries or links that are worked through together.


class Entries(NamedTuple):
    """Rows and their states. A row's entries are its words, and then its topics."""

    n_words: int
    ids: Ints
    word_starts: Ints
    words: Ints
    gap_starts: Ints
    gaps: Ints
    topic_starts: Ints
    topics: Ints
    exposures: Floats
    marks: Ints  # uint16 by entry, or empty: twice the surprise, and 1 if it is unexplained


class Causes(NamedTuple):
    """One thread's scratch: a few rows' entries, and their *links* from the topics that are on.

    Each step is a loop of its own over these, so that those with logarithms become vector code.
    """

    node: Ints  # (entries,), like the next five
    scale: Floats  # Of its leak.
    leak: Floats
    drive: Floats
    credit: Floats
    log_odds: Floats
    edge: Ints  # (links,), like the next three
    child: Ints
    weight: Floats
    without: Floats

    @classmethod
    def for_network(cls, net: Weights) -> "Causes":
        n_entries, n_links = len(net.leaks) + _FULL, len(net.parents) + _FULL
        arrays: list[Any] = [np.empty(n_entries, kind) for kind in (np.uint32, *[float] * 5)]
        arrays += [np.empty(n_links, kind) for kind in (np.uint32, np.uint32, float, float)]
        return cls._make(arrays)


@inlined
def fixed(value: float) -> int:
    return int(np.rint(value * (1 / UNIT)))


@inlined
def row_span(rows: Entries, row: int) -> tuple[int, int]:
    """The row's first entry, and the one after its last."""
    first = rows.word_starts[row] + rows.topic_starts[row]
    return first, rows.word_starts[row + 1] + rows.topic_starts[row + 1]


@inlined
def entry_node(rows: Entries, row: int, entry: Any) -> Any:
    word = entry - rows.topic_starts[row]
    if word < rows.word_starts[row + 1]:
        return np.uint32(rows.words[np.uint64(word)])
    return np.uint32(rows.n_words + rows.topics[np.uint64(entry - rows.word_starts[row + 1])])


@inlined
def is_unexplained(rows: Entries, entry: int) -> bool:
    return len(rows.marks) > 0 and rows.marks[np.uint64(entry)] & 1 == 1


@inlined
def _look_ahead(rows: Entries, at: Any, net: Weights) -> None:
    """A large network fits no cache, so each word would wait for its figures and its edges."""
    if at + np.uint64(2 * _AHEAD) < np.uint64(len(rows.words)):
        word = np.uint64(rows.words[at + np.uint64(2 * _AHEAD)])
        prefetch(net.edge_starts, word)
        prefetch(net.leaks, word)
        edge = np.uint64(net.edge_starts[np.uint32(rows.words[at + np.uint64(_AHEAD)])])
        prefetch(net.parents, edge)
        prefetch(net.parents, edge + np.uint64(FEW_LANES - 1))


@inlined
def _gather_causes(
    rows: Entries, row: int, net: Weights, sums: Credits, causes: Causes, first: Any, count: Any
) -> tuple[Any, Any]:
    """List the row's entries from `first` on, and its links from `count` on. Returns both ends."""
    exposure = rows.exposures[row]
    edge_scale = exposure if net.power == 1 else exposure**net.power
    sums.times_on[len(net.leaks)] += fixed(1.0)
    sums.exposure_on[len(net.leaks)] += fixed(exposure)
    stop = first
    for at in range(np.uint64(rows.word_starts[row]), np.uint64(rows.word_starts[row + 1])):
        causes.node[stop] = rows.words[at]
        _look_ahead(rows, at, net)
        stop += np.uint64(1)
    topics = stop
    for at in range(np.uint64(rows.topic_starts[row]), np.uint64(rows.topic_starts[row + 1])):
        node = causes.node[stop] = np.uint32(net.n_words + rows.topics[at])
        sums.exposure_on[node] += fixed(edge_scale)
        stop += np.uint64(1)
    for entry in range(first, stop):
        node = causes.node[entry]
        scale, of_edges = (exposure, edge_scale) if entry < topics else (1.0, 1.0)
        causes.scale[entry], causes.leak[entry] = scale, scale * net.leaks[node]
        causes.drive[entry] = causes.leak[entry]
        prefetch(sums.times_on, np.uint64(node))
        prefetch(sums.by_leak, np.uint64(node))
        edge, end = np.int64(net.edge_starts[node]), np.int64(net.edge_starts[np.uint32(node + 1)])
        while edge < end:
            bits = edges_from(net.parents, edge, end, causes.node, topics, stop)
            while bits:
                causes.edge[count], causes.child[count] = edge + trailing_zeros(bits), entry
                causes.weight[count] = of_edges
                prefetch(net.weights, np.uint64(causes.edge[count]))
                prefetch(sums.by_edge, np.uint64(causes.edge[count]))
                bits, count = bits & (bits - 1), count + np.uint64(1)
            edge += LANES
    for at in range(rows.gap_starts[row], rows.gap_starts[row + 1]):
        word = rows.gaps[at]
        sums.missed_by_leak[word] += fixed(exposure)
        edge, end = np.int64(net.edge_starts[word]), np.int64(net.edge_starts[word + 1])
        while edge < end:
            bits = edges_from(net.parents, edge, end, causes.node, topics, stop)
            while bits:
                sums.missed_by_edge[edge + trailing_zeros(bits)] += fixed(edge_scale)
                bits &= bits - 1
            edge += LANES
    return stop, count


@inlined
def _share_events(
    net: Weights, sums: Credits, causes: Causes, n_entries: Any, n_links: Any
) -> None:
    """Each entry is a Poisson count of at least one, which its causes share by their drives."""
    for link in range(np.uint64(n_links)):
        causes.weight[link] *= net.weights[causes.edge[link]]
        causes.drive[causes.child[link]] += causes.weight[link]
    for entry in range(np.uint64(n_entries)):
        causes.credit[entry] = 1 / on_probability(causes.drive[entry])
    for entry in range(np.uint64(n_entries)):
        sums.times_on[causes.node[entry]] += fixed(1.0)
        sums.by_leak[causes.node[entry]] += fixed(causes.credit[entry] * causes.leak[entry])
    for link in range(np.uint64(n_links)):
        credit = causes.credit[causes.child[link]]
        sums.by_edge[causes.edge[link]] += fixed(credit * causes.weight[link])


@inlined
def _score_causes(sums: Credits, causes: Causes, n_entries: Any, n_links: Any) -> None:
    for entry in range(np.uint64(n_entries)):
        causes.log_odds[entry] = causes.drive[entry] - log(causes.credit[entry])
    for entry in range(np.uint64(n_entries)):
        sums.log_odds[causes.node[entry]] += fixed(causes.log_odds[entry])
    for link in range(np.uint64(n_links)):
        child = causes.child[link]
        causes.without[link] = max(causes.drive[child] - causes.weight[link], causes.leak[child])
    for link in range(np.uint64(n_links)):
        causes.without[link] = log_odds(causes.without[link])
    for link in range(np.uint64(n_links)):
        loss = causes.log_odds[causes.child[link]] - causes.without[link]
        sums.worth[causes.edge[link]] += fixed(loss)


@inlined
def _mark_entries(causes: Causes, marks: Ints) -> None:
    for entry in range(np.uint64(len(marks))):
        surprise = log(causes.credit[entry] * causes.scale[entry])
        steps: Any = np.int32((surprise - LEAST_SURPRISE) * (1 / SURPRISE_UNIT) + 0.5)
        is_leaked = 2 * causes.leak[entry] > causes.drive[entry]
        marks[entry] = 2 * min(max(steps, 0), MOST_SURPRISE_STEPS) + is_leaked


@inlined
def _credit_rows(
    rows: Entries, row: int, stop: int, net: Weights, sums: Credits, causes: Causes
) -> int:
    """As many from `row` on as fill the scratch. Returns the next."""
    first, n_entries, n_links = row_span(rows, row)[0], np.uint64(0), np.uint64(0)
    while row < stop and max(n_entries, n_links) < _FULL:
        n_entries, n_links = _gather_causes(rows, row, net, sums, causes, n_entries, n_links)
        row += 1
    _share_events(net, sums, causes, n_entries, n_links)
    if len(sums.log_odds):
        _score_causes(sums, causes, n_entries, n_links)
        _mark_entries(causes, rows.marks[first : first + np.int64(n_entries)])
    return row


@inlined
def _vote(rule: tuple[Ints, Ints, Ints], event: int, tally: Ints, voted: Ints, count: int) -> int:
    """Add an event's votes, and list each topic that gets one. Returns the list's new length."""
    starts, topics, votes = rule
    for at in range(starts[event], starts[event + 1]):
        voted[count] = topics[at]
        tally[topics[at]] += votes[at]
        count += 1
    return count


@entry_point
def credit(rows: Entries, net: Weights, sums: Credits, counter: Ints, causes: Causes) -> None:
    """Take rows from the shared counter until none is left."""
    row = atomic_add(counter, 0, _ROWS_PER_TASK)
    while row < len(rows.ids):
        stop = min(row + _ROWS_PER_TASK, len(rows.ids))
        while row < stop:
            row = _credit_rows(rows, row, stop, net, sums, causes)
        row = atomic_add(counter, 0, _ROWS_PER_TASK)


@standalone
def derive(rows: Entries, rule: tuple[Ints, Ints, Ints], thresholds: Ints) -> tuple[Ints, Ints]:
    """Each row's number of topics, and the topics."""
    n_nodes, tally = (len(rule[0]) - 1) // 2, np.zeros(len(thresholds), np.int64)
    voted, counts = np.empty(len(rule[1]), np.int32), np.zeros(len(rows.ids), np.int64)
    found, size = np.empty(len(thresholds), np.int32), 0
    for row in range(len(rows.ids)):
        n_voted = 0
        for entry in range(*row_span(rows, row)):
            node = entry_node(rows, row, entry)
            n_voted = _vote(rule, node, tally, voted, n_voted)
            if is_unexplained(rows, entry):
                n_voted = _vote(rule, n_nodes + node, tally, voted, n_voted)
        if size + len(thresholds) > len(found):
            found = np.concatenate((found, found))
        before = size
        for topic in voted[:n_voted]:
            if tally[topic] >= thresholds[topic]:
                found[size] = topic
                size += 1
            tally[topic] = 0
        counts[row] = size - before
    return counts, found[:size]
