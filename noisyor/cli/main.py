"""The `noisyor` command: its parts, and how it reports a fault."""

import gc
import io
import sys
from typing import Annotated

import typer

from noisyor import __version__
from noisyor.cli import compare, edit, experiments, find, mbest, report, runs, topics, transform
from noisyor.errors import InputError

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # The libraries' own make a full collection take 0.2 s.

app = typer.Typer(
    help="Learn deep noisy-OR topic models. Try `noisyor demo` first.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for part in (runs, report, topics, transform, compare, find, edit, mbest, experiments):
    app.add_typer(part.commands)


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


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A word may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        app(prog_name="noisyor")
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(f"{error}. Mend that and repeat the command; a run goes on where it stopped.", 1)


def _fail(message: str, status: int) -> None:
    from noisyor.terminal import printable

    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
