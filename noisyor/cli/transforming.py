"""`noisyor transform`: from any input to a file of each row's topics, in bounded memory."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from noisyor.cli import writers
from noisyor.errors import require
from noisyor.evaluation.prediction import predict_unobserved
from noisyor.network.unobserved import check_leaves
from noisyor.paths import AnyPath
from noisyor.pool import Pool
from noisyor.preprocessing.reading import records, tables
from noisyor.preprocessing.reading.columns import find_columns, listed, normalised
from noisyor.preprocessing.reading.files import SourceFile, find_files
from noisyor.preprocessing.reading.pieces import Piece, read_piece, sample_of, with_columns
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.progress import Progress
from noisyor.topics.main_topic import NO_TOPIC, MainTopics
from noisyor.topics.model import TopicModel
from noisyor.topics.tagging import THRESHOLD, Tagger, likeliest_first

_ROWS_PER_TASK = 8192
_OWN_COLUMNS = ("row", "topics", "names", "probabilities", "elbo", "unobserved", "predictions")
_MAIN_TOPIC = "main_topic"
FILE_COLUMN = "file"  # What --keep can name where each file is a document.


@dataclass
class TagTask:
    tagger: Tagger
    vocabulary: Vocabulary
    names: list[str]
    main_topics: MainTopics
    predict: bool = False

    def __call__(self, texts: pa.Array) -> tuple[pa.Table, Counter[str]]:
        documents, unknown = self.vocabulary.encode_counting(texts)
        network, words, gaps = self.tagger.network, self.vocabulary.words, documents.gaps
        check_leaves(network.structure, documents, words)
        tags = self.tagger.tag(documents, min(self.tagger.threshold, THRESHOLD))
        table = tags.above(self.tagger.threshold).as_table(self.names)
        if self.predict:
            chances = predict_unobserved(self.tagger.engine, network, documents)
            matrix = sparse.csr_array((chances, gaps.words, gaps.starts), (len(gaps), len(words)))
            _, named, predictions = likeliest_first(matrix, list(words))
            table = table.append_column("unobserved", named).append_column(
                "predictions", predictions
            )
        main = self.main_topics.choose(documents, tags.probabilities)
        table = table.append_column(_MAIN_TOPIC, pa.array(main, pa.int64(), mask=main == NO_TOPIC))
        empty = int((documents.lengths == 0).sum())
        return table, Counter(rows=len(texts), empty=empty, unknown=int(unknown.sum()))


def plan_input(model: TopicModel, data: DataSettings, progress: Progress) -> Piece:
    """The input's files, with the columns that the model was trained on unless others are named."""
    files = find_files(data.train, data.format)
    require(model.is_table or not data.unobserved, "--unobserved needs a model of a table.")
    if model.is_table:
        require(
            not data.text_column,
            "This model reads a table by its columns' names; leave out --text-column.",
        )
        data = replace(data, table=True, text_column=model.encoder.words)
        found, known = records.sample(files[0], data), set(map(normalised, model.encoder.words))
        if others := [name for name in found if normalised(name) not in known]:
            progress.note(f"The model does not use {listed(others)}.")
        if lacking := tables.lacking_columns(files[0], data):
            require(
                data.unobserved,
                f"{files[0].path} lacks the column {listed(lacking)}; add it, or add --unobserved "
                "if it was not recorded.",
            )
            progress.warn(f"{files[0].path} lacks {listed(lacking)}, which counts as not recorded.")
    elif not data.text_column and model.text_columns:
        remembered = replace(data, text_column=model.text_columns)
        here = set(map(normalised, sample_of(files[0], remembered)))
        if here.issuperset(map(normalised, model.text_columns)):
            data = remembered
        elif here:
            progress.warn(
                f"The model was trained on {listed(model.text_columns)}, which is not all here."
            )
    return Piece(tuple(files), with_columns(files, data))


