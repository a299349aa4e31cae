"""What an analyst asks of a fitted estimator."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from noisyor import staging
from noisyor.errors import require
from noisyor.evaluation.report.page import REPORT
from noisyor.network.arrays import Floats, Ints
from noisyor.network.documents import Documents
from noisyor.paths import as_path
from noisyor.preprocessing.tokenizers import joined_tokens
from noisyor.topics import finding, prevalence, reporting
from noisyor.topics.controls import Control
from noisyor.topics.fitted import Fitted
from noisyor.topics.grouping import as_series, group_rows
from noisyor.topics.inputs import Texts, row_batches
from noisyor.topics.listing import percent, topic_frame
from noisyor.topics.novelty import Novelty
from noisyor.topics.tagged_input import Batch, tag_input

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_IN_A_CELL = 30
_PLOTTED_TOPICS = 12
_PLOTTED_SHARES = 6


class Questions(Fitted):
    def topic_table(self, n_words: int = 10) -> pd.DataFrame:
        """Describe every topic and theme in a table.

        Parameters
        ----------
        n_words : int
            How many words to give for each.

        Returns
        -------
        pandas.DataFrame
            Row `t` describes topic `t`, with its `id`, `name`, `layer`, `parent` and top `words`.
            Layer 1 is nearest the words. `weights` says how often the topic causes each of those
            words, and `kind` is "topic", "background" or "unused". `share` is the fraction of the
            input's documents that have the topic, and `main_share` is the fraction whose main
            topic it is. `coherence` and `stability` measure its quality.

        Examples
        --------
        >>> model.topic_table()["kind"].tolist()
        ['topic', 'topic', 'topic', 'topic']
        """
        return topic_frame(self._fitted(), n_words)

    def find_topics(self, query: str, count: int | None = None) -> Ints:
        """Find the topics that match a word, a text, or a name that you gave to a topic.

        Parameters
        ----------
        query : str
        count : int, optional
            The most topics to return.

        Returns
        -------
        ndarray of int
            These are topic ids, best first. A model with no sentence encoder finds none if it
            knows none of the query's words.

        Examples
        --------
        >>> "oboe" in model.top_words(6)[model.find_topics("Oboe")[0]]
        True
        """
        require(count is None or count >= 1, f"count must be at least 1, not {count!r}.")
        return finding.find_topics(self._fitted(), query, count)

    def top_documents(self, texts: Any, topic: int, count: int = 10) -> Ints:
        """Find the texts that are the best examples of a topic.

        Parameters
        ----------
        texts : iterable of str, or any other `X`
        topic : int
        count : int
            The most texts to return. A text with no trace of the topic is never returned.

        Returns
        -------
        ndarray of int
            These are positions in `texts`, with the best first.

        Examples
        --------
        >>> music = model.find_topics("oboe")[0]
        >>> model.top_documents(["a wolf", "flute, harp and cello", "a drum"], music).tolist()
        [1, 2]
        """
        return self._best(finding.topic_scorer(self._fitted(), topic, self._tagger()), texts, count)

    def similar(self, query: str, texts: Any, count: int = 10) -> Ints:
        """Find the texts that are most like a query.

        A model with a sentence encoder compares their meaning. Any other model compares their
        words and their topics.

        Parameters
        ----------
        query : str
        texts : iterable of str
        count : int
            The most texts to return. One with nothing in common with the query is never returned.

        Returns
        -------
        ndarray of int
            These are positions in `texts`, with the best first.

        Examples
        --------
        >>> model.similar("a violin", ["a wolf", "flute and harp"], count=1).tolist()
        [1]
        """
        return self._best(finding.similarity_scorer(self._fitted(), query), texts, count)

    def prevalence(
        self,
        texts: Any,
        by: Any = None,
        *,
        adjust: Any = None,
        between: Any = None,
        documents: Any = None,
        bins: int | None = None,
        confidence: float = 0.95,
    ) -> pd.DataFrame:
        """Count the share of the texts, or of each group of them, that have each topic.

        Parameters
        ----------
        texts : iterable of str, or any other `X`
        by : array-like, optional
            A label, a number or a date for each text, in the same order. A text whose value is
            missing is left out. Pass numbers that are only labels as a `pandas.Categorical`.
        adjust : DataFrame, dict of columns or one column, optional
            Columns to hold equal between the groups. The shares, mentions and intervals are then
            estimates from a regression.
        between : one label or two, optional
            Only these two groups are returned, and each is compared with the other. One label,
            such as "Ann", is compared with all the other rows, whose group is "not Ann".
        documents : array-like, optional
            If the texts are passages, this names the document of each. The intervals then count
            a document's passages as one piece of evidence.
        bins : int, optional
            Numbers and dates are put into at most about this many groups. The default is 25.
        confidence : float
            The confidence level of the intervals.

        Returns
        -------
        pandas.DataFrame
            There is a row for each `topic` and `group`. `share` is the fraction of the group's
            texts that have the topic, and `low` and `high` bound its interval. `mentions` is the
            fraction with at least two of the topic's top five words. With `by`, `others` is the
            share outside the group, `listed` says whether the difference passes every check, and
            `evidence` names the check that it fails. The topics that differ most come first. The
            manual's page "Asking questions of topics" describes all the columns.

        Examples
        --------
        >>> table = model.prevalence(texts, by=years)
        >>> rising = table.loc[table["trend"].idxmax(), "topic"]
        >>> bool(rising == model.find_topics("oboe")[0])
        True
        >>> model.prevalence(["harp, oboe, drum", "wolf, lynx, otter"])["share"].tolist()
        [0.5, 0.5, 0.0, 0.0]
        """
        require(0 < confidence < 1, f"confidence must lie between 0 and 1, not {confidence!r}.")
        require(
            by is not None or (adjust is None and between is None and bins is None),
            "adjust, between and bins are about groups; give by too.",
        )
        require(
            between is None or np.shape(between) in ((), (1,), (2,)),
            "between must be one group or two, such as ('happy', 'unhappy').",
        )
        model, progress = self._fitted(), self._progress()
        groups = None if by is None else group_rows(by, "by", bins)
        for warning in groups.warnings if groups else ():
            progress.warn(warning)
        sides = tuple[int, ...]()
        if groups and between is not None:
            sides = prevalence.find_sides(groups, "by", between if np.ndim(between) else [between])
        controls = [Control.of(values, name) for name, values in _columns_to_adjust(adjust).items()]
        codes = None if documents is None else document_codes(documents)
        given = [("to group them by", groups and groups.codes), ("of documents", codes)]
        given += [(f"of {control.name}", control.codes) for control in controls]

        batches = self._input(texts, None, None, not model.is_table)
        tagged = tag_input(self._tagger(), batches, not model.is_table, None, model.main_topics())
        n_rows = tagged.counts.n_documents
        for what, values in given:
            count = n_rows if values is None else len(values)
            require(
                count == n_rows,
                f"There are {n_rows:,} texts and {count:,} values {what}; give one for each.",
            )
        require(n_rows, "There are no texts to count.")
        witnesses = (tagged if codes is None else tagged._replace(documents=codes)).witnesses()
        found = prevalence.find(
            model,
            tagged,
            witnesses,
            groups or prevalence.one_group(n_rows),
            progress,
            sides=sides,
            controls=controls,
            confidence=confidence,
        )
        return prevalence.as_frame(found, model, by is not None)

    def novelty(self, texts: Any) -> Floats:
        """Say how unlike the training texts each text is, whatever its length.

        Parameters
        ----------
        texts : iterable of str, or any other `X`

        Returns
        -------
        ndarray of shape (rows,)
            A larger value means a stranger text. Compare it with the values of texts that the
            model has not learned from, such as those in `held_out_novelty_`.

        Examples
        --------
        >>> known, new = model.novelty(["flute and harp", "goalkeeper and referee"])
        >>> bool(new > known)
        True
        """
        fitted, tagger, scores = self._fitted(), self._tagger(), []
        novelty = Novelty.under(fitted)
        for given, rows in self._batches(texts):
            read = fitted.as_read(given).values if isinstance(given, Texts) else None
            array = None if read is None else pa.array(read, pa.string())
            scores.append(novelty.of(rows, array, tagger.tag(rows).probabilities))
        return np.concatenate(scores)

    @property
    def held_out_novelty_(self) -> Floats:
        """The `novelty` of up to 1,000 of the run's test documents, in ascending order."""
        if not (scores := self._fitted().origin.get("held_out_novelty")):
            raise AttributeError(
                "This model has no held-out documents; take the novelty of texts that are like its "
                "own, and that it has not learned from."
            )
        return np.array(scores)

    def report(
        self,
        texts: Any,
        path: str | os.PathLike[str],
        metadata: Any = None,
        *,
        documents: Any = None,
        title: str | None = None,
        examples: bool = True,
    ) -> None:
        """Write an HTML report on the topics of some texts.

        It replaces an earlier report at that path, but no other file.

        Parameters
        ----------
        texts : iterable of str, or any other `X`
            The report counts all of these texts, and quotes some of them.
        path : str or path
        metadata : DataFrame or dict of columns, optional
            A row for each text, in the same order. The report compares the topics by each column.
        documents : array-like, optional
            If the texts are passages, this names the document of each.
        title : str, optional
            What to call the texts. The default is the file's name.
        examples : bool
            Whether to quote texts. Without them, the report still has its charts.

        Examples
        --------
        >>> model.report(texts, "report.html", metadata={"year": years})
        """
        target = as_path(path)
        require(not target.is_dir(), f"{target} is a folder; name a file, such as report.html.")
        REPORT.check(target)
        batches = self._input(texts, _as_frame(metadata), documents, True)
        name = title or target.name.removesuffix(".html")
        content = reporting.report_on(
            self._fitted(), self._tagger(), batches, name, self._progress(), examples=examples
        )
        REPORT.check(target)
        staging.write_bytes(target, content)

    def plot_topics(self, topics: Any = None, n_words: int = 8) -> "Figure":
        """Draw a bar chart of the top words of each of some topics.

        Parameters
        ----------
        topics : int, str or list of them, optional
            Topic ids, or queries for `find_topics`. The default is the twelve commonest topics.
        n_words : int
            How many words to show for each.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> model.plot_topics().savefig("topics.png")
        """
        from noisyor.topics.plots import plot_words

        table = self.topic_table(n_words)
        if topics is None:
            return plot_words(_commonest(table)[:_PLOTTED_TOPICS])
        return plot_words(table.iloc[self._topic_ids(topics)])

    def plot_prevalence(
        self,
        texts: Any,
        by: Any,
        topics: Any = None,
        *,
        documents: Any = None,
        bins: int | None = None,
    ) -> "Figure":
        """Draw the shares of some topics in each group, with their intervals.

        Groups of numbers or dates are drawn as lines, and labels are drawn as bars.

        Parameters
        ----------
        texts, by, documents, bins
            These mean the same as in `prevalence`.
        topics : int, str or list of them, optional
            Topic ids, or queries for `find_topics`. The default is the six that differ most.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> model.plot_prevalence(texts, by=years, topics="oboe").savefig("music.png")
        """
        from noisyor.topics.plots import plot_shares

        chosen = None if topics is None else self._topic_ids(topics)
        table = self.prevalence(texts, by, documents=documents, bins=bins)
        if chosen is None:
            chosen = table["topic"][table["layer"] == 1].unique()[:_PLOTTED_SHARES].tolist()
        name = getattr(by, "name", None)
        return plot_shares(table, chosen, name if isinstance(name, str) else "")

    def _topics_as_html(self) -> str:
        table = _commonest(self.topic_table())
        shown = table[:_SHOWN_IN_A_CELL].assign(
            words=lambda rows: rows["words"].map(", ".join),
            share=lambda rows: rows["share"].map(percent),
        )
        with pd.option_context("display.max_colwidth", None):
            rows = shown[["id", "name", "share", "words"]].to_html(index=False, justify="left")
        return (
            f"<p><b>NoisyOR</b>: the {len(shown)} commonest of {len(table):,} topics. "
            f"<code>topic_table()</code> has all, and their themes.</p>{rows}"
        )

    def _topic_ids(self, topics: Any) -> list[int]:
        ids = []
        for topic in [topics] if np.ndim(topics) == 0 else topics:
            if isinstance(topic, str):
                found = self.find_topics(topic, 1)
                require(len(found), f"No topic has {topic!r}; try another word.")
                topic = found[0]
            ids.append(finding.check_topic(self._fitted(), topic))
        return ids

    def _batches(self, texts: Any) -> Iterator[tuple[Any, Documents]]:
        fitted = self._fitted()
        return ((rows, fitted.documents(rows)) for rows in row_batches(texts, self.unobserved))

    def _best(self, score: finding.Scorer, texts: Any, count: int) -> Ints:
        batches = ((score(rows, given), int) for given, rows in self._batches(texts) if len(rows))
        return np.array([found.row for found in finding.best_rows(batches, count)], np.int64)

    def _input(
        self, texts: Any, columns: pd.DataFrame | None, documents: Any, with_texts: bool
    ) -> Iterator[Batch]:
        words, first = self._fitted().encoder.words, 0
        codes = None if documents is None else document_codes(documents)
        lengths = [len(each) for each in (columns, codes) if each is not None]
        uneven = "metadata and documents must have one row for each text."
        for given, rows in self._batches(texts):
            places, first = first + np.arange(len(rows)), first + len(rows)
            require(all(first <= length for length in lengths), uneven)
            read = given if isinstance(given, Texts) or not with_texts else _as_texts(rows, words)
            quotes = pa.chunked_array(list(read.batches()) if with_texts else [], pa.string())
            own = pd.DataFrame() if columns is None else columns.iloc[places]
            yield Batch(rows, quotes, own, places if codes is None else codes[places])
        require(all(first == length for length in lengths), uneven)


