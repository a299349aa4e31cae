"""What `noisyor compare` prints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from noisyor.network.arrays import Bools, Ints
from noisyor.terminal import printable
from noisyor.topics.bin_names import name_range
from noisyor.topics.differences import Differences, Evidence
from noisyor.topics.group_words import WordsByTopic
from noisyor.topics.grouping import label_of
from noisyor.topics.listing import marked_names, percent
from noisyor.topics.model import TopicModel
from noisyor.topics.prevalence import Findings, spelt

_MOST_OWN_LISTS = 6  # So many groups get a list each. Of more, the topics are listed.
_LONGEST_LABEL = 32
_NONE = "  No topic, beyond what chance and length give, whose own words bear it out."
_FIGURES = ("share", "95% interval", "others", "mentions", "others")


def has_own_lists(found: Findings) -> bool:
    n_groups = len(found.groups.labels)
    return n_groups == 2 or (n_groups <= _MOST_OWN_LISTS and not found.groups.step)


@dataclass(frozen=True)
class Lists:
    found: Findings
    model: TopicModel
    by: str
    adjusted_for: Sequence[str]
    count: int

    def __str__(self) -> str:
        return "\n\n".join("\n".join(map(printable, lines)) for lines in self._all() if lines)

    def _all(self) -> Iterator[list[str]]:
        found, n_groups = self.found, len(self.found.groups.labels)
        if n_groups == 1:
            yield [f"Every document has the same {self.by}, so there is nothing to compare."]
            return
        if found.trend is not None and n_groups > 2:
            yield self._trend(found.trend, "Rising", 1)
            yield self._trend(found.trend, "Falling", -1)
        if has_own_lists(found):
            yield from map(self._of_group, range(n_groups))
        else:
            yield self._by_topic()
        if found.moving is not None and n_groups > 2:
            for verb, words in zip(("rise", "fall"), found.moving, strict=True):
                yield self._words(f"Words that {verb} with {self.by}", words)
        elif found.words is not None and has_own_lists(found):
            for group, words in enumerate(found.words):
                title = f"Words that are preferred where {self.by} is {self._named(group)}"
                yield self._words(title, words)
        elif found.words is not None:
            yield self._words_of_many(found.words)

    @cached_property
    def _among(self) -> Bools:
        """Background too: "bad, waste" may be the very answer."""
        among = np.asarray(np.array(self.model.kinds) != "unused")
        among[self.model.network_.structure.layers[0] :] = False
        return among

    @cached_property
    def _names(self) -> list[str]:
        return marked_names(self.model)

    @property
    def _note(self) -> str:
        return f", adjusted for {' and '.join(self.adjusted_for)}" * bool(self.adjusted_for)

    def _named(self, first: int, last: int | None = None) -> str:
        groups, last = self.found.groups, first if last is None else last
        ends = label_of(groups.labels[first]), label_of(groups.labels[last])
        is_open = self.found.is_open[first] < 0, self.found.is_open[last] > 0
        return name_range(*ends, groups.step, *is_open)

    def _sized(self, first: int, last: int) -> str:
        size = self.found.n_rows[first : last + 1].sum()
        return f"{self._named(first, last)} ({size:,} document{'s' * int(size != 1)})"

    def _figures(self, group: int, topic: int) -> list[str]:
        found = self.found
        share, *rest = (percent(each[group, topic]) for each in found.differences[:4])
        low, high = (percent(each[group, topic]) for each in (found.lows, found.highs))
        return [share, f"{low} to {high}", *rest]

    def _table(self, header: Sequence[str], topics: Ints, rows: list[list[str]]) -> list[str]:
        if not len(topics):
            return [_NONE]
        cells = [[*header, "topic"], *([*r, str(t)] for r, t in zip(rows, topics, strict=True))]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.rjust, line, widths)) for line in cells]
        names = ["", *(self._names[topic] for topic in topics)]
        return [f" {line}  {name}".rstrip() for line, name in zip(lines, names, strict=True)]

    def _of_group(self, group: int) -> list[str]:
        own, is_pair = self.found.differences.of_group(group), len(self.found.n_rows) == 2
        against = f" than where it is {self._named(1 - group)}" if is_pair else ""
        title = f"Commoner where {self.by} is {self._sized(group, group)}{against}{self._note}"
        topics = own.ranked(1, self._among)[: self.count]
        rows = [self._figures(group, topic) for topic in topics]
        return [title, *self._table(_FIGURES, topics, rows), *self._rest(own, 1)]

    def _trend(self, trend: Differences, verb: str, sign: int) -> list[str]:
        split, last = self.found.n_lower, len(self.found.n_rows) - 1
        sides = f"from {self._sized(0, split - 1)} to {self._sized(split, last)}"
        topics = trend.ranked(sign, self._among)[: self.count]
        pairs = (trend.others, trend.shares), (trend.other_mentions, trend.mentions)
        rows = [[f"{percent(a[t])} to {percent(b[t])}" for a, b in pairs] for t in topics]
        lines = self._table(("share", "mentions"), topics, rows)
        return [f"{verb} with {self.by}, {sides}{self._note}", *lines, *self._rest(trend, sign)]

    def _by_topic(self) -> list[str]:
        """Each topic once, in the group where it is most surely commoner."""
        each = self.found.differences
        ranks = each.evidence * (each.excess > 0)
        groups = np.where(ranks == ranks.max(axis=0), each.excess, -np.inf).argmax(axis=0)
        best = Differences._make(table[groups, np.arange(len(groups))] for table in each)
        topics = best.ranked(1, self._among)[: self.count]
        rows = [
            [
                self._named(group)[:_LONGEST_LABEL],
                f"{self.found.n_rows[group]:,}",
                *self._figures(group, topic),
            ]
            for group, topic in zip(groups[topics].tolist(), topics, strict=True)
        ]
        lines = self._table((self.by[:_LONGEST_LABEL], "documents", *_FIGURES), topics, rows)
        return [f"Differing most by {self.by}{self._note}", *lines, *self._rest(best, 1)]

    def _rest(self, found: Differences, sign: int) -> list[str]:
        """What a list leaves out, and why."""
        more = len(found.ranked(sign, self._among)) - self.count
        lines = [f"  And {more:,} more, which --count or --out shows."] * (more > 0)
        by_length, by_words, overstated = (
            found.ranked(sign, self._among, reason)
            for reason in (Evidence.LENGTH, Evidence.WORDS, Evidence.OVERSTATED)
        )
        reasons = {
            "that length may explain": by_length,
            "that the words do not show": by_words,
            "whose tags differ over twice as much as the words": overstated,
        }
        if parts := [f"{len(topics):,} {why}" for why, topics in reasons.items() if len(topics)]:
            lines.append(f"  Not listed: {'; '.join(parts)}.")
        for topic in overstated[:1]:
            low, high = sorted([found.mentions[topic], found.other_mentions[topic]])
            lines.append(
                f'  The surest of those last is "{self._names[topic]}", with mentions of '
                f"{percent(high)} against {percent(low)}."
            )
        return lines

    def _words(self, title: str, words: WordsByTopic) -> list[str]:
        topics = [topic for topic in words if self._among[topic]][: self.count]
        lines = [f"{t:6}  {self._names[t]}: {spelt(self.model, words[t])}" for t in topics]
        return [f"{title}, within a topic", *lines] if lines else []

    def _words_of_many(self, by_group: Sequence[WordsByTopic]) -> list[str]:
        """The surest topic of each of the largest groups."""
        lines = [
            f"{topic:6}  {self._names[topic]}, in {self._named(group)[:_LONGEST_LABEL]}: "
            f"{spelt(self.model, by_group[group][topic])}"
            for group in np.argsort(-self.found.n_rows, kind="stable").tolist()
            for topic in [topic for topic in by_group[group] if self._among[topic]][:1]
        ]
        title = "Words that a group prefers, within a topic"
        return [title, *lines[: self.count]] if lines else []