def transform_files(
    task: TagTask,
    piece: Piece,
    keep: Sequence[str],
    target: AnyPath,
    pool: Pool,
    progress: Progress,
) -> None:
    require(
        not isinstance(target, Path)
        or not target.exists()
        or not any(Path(file.path).exists() and target.samefile(file.path) for file in piece.files),
        f"{target} is part of the input; choose another --out.",
    )
    kept, totals = _Kept(piece, keep), Counter[str]()

    def batches() -> Iterator[pa.Array]:
        yield pa.array([], pa.string())  # So that an empty input still gets its columns.
        for texts in read_piece(piece):
            for first in range(0, len(texts), _ROWS_PER_TASK):
                # A slice would be sent with the whole of its array.
                yield pa.concat_arrays([texts[first : first + _ROWS_PER_TASK]])

    def results() -> Iterator[pa.Table]:
        with progress.task(f"Tagging {piece.settings.train} ({piece.describe()})") as advance:
            for table, counts in pool.map(task, batches()):
                table = table.add_column(0, "row", pa.array(totals["rows"] + np.arange(len(table))))
                totals.update(counts)
                yield from kept.beside(table)
                advance(len(table), f"{totals['rows']:,} rows")

    writers.write_tables(target, results())
    summary = f"Wrote {totals['rows']:,} rows to {target}."
    if not piece.settings.table:
        summary += (
            f" {totals['empty']:,} hold no word of the model's, and {totals['unknown']:,} tokens "
            "are outside its vocabulary (stop words too)."
        )
    progress.note(summary)


class _Kept:
    """The user's own columns, read in a second pass that stays in step with the first."""

    def __init__(self, piece: Piece, names: Sequence[str]) -> None:
        self._piece, first = piece, piece.files[0]
        if names and first.format == "documents":
            require(
                list(names) == [FILE_COLUMN],
                f"Of a folder of documents, --keep takes only {FILE_COLUMN}.",
            )
        elif names:
            found = list(records.sample(first, piece.settings))
            if first.format != "jsonl" and found:  # There, any line may bring a new key.
                names = [
                    found[index].strip()
                    for index in find_columns(found, names, first.path, "--keep")
                ]
        self._names = list(dict.fromkeys(names))
        self._tables = (table for file in piece.files for table in self._read(file))
        self._waiting = deque[pa.Table]()

    def _read(self, file: SourceFile) -> Iterator[pa.Table]:
        if file.format == "documents":
            return iter([pa.table({FILE_COLUMN: [file.path]})])
        settings = self._piece.settings
        if settings.table:
            settings = tables.as_found(file, settings)
        return records.read_columns(file, settings, self._names)

    def beside(self, tags: pa.Table) -> Iterator[pa.Table]:
        if not self._names:
            yield tags
            return
        if not self._waiting and not len(tags):
            blank = pa.table({name: pa.array([], pa.string()) for name in self._names})
            self._waiting.append(next(self._tables, blank))
            yield self._joined(tags, self._waiting[0][:0])
        while len(tags):
            own = self._waiting.pop() if self._waiting else next(self._tables, None)
            if own is None:
                raise OSError("The input changed while it was being read")
            count = min(len(own), len(tags))
            yield self._joined(tags[:count], own[:count])
            tags = tags[count:]
            if count < len(own):
                self._waiting.append(own[count:])

    @staticmethod
    def _joined(tags: pa.Table, own: pa.Table) -> pa.Table:
        # Programs that came before this column must find the others where and as they were.
        main, tags, main_name = tags[_MAIN_TOPIC], tags.drop_columns(_MAIN_TOPIC), _MAIN_TOPIC
        for field, column in zip(own.schema, own.columns, strict=True):
            name = field.name
            while name in _OWN_COLUMNS or name in tags.column_names:
                name = f"input_{name}"
            tags = tags.append_column(field.with_name(name), column)
        while main_name in tags.column_names:
            main_name = f"noisyor_{main_name}"
        return tags.append_column(main_name, main)