def _commonest(table: pd.DataFrame) -> pd.DataFrame:
    shown = table[(table["kind"] == "topic") & (table["layer"] == 1)]
    return shown.sort_values("share", ascending=False, kind="stable", na_position="first")


def _as_texts(rows: Documents, words: Sequence[str]) -> Texts:
    spans = pairwise(rows.starts.tolist())
    lists = [joined_tokens(words[word] for word in rows.words[slice(*span)]) for span in spans]
    return Texts(lists, True)


def document_codes(documents: Any) -> Ints:
    codes = pd.factorize(as_series(documents, "documents"))[0]
    require((codes >= 0).all(), "documents has a missing value; give each text its document.")
    return np.asarray(codes)


def _columns_to_adjust(adjust: Any) -> dict[str, pd.Series]:
    if adjust is not None and not (isinstance(adjust, Mapping) or hasattr(adjust, "columns")):
        adjust = {getattr(adjust, "name", None) or "adjust": as_series(adjust, "adjust")}
    frame = _as_frame(adjust, "adjust")
    return {} if frame is None else dict(frame.items())


def _as_frame(metadata: Any, what: str = "metadata") -> pd.DataFrame | None:
    if metadata is None:
        return None
    require(
        isinstance(metadata, Mapping) or hasattr(metadata, "columns"),
        "metadata must be a DataFrame, or a dict of columns such as {'year': years}.",
    )
    names = getattr(metadata, "column_names", getattr(metadata, "columns", metadata))
    columns = {str(name): as_series(metadata[name], f"{what}[{name!r}]") for name in names}
    require(len(set(map(len, columns.values()))) <= 1, f"{what}'s columns differ in length.")
    return pd.DataFrame(columns) if columns else None
