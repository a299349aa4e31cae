"""Arguments and flags, with their help."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


Input = Annotated[
    str | None,
    typer.Argument(metavar="INPUT", help="A file, a folder, a quoted glob, a URI or tfds:NAME."),
]
Out = Annotated[
    str, option("--out", "DIR", "The run's folder: a path, or s3:// or gs://BUCKET/PREFIX.")
]
Test = Annotated[str | None, option("--test", "INPUT", "Test documents. Else 10% is held out.")]
Columns = Annotated[
    list[str] | None, option("--text-column", "NAME", "The text's column. Repeat to join several.")
]
StopWords = Annotated[
    str | None, option("--stop-words", "FILE", "More words to leave out, one on each line.")
]
Language = Annotated[
    str | None, option("--language", "CODE", "For stop words and word forms, such as de.")
]
Keep = Annotated[
    list[str] | None, option("--keep", "NAME", "Another column to keep. Repeat at will.")
]
ReadAs = Annotated[
    list[str] | None,
    option("--read-as", "[COLUMN=]KIND", "labels, dmy, mdy, ymd, decimal-point or decimal-comma."),
]
Split = Annotated[
    str | None,
    option("--split", "paragraphs|N", "Cut documents into paragraphs, or every N words."),
]
Sheet = Annotated[str | None, option("--sheet", "NAME", "Which sheet of a workbook.")]
Encoding = Annotated[str | None, option("--encoding", "NAME", "If the files are not UTF-8.")]
Preset = Annotated[str | None, option("--preset", "default|paper", "The settings to start from.")]
File = Annotated[Path | None, option("--config", "FILE", "Settings in YAML.")]
Sets = Annotated[list[str] | None, option("--set", "KEY=VALUE", "One setting. Repeat at will.")]
Tokenizer = Annotated[
    str | None, option("--tokenizer", "standard|unicode|paper|given", "How to find words.")
]
Topics = Annotated[
    str | None, option("--topics", "auto|100,20,5", "Layer widths, from the words up.")
]
Engine = Annotated[
    str | None, option("--engine", "auto|numba|cuda|jax|pgmax", "auto takes a GPU if there is one.")
]
Seed = Annotated[int | None, option("--seed", "N", "Decides the split, graph and batches.")]
Seeds = Annotated[
    str | None, option("--seeds", "0-9", "Train several, side by side, on one split.")
]
Workers = Annotated[int | None, option("--workers", "N", "Ray workers, of one CPU or GPU each.")]
Earlier = Annotated[str | None, option("--continue-from", "MODEL", "Go on from a trained model.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what other data or settings left in DIR.")
]

Embeddings = Annotated[
    str | None,
    option("--embeddings", "MODEL", "Add meaning to the words: a Hugging Face name, or a folder."),
]
Codebook = Annotated[
    str | None, option("--codebook", "FILE", "Your own categories: CSV, a workbook or YAML.")
]
OwnNetwork = Annotated[
    str | None, option("--network", "FILE", "Your own edges: parent, child, weight.")
]
Unobserved = Annotated[
    bool, typer.Option("--unobserved", help="In a table, an empty cell means 'not recorded'.")
]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model or a run folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Source = Annotated[
    str,
    typer.Argument(metavar="INPUT", help="A file, a folder, a quoted glob, a URI or tfds:NAME."),
]
DataSets = Annotated[list[str] | None, option("--set", "data.KEY=VALUE", "How to read the input.")]
TaggingEngine = Annotated[
    str, option("--engine", "numba|cuda|jax|pgmax|auto", "numba, unless given.")
]
TableOut = Annotated[
    str | None, option("--out", "FILE", "Write the table: .csv, .xlsx, .jsonl or .parquet.")
]
Replace = Annotated[bool, typer.Option("--overwrite", help="Replace what --out names.")]
Examples = Annotated[
    bool | None,
    typer.Option(
        "--examples/--no-examples",
        help="Whether to quote documents. Without, there are charts and no text.",
        show_default=False,
    ),
]
Grow = Annotated[
    bool, typer.Option("--grow", help="With --continue-from: add new words and topics.")
]
Document = Annotated[
    str | None, option("--document", "NAME", "Rows that share it are passages of one document.")
]
