"""What the user can say about their files."""

import codecs
from dataclasses import dataclass
from typing import Literal

from noisyor.errors import InputError, require

FileFormat = Literal[
    "lines", "documents", "csv", "tsv", "sheet", "jsonl", "parquet", "tagged", "ldac", "mm", "uci",
    "tfrecord", "array_record", "arrow", "mail", "whatsapp", "telegram", "subtitles", "docx", "pdf",
]  # fmt: skip
COUNT_FORMATS = ("ldac", "mm", "uci")
COLLECTION_FORMATS = ("mail", "whatsapp", "telegram", "subtitles")
DOCUMENT_FORMATS = ("documents", "docx", "pdf")  # A file is one document.

MAX_DOCUMENT_LENGTH = 16_000_000  # In characters; Parquet cells are measured in bytes.


@dataclass(frozen=True)
class TfdsSettings:
    data_dir: str | None = None
    manual_dir: str | None = None
    file_format: Literal["tfrecord", "array_record"] = "tfrecord"
    train_split: str = "train"
    test_split: str | None = "test"


@dataclass(frozen=True)
class DataSettings:
    train: str = ""
    test: str | None = None
    held_out: float = 0.1
    text_column: str | tuple[str, ...] | None = None  # Several are joined, in this order.
    format: FileFormat | None = None
    encoding: str = "utf-8"
    quoted: bool | None = None
    table: bool | None = None  # Whether the input is a binary table. None looks at it.
    unobserved: bool = False
    ignore_columns: tuple[str, ...] = ()
    split_seed: int | None = None
    tfds: TfdsSettings = TfdsSettings()
    separator: str | None = None
    quote: str | None = None
    header: int | None = None  # Its row, from 1. With 0 there is none.
    skip_footer: bool = True
    sheet: str | None = None
    vocabulary: str | None = None  # The file that names the words of counts.
    keep: tuple[str, ...] = ()
    document: str | None = None  # A column in which the passages of one document agree.
    split: Literal["paragraphs"] | int | None = None  # Or so many words.
    whole_documents: bool = True  # Whether a document's passages lie on one side of the split.
    vector_column: str | None = None  # Each text's sentence vector.

    @property
    def sources(self) -> list[str]:
        return [self.train] if self.test is None else [self.train, self.test]

    @property
    def holds_out_documents(self) -> bool:
        return self.whole_documents and bool(self.split or self.document)

    @property
    def text_columns(self) -> tuple[str, ...]:
        named = self.text_column
        return (named,) if isinstance(named, str) else tuple(named or ())

    def __post_init__(self) -> None:
        require(not (self.unobserved and self.table is False), "unobserved needs a table.")
        require(not (self.vector_column and self.split), "vector_column has no passages' vectors.")
        require(0 < self.held_out < 1, "held_out must be above 0 and below 1.")
        require(0 <= (self.split_seed or 0) < 2**63, "split_seed must be from 0 to 2^63 - 1.")
        for name, mark in [("separator", self.separator), ("quote", self.quote)]:
            require(
                mark is None or (len(mark) == 1 and mark not in "\r\n\0"),
                f"{name} must be one character.",
            )
        require(self.separator != (self.quote or '"'), "separator must differ from the quote.")
        require(
            0 <= (self.header or 0) <= 100, "header must be a row from 1 to 100, or 0 for none."
        )
        require(
            not isinstance(self.split, int) or self.split >= 5,
            "split must be paragraphs, or a number of words from 5 up.",
        )
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except (LookupError, ValueError) as error:
            raise InputError(
                f"{self.encoding!r} is not a text encoding; try utf-8, cp1252 or utf-16."
            ) from error


def too_long(place: str) -> InputError:
    return InputError(
        f"{place} is longer than the limit of {MAX_DOCUMENT_LENGTH:,} characters for one "
        "document; split it."
    )
