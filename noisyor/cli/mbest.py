"""`explain` and `mbest`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from noisyor.cli.options import AsJson, Columns, Encoding, Model, Unobserved, option

commands = typer.Typer()

Count = Annotated[int, typer.Option("-m", metavar="M", help="How many, best first.")]
TimeLimit = Annotated[
    float, typer.Option("--time-limit", metavar="S", help="Then give the best found, flagged.")
]


@commands.command()
def explain(
    model: Model,
    text: Annotated[
        str,
        typer.Argument(
            metavar="TEXT",
            help="One document in quotes, or a file with --row. For a model of a table, a file or "
            "the columns that are on: 'fever, cough'.",
        ),
    ],
    m: Count = 10,
    row: Annotated[int | None, option("--row", "N", "Of the file, counting from 0.")] = None,
    unobserved: Unobserved = False,
    text_column: Columns = None,
    encoding: Encoding = None,
    time_limit: TimeLimit = 60,
    as_json: AsJson = False,
) -> None:
    """Print a document's M likeliest sets of topics, with proof that none is missing."""
    from noisyor.cli.explaining import explanations_as_text, explanations_of, row_to_explain
    from noisyor.preprocessing.reading.settings import DataSettings
    from noisyor.terminal import Terminal
    from noisyor.topics.model import load

    terminal, columns = Terminal(), tuple(text_column or ()) or None
    data = DataSettings(text_column=columns, encoding=encoding or "utf-8", unobserved=unobserved)
    trained = load(model, terminal)
    document = row_to_explain(trained, text, row, data, terminal)
    record = explanations_of(trained, document, m, time_limit, terminal)
    print(json.dumps(record) if as_json else explanations_as_text(trained, record))


@commands.command()
def mbest(
    file: Annotated[
        Path, typer.Argument(metavar="FILE.uai", help="A MARKOV or BAYES model, gzipped or not.")
    ],
    evidence: Annotated[
        Path | None, option("--evidence", "FILE", "Observed variables, in UAI's format.")
    ] = None,
    m: Count = 50,
    method: Annotated[
        str, typer.Option("--method", metavar="stripes|nilsson|bmmf", help="bmmf proves nothing.")
    ] = "stripes",
    time_limit: TimeLimit = 60,
    as_json: AsJson = False,
) -> None:
    """Print a graphical model's M best assignments, with proof that none is missing."""
    from noisyor.cli.assignments import assignments_as_text, assignments_of
    from noisyor.terminal import Terminal

    record = assignments_of(file, evidence, m, method, time_limit, Terminal())
    print(json.dumps(record) if as_json else assignments_as_text(record))
