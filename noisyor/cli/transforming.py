"""`noisyor transform`: from any input to a file of each row's topics, in bounded memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from noisyor.cli import writers
from noisyor.cli.model_input import check_apart, map_rows
from noisyor.cli.sheets import TopicColumns
from noisyor.evaluation.prediction import predict_unobserved
from noisyor.network.arrays import Ints
from noisyor.network.unobserved import check_leaves
from noisyor.paths import AnyPath
from noisyor.pool import Pool
from noisyor.preprocessing.reading.pieces import Piece
from noisyor.preprocessing.reading.rows import Rows
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.progress import Progress
from noisyor.topics.main_topic import NO_TOPIC, MainTopics
from noisyor.topics.novelty import Novelty, NoveltyComparison
from noisyor.topics.tagging import THRESHOLD, Tagger, likeliest_first

_PREDICTION_COLUMNS = ("unobserved", "predictions")
_FAINTEST = 0.001  # Below it, a main topic's probability is given as 0.


@dataclass
class TagTask:
    tagger: Tagger
    vocabulary: Vocabulary
    names: list[str]
    main_topics: MainTopics
    predict: bool = False
    novelty: Novelty | None = None

    def __call__(self, rows: Rows) -> tuple[pa.Table, Counter[str]]:
        texts = rows.texts
        documents, unknown = self.vocabulary.encode_counting(texts, 0, rows.vectors)
        network, words, gaps = self.tagger.network, self.vocabulary.words, documents.gaps
        check_leaves(network.structure, documents, words)
        tags = self.tagger.tag(documents, min(self.tagger.threshold, _FAINTEST))
        table = tags.above(self.tagger.threshold).as_table(self.names)
        if self.predict:
            chances = predict_unobserved(self.tagger.engine, network, documents)
            matrix = sparse.csr_array((chances, gaps.words, gaps.starts), (len(gaps), len(words)))
            _, named, predictions = likeliest_first(matrix, list(words))
            table = table.append_column("unobserved", named).append_column(
                "predictions", predictions
            )
        main = self.main_topics.choose(documents, tags.probabilities)
        for name, column in self._about(main, tags.probabilities).items():
            table = table.append_column(name, column)
        if self.novelty is not None:
            scores = self.novelty.of(documents, texts, tags.above(THRESHOLD).probabilities)
            table = table.append_column("novelty", pa.array(scores.round(4)))
        empty = int((network.exposure.lengths(documents) == 0).sum())
        return table, Counter(rows=len(texts), empty=empty, unknown=int(unknown.sum()))

    def _about(self, main: Ints, probabilities: sparse.csr_array) -> dict[str, pa.Array]:
        rows, is_missing = (
            np.arange(len(main)).repeat(np.diff(probabilities.indptr)),
            main == NO_TOPIC,
        )
        own = probabilities.data * (probabilities.indices == main[rows])
        topics = pa.array(main, pa.int64(), mask=is_missing)
        chances = np.bincount(rows, own, len(main)).round(6)
        return {
            "main_topic": topics,
            "main_name": pa.array(self.names, pa.string()).take(topics),
            "main_probability": pa.array(chances, pa.float64(), mask=is_missing),
        }


def transform_files(
    task: TagTask,
    piece: Piece,
    target: AnyPath,
    pool: Pool,
    progress: Progress,
    topic_columns: TopicColumns,
    usual_novelty: Sequence[float] = (),
) -> None:
    check_apart(target, piece)
    totals, is_split = Counter[str](), piece.settings.split is not None
    comparison = NoveltyComparison(usual_novelty)

    def results() -> Iterator[pa.Table]:
        with progress.task(f"Tagging {piece.settings.train} ({piece.describe()})") as advance:
            for rows, (table, counts) in map_rows(task, piece, pool):
                table = table.add_column(0, "row", pa.array(totals["rows"] + np.arange(len(table))))
                if is_split:
                    table = table.append_column("document", pa.array(rows.documents))
                totals.update(counts)
                if task.novelty is not None:
                    comparison.add(table["novelty"].to_numpy())
                yield _with_kept_columns(table, rows.columns)
                advance(len(table), f"{totals['rows']:,} rows")

    writers.write_tables(target, results(), topic_columns)
    summary = f"Wrote {totals['rows']:,} rows to {target}."
    if not piece.settings.table:
        summary += (
            f" {totals['empty']:,} hold no word of the model's, and {totals['unknown']:,} tokens "
            "are outside its vocabulary (stop words too)."
        )
    progress.note(summary)
    if task.novelty is not None:
        comparison.report(progress)


def _with_kept_columns(tags: pa.Table, kept: pa.Table) -> pa.Table:
    for field, column in zip(kept.schema, kept.columns, strict=True):
        name = field.name
        while name in _PREDICTION_COLUMNS or name in tags.column_names:
            name = f"input_{name}"
        tags = tags.append_column(field.with_name(name), column)
    return tags
