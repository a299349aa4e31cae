"""`run`, its stages one by one, and `demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from noisyor.cli.options import (
    Codebook,
    Columns,
    Document,
    Earlier,
    Embeddings,
    Encoding,
    Engine,
    Examples,
    File,
    Grow,
    Input,
    Keep,
    Language,
    Out,
    Overwrite,
    OwnNetwork,
    Preset,
    ReadAs,
    Seed,
    Seeds,
    Sets,
    Sheet,
    Split,
    StopWords,
    Test,
    Tokenizer,
    Topics,
    Unobserved,
    Workers,
)
from noisyor.errors import require

if TYPE_CHECKING:
    from noisyor.pipeline.run.folder import Stage

commands = typer.Typer()

_SETTING_OF_PARAMETER = {
    "source": "data.train",
    "test": "data.test",
    "text_column": "data.text_column",
    "encoding": "data.encoding",
    "sheet": "data.sheet",
    "keep": "data.keep",
    "read_as": "report.read_as",
    "split": "data.split",
    "language": "text.language",
    "preset": "preset",
    "stop_words": "text.extra_stop_words",
    "tokenizer": "text.tokenizer",
    "topics": "graph.topics",
    "embeddings": "text.embeddings",
    "codebook": "graph.codebook",
    "engine": "engine",
    "seed": "seed",
    "seeds": "seeds",
    "continue_from": "continue_from",
    "grow": "grow",
    "document": "data.document",
    "network": "network",
    "unobserved": "data.unobserved",
    "workers": "workers",
}


def _is_set(flag: object) -> bool:
    return flag is not False and flag not in (None, ())


def _changes(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's parameters as settings: the file, then the flags, then --set."""
    from noisyor.pipeline.config.overrides import parse_assignments, read_yaml

    from_file = read_yaml(Path(arguments["config"])) if arguments.get("config") else {}
    flags = {
        key: arguments[p] for p, key in _SETTING_OF_PARAMETER.items() if _is_set(arguments.get(p))
    }
    if arguments.get("examples") is not None:
        flags["report.examples"] = arguments["examples"]
    return from_file | flags | parse_assignments(arguments.get("sets") or [])


def _start(last: "Stage", arguments: dict[str, Any]) -> None:
    from noisyor.terminal import Terminal

    terminal = Terminal()
    with terminal.task("Loading"):
        from noisyor.pipeline.config.overrides import resolve
        from noisyor.pipeline.run.folder import RunFolder
        from noisyor.pipeline.runner import run_from_texts
        from noisyor.topics.model import load
    folder = RunFolder(arguments["out"])
    lasting, asked = folder.lasting_settings(), _changes(arguments)
    if "report.examples" in lasting.keys() - asked.keys():
        terminal.note("This run keeps no examples, as it was told before; --examples undoes that.")
    changes = lasting | asked
    config = resolve(changes)
    if config.continue_from and load(config.continue_from).has_user_structure:
        config = resolve(changes, has_user_structure=True)
    run_from_texts(config, folder, last, arguments["overwrite"], terminal)


def continue_run(stage: "Stage", arguments: dict[str, Any]) -> None:
    from noisyor.pipeline.run.folder import RunFolder
    from noisyor.pipeline.runner import run_stage
    from noisyor.terminal import Terminal

    run_stage(
        stage, _changes(arguments), RunFolder(arguments["out"]), arguments["overwrite"], Terminal()
    )


def _print_results(out: str) -> None:
    from noisyor.cli.results import describe_results

    print(describe_results(out))


@commands.command("run", help="Go from texts or a table to a model, its report and an MLflow run.")
@commands.command("prepare", help="The first stage alone: write the vocabulary and the shards.")
def _from_texts(
    context: typer.Context,
    out: Out,
    source: Input = None,
    test: Test = None,
    text_column: Columns = None,
    keep: Keep = None,
    read_as: ReadAs = None,
    examples: Examples = None,
    split: Split = None,
    document: Document = None,
    sheet: Sheet = None,
    language: Language = None,
    encoding: Encoding = None,
    preset: Preset = None,
    config: File = None,
    sets: Sets = None,
    tokenizer: Tokenizer = None,
    stop_words: StopWords = None,
    topics: Topics = None,
    embeddings: Embeddings = None,
    codebook: Codebook = None,
    engine: Engine = None,
    workers: Workers = None,
    seed: Seed = None,
    seeds: Seeds = None,
    continue_from: Earlier = None,
    grow: Grow = False,
    network: OwnNetwork = None,
    unobserved: Unobserved = False,
    overwrite: Overwrite = False,
) -> None:
    whole = context.info_name == "run"
    _start("report" if whole else "prepare", context.params)
    if whole:
        _print_results(out)


@commands.command("evaluate", help="The fourth stage alone: score the model on the test set.")
@commands.command("train", help="The third stage alone: train, or go on from the last checkpoint.")
@commands.command(
    "graph", help="The second stage alone: build the network that training starts from."
)
def _later_stage(
    context: typer.Context,
    out: Out,
    config: File = None,
    sets: Sets = None,
    topics: Topics = None,
    codebook: Codebook = None,
    engine: Engine = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    continue_run(context.info_name, context.params)  # type: ignore[arg-type]
    if context.info_name == "evaluate":
        _print_results(out)


@commands.command("demo")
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
    """Train on State of the Union paragraphs, with no download, and print the main themes."""
    from noisyor.cli import demo
    from noisyor.paths import local_path

    require(not out.is_file(), f"{out} is a file; --out names a folder.")
    _start("report", context.params | demo.input_in(local_path(out)))
    print(demo.describe(str(out)))
    _print_results(str(out))
