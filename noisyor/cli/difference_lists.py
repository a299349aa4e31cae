"""What `noisyor compare` prints."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from noisyor.network.arrays import Bools
from noisyor.terminal import printable
from noisyor.topics.bin_names import is_time, name_range
from noisyor.topics.differences import Differences, Evidence
from noisyor.topics.group_words import WordsByTopic
from noisyor.topics.grouping import label_of
from noisyor.topics.listing import marked_names, percent
from noisyor.topics.model import TopicModel
from noisyor.topics.prevalence import Findings, Rest, spelt

_MOST_OWN_LISTS = 6  # So many groups get a list each. Of more, the topics are listed.
_LONGEST_LABEL = 32
_NONE = "  No topic, beyond what chance and length give, whose own words bear it out."
_OVERSTATED = "  A dash: the shares differ over twice as much as the mentions, so quote those."
_UNTESTED = "  Only a `listed` lead passes every check. --between GROUP tests one group alone."
_FIGURES = ("share", "others", "mentions", "others")
_REASONS = {
    Evidence.LENGTH: "that length may explain",
    Evidence.WORDS: "that the words do not show",
}

_Cells = list[tuple[str, str]]  # Each one's header, and its text.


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
            yield from (self._trend(found.trend, sign) for sign in (1, -1))
        if has_own_lists(found):
            yield from map(self._of_group, range(n_groups))
        else:
            if found.groups.positions is None:
                yield self._of_largest()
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
        if isinstance(groups.labels[first], Rest):
            return f"not {self._named(0)}"
        ends = label_of(groups.labels[first]), label_of(groups.labels[last])
        is_open = self.found.is_open[first] < 0, self.found.is_open[last] > 0
        return name_range(*ends, groups.step, *is_open)

    def _sized(self, first: int, last: int) -> str:
        size = self.found.n_rows[first : last + 1].sum()
        return f"{self._named(first, last)} ({size:,} document{'s' * int(size != 1)})"

    def _interval(self, group: int, topic: int) -> _Cells:
        low, high = (percent(each[group, topic]) for each in (self.found.lows, self.found.highs))
        return [("95% interval", f"{low} to {high}")]

    def _of_group(self, group: int) -> list[str]:
        own, is_pair = self.found.differences.of_group(group), len(self.found.n_rows) == 2
        against = f" than where it is {self._named(1 - group)}" if is_pair else ""
        title = f"Commoner where {self.by} is {self._sized(group, group)}{against}{self._note}"
        return [title, *self._list(own, interval=lambda topic: self._interval(group, topic))]

    def _trend(self, trend: Differences, sign: int) -> list[str]:
        groups, split = self.found.groups, self.found.n_lower
        own, other = self._sized(split, len(groups.labels) - 1), self._sized(0, split - 1)
        if is_time(self.by, list(map(label_of, groups.labels)), groups.step):
            title = f"{'Rising' if sign > 0 else 'Falling'} with {self.by}"
        else:
            title = f"Commoner where {self.by} is {'high' if sign > 0 else 'low'}"
        if sign < 0:  # The side where the topics are commoner comes first.
            own, other, trend = other, own, trend.reversed()
        return [f"{title}: {own} against {other}{self._note}", *self._list(trend)]

    def _where(self, group: int) -> _Cells:
        name, size = self._named(group), self.found.n_rows[group]
        return [(self.by[:_LONGEST_LABEL], name[:_LONGEST_LABEL]), ("documents", f"{size:,}")]

    def _of_largest(self) -> list[str]:
        """The surest differences are often of small groups, and a reader asks first of the large.

        A topic leads by the lesser of its gaps in share and in mentions, so its words bear it out.
        """
        each, topics, rows = self.found.differences, list[int](), list[_Cells]()
        for group in np.argsort(-self.found.n_rows, kind="stable")[: self.count].tolist():
            own = each.of_group(group)
            leads = np.minimum(own.shares - own.others, own.mentions - own.other_mentions)
            topic = int(np.where(self._among, leads, -np.inf).argmax())
            if self._among[topic] and leads[topic] > 0:
                figures = zip(_FIGURES, (percent(a[topic]) for a in own[:4]), strict=True)
                evidence = ("evidence", Evidence(own.evidence[topic]).name.lower())
                topics.append(topic)
                rows.append([*self._where(group), *figures, evidence])
        title = f"The largest groups by {self.by}, and where each leads the others most{self._note}"
        return [title, *self._table(topics, rows), _UNTESTED] if topics else []

    def _by_topic(self) -> list[str]:
        """Each topic once, in the group where it is most surely commoner."""
        each = self.found.differences
        ranks = np.minimum(each.evidence, Evidence.OVERSTATED) * (each.excess > 0)
        groups = np.where(ranks == ranks.max(axis=0), each.excess, -np.inf).argmax(axis=0)
        best = Differences._make(table[groups, np.arange(len(groups))] for table in each)
        lines = self._list(
            best,
            lambda topic: self._where(int(groups[topic])),
            lambda topic: self._interval(groups[topic], topic),
        )
        return [f"Differing most by {self.by}{self._note}", *lines]

    def _list(
        self,
        found: Differences,
        where: Callable[[int], _Cells] = lambda _: [],
        interval: Callable[[int], _Cells] = lambda _: [],
    ) -> list[str]:
        """The commoner topics, and what the list leaves out."""

        def figures(topic: int) -> _Cells:
            share, others, mentions, other_mentions = (percent(each[topic]) for each in found[:4])
            shares = [("share", share), *interval(topic), ("others", others)]
            if not found.is_listed[topic]:
                shares = [(header, "-") for header, _ in shares]
            return [*where(topic), *shares, ("mentions", mentions), ("others", other_mentions)]

        ranked = found.ranked(1, self._among)
        topics, more = ranked[: self.count].tolist(), len(ranked) - self.count
        lines = self._table(topics, list(map(figures, topics))) if topics else [_NONE]
        lines += [f"  And {more:,} more, which --count or --out shows."] * (more > 0)
        lines += [_OVERSTATED] * (not found.is_listed[topics].all())
        counts = np.bincount(
            found.evidence[self._among & (found.excess > 0)], minlength=len(Evidence)
        )
        parts = [f"{counts[reason]:,} {why}" for reason, why in _REASONS.items() if counts[reason]]
        return lines + [f"  Not listed: {'; '.join(parts)}."] * bool(parts)

    def _table(self, topics: list[int], rows: list[_Cells]) -> list[str]:
        cells = [[*(header for header, _ in rows[0]), "topic"]]
        cells += [[*(text for _, text in row), str(t)] for row, t in zip(rows, topics, strict=True)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.rjust, line, widths)) for line in cells]
        names = ["", *(self._names[topic] for topic in topics)]
        return [f" {line}  {name}".rstrip() for line, name in zip(lines, names, strict=True)]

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
