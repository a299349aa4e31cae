"""The `noisyor` command. Heavy modules are imported inside the commands, so that help is quick."""

import io
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from noisyor import __version__
from noisyor.errors import InputError, require

if TYPE_CHECKING:
    from noisyor.pipeline.run_folder import Stage

app = typer.Typer(
    help="Learn deep noisy-OR topic models. Try `noisyor demo` first.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


Input = Annotated[
    str | None,
    typer.Argument(metavar="INPUT", help="A file, a folder, a quoted glob, a URI or tfds:NAME."),
]
Out = Annotated[str, _option("--out", "DIR", "The run's folder, or s3://BUCKET/PREFIX.")]
Test = Annotated[str | None, _option("--test", "INPUT", "Test documents. Else 10% is held out.")]
Column = Annotated[str | None, _option("--text-column", "NAME", "The column that holds the text.")]
Encoding = Annotated[str | None, _option("--encoding", "NAME", "If the files are not UTF-8.")]
Preset = Annotated[str | None, _option("--preset", "default|paper", "The settings to start from.")]
File = Annotated[Path | None, _option("--config", "FILE", "Settings in YAML.")]
Sets = Annotated[list[str] | None, _option("--set", "KEY=VALUE", "One setting. Repeat at will.")]
Tokenizer = Annotated[
    str | None, _option("--tokenizer", "unicode|paper|tftext", "How to find words.")
]
Topics = Annotated[str | None, _option("--topics", "100,20,5", "Layer widths, from the words up.")]
Engine = Annotated[
    str | None, _option("--engine", "auto|numba|jax|pgmax", "auto takes a GPU if there is one.")
]
Seed = Annotated[int | None, _option("--seed", "N", "Decides the split, graph and batches.")]
Seeds = Annotated[
    str | None, _option("--seeds", "0-9", "Train several, side by side, on one split.")
]
Workers = Annotated[int | None, _option("--workers", "N", "Ray workers, of one CPU or GPU each.")]
Earlier = Annotated[str | None, _option("--continue-from", "MODEL", "Go on from a trained model.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what other data or settings left in DIR.")
]

_SETTING_OF_PARAMETER = {
    "source": "data.train",
    "test": "data.test",
    "text_column": "data.text_column",
    "encoding": "data.encoding",
    "preset": "preset",
    "tokenizer": "text.tokenizer",
    "topics": "graph.topics",
    "engine": "engine",
    "seed": "seed",
    "seeds": "seeds",
    "continue_from": "continue_from",
    "workers": "workers",
}


def _changes(given: dict[str, Any]) -> dict[str, Any]:
    """A command's parameters as settings: the file, then the flags, then --set."""
    from noisyor.pipeline.overrides import parse_assignments, read_yaml

    from_file = read_yaml(Path(given["config"])) if given.get("config") else {}
    flags = {key: given[p] for p, key in _SETTING_OF_PARAMETER.items() if given.get(p) is not None}
    return from_file | flags | parse_assignments(given.get("sets") or [])


def _start(last: "Stage", given: dict[str, Any]) -> None:
    from noisyor.pipeline.terminal import Terminal

    terminal = Terminal()
    with terminal.task("Loading"):
        from noisyor.pipeline.overrides import resolve
        from noisyor.pipeline.run_folder import RunFolder
        from noisyor.pipeline.runner import run_from_texts
    config, folder = resolve(_changes(given)), RunFolder(given["out"])
    run_from_texts(config, folder, last, given["overwrite"], terminal)


def _continue(stage: "Stage", given: dict[str, Any]) -> None:
    from noisyor.pipeline.run_folder import RunFolder
    from noisyor.pipeline.runner import run_stage
    from noisyor.pipeline.terminal import Terminal

    run_stage(stage, _changes(given), RunFolder(given["out"]), given["overwrite"], Terminal())


def _print_results(out: str) -> None:
    from noisyor.pipeline.results import describe_results

    print(describe_results(out))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"noisyor {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command("run", help="Go from texts to a trained model, its test Elbo and an MLflow run.")
@app.command("prepare", help="The first stage alone: write the vocabulary and the shards.")
def _from_texts(
    context: typer.Context,
    out: Out,
    source: Input = None,
    test: Test = None,
    text_column: Column = None,
    encoding: Encoding = None,
    preset: Preset = None,
    config: File = None,
    sets: Sets = None,
    tokenizer: Tokenizer = None,
    topics: Topics = None,
    engine: Engine = None,
    workers: Workers = None,
    seed: Seed = None,
    seeds: Seeds = None,
    continue_from: Earlier = None,
    overwrite: Overwrite = False,
) -> None:
    whole = context.info_name == "run"
    _start("evaluate" if whole else "prepare", context.params)
    if whole:
        _print_results(out)


@app.command("evaluate", help="The last stage alone: score the model on the test set.")
@app.command("train", help="The third stage alone: train, or go on from the last checkpoint.")
@app.command("graph", help="The second stage alone: build the network that training starts from.")
def _later_stage(
    context: typer.Context,
    out: Out,
    config: File = None,
    sets: Sets = None,
    topics: Topics = None,
    engine: Engine = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    _continue(context.info_name, context.params)  # type: ignore[arg-type]
    if context.info_name == "evaluate":
        _print_results(out)


@app.command("topics")
def _topics(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model or a run folder.")],
    words: Annotated[int, typer.Option("--words", metavar="N", help="Words for each topic.")] = 10,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Print each topic's top words."""
    from noisyor.pipeline.model import load
    from noisyor.pipeline.topics import topic_records, topics_as_text

    records = topic_records(load(model), words)
    print(json.dumps({"topics": records}) if as_json else topics_as_text(records))


@app.command("demo")
def _demo(
    context: typer.Context,
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The run's folder.")] = Path(
        "runs/demo"
    ),
    sets: Sets = None,
    topics: Topics = None,
    engine: Engine = None,
    seed: Seed = None,
    overwrite: Overwrite = False,
) -> None:
    """Train on State of the Union paragraphs, with no download, and print the topics."""
    from noisyor.pipeline.demo import write_paragraphs

    require(not out.is_file(), f"{out} is a file; --out names a folder.")
    source = out.expanduser() / "state-of-the-union.txt"
    if not source.exists():
        write_paragraphs(source)
    _start("evaluate", context.params | {"source": str(source)})
    _topics(str(out))
    print()
    _print_results(str(out))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A word may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="noisyor")
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(f"{error}. Mend that, and the same command goes on from the last checkpoint.", 1)


def _fail(message: str, status: int) -> None:
    from noisyor.pipeline.terminal import printable

    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
