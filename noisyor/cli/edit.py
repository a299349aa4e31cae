"""`edit`."""

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from noisyor.cli.options import (
    Columns,
    DataSets,
    Encoding,
    Model,
    Replace,
    Sheet,
    TaggingEngine,
    option,
)
from noisyor.errors import InputError, require

if TYPE_CHECKING:
    from noisyor.topics.model import TopicModel

commands = typer.Typer()
_IDS = re.compile(r"\s*\d{1,9}(\s*,\s*\d{1,9})*\s*")
_NAMING = re.compile(r"\s*(\d{1,9})\s*=(.+)", re.DOTALL)


@commands.command("edit")
def _edit(
    context: typer.Context,
    model: Model,
    out: Annotated[str, option("--out", "DIR", "The new model's folder.")],
    merge: Annotated[list[str] | None, option("--merge", "3,7", "Repeat at will.")] = None,
    remove: Annotated[list[str] | None, option("--remove", "9", "Repeat at will.")] = None,
    parted: Annotated[list[str] | None, option("--split", "4", "It needs --data.")] = None,
    rename: Annotated[list[str] | None, option("--rename", "3=NAME", "Repeat at will.")] = None,
    data: Annotated[str | None, option("--data", "INPUT", "Documents to split by.")] = None,
    text_column: Columns = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    sets: DataSets = None,
    engine: TaggingEngine = "numba",
    overwrite: Replace = False,
) -> None:
    """Merge, remove, split and rename topics, into a new model. Every id is one of MODEL's."""
    groups = [_ids(each, "--merge") for each in merge or []]
    gone = [topic for each in remove or [] for topic in _ids(each, "--remove")]
    halved = [topic for each in parted or [] for topic in _ids(each, "--split")]
    names = dict(map(_naming, rename or []))
    require(groups or gone or halved or names, "Give --merge, --remove, --split or --rename.")
    require(bool(halved) == bool(data), "--split and --data INPUT go together.")
    every = [*(topic for group in groups for topic in group), *gone, *halved]
    require(len(set(every)) == len(every), "A topic is edited twice; do that in two commands.")
    require(
        not names.keys() & {*gone, *halved}, "A topic that is removed or split cannot be renamed."
    )
    from noisyor import paths
    from noisyor.cli import model_input
    from noisyor.network.files import MODEL
    from noisyor.terminal import Terminal, printable
    from noisyor.topics import editing
    from noisyor.topics.finding import check_topic
    from noisyor.topics.model import load

    terminal, target = Terminal(), paths.as_path(out)
    MODEL.check(target)
    require(
        overwrite or not MODEL.is_complete(target),
        f"{target} holds a model; add --overwrite to replace it.",
    )
    edited = editing.rename_topics(load(model, terminal), names)
    for topic in every:
        check_topic(edited, topic)
    edited.origin["previous_ids"] = [[topic] for topic in range(len(edited.topic_names_))]
    for topic in halved:
        piece = model_input.open_input(edited, str(data), context.params, terminal)
        rows = (found for _, found in model_input.encoded_rows(edited, piece, "Reading", terminal))
        choice = model_input.tagger_for(edited, engine).choice
        edited = _then(edited, editing.split_topic, _now(edited, [topic])[0], rows, choice)
    if groups:
        edited = _then(edited, editing.merge_topics, [_now(edited, group) for group in groups])
    if gone:
        edited = _then(edited, editing.remove_topics, _now(edited, gone))
    edited.save(target, overwrite, terminal)
    moved = 0
    for topic, olds in enumerate(edited.origin["previous_ids"]):
        if set(olds) & {*every, *names}:
            was = ", ".join(map(str, olds))
            print(printable(f"{topic:5}  {edited.topic_names_[topic]}  (was {was})"))
        else:
            moved += olds != [topic]
    terminal.note(f"Wrote {target}." + f" {moved:,} other topics have new ids." * bool(moved))


def _ids(spelt: str, flag: str) -> list[int]:
    require(_IDS.fullmatch(spelt), f"{flag} takes topic ids, as in 3,7, not {spelt[:40]!r}.")
    return list(map(int, spelt.split(",")))


def _naming(spelt: str) -> tuple[int, str]:
    if not (found := _NAMING.fullmatch(spelt)):
        raise InputError(f"--rename takes an id and a name, as in 3=Tariffs, not {spelt[:40]!r}.")
    return int(found[1]), found[2].strip()


def _now(model: "TopicModel", olds: list[int]) -> list[int]:
    """The ids that some of the first model's topics have by now."""
    return [model.origin["previous_ids"].index([old]) for old in olds]


def _then(model: "TopicModel", edit: Any, *arguments: object) -> "TopicModel":
    """One more edit. `previous_ids` go on naming the first model's topics."""
    before, edited = model.origin["previous_ids"], edit(model, *arguments)
    edited.origin["previous_ids"] = [
        [old for parent in parents for old in before[parent]]
        for parents in edited.origin["previous_ids"]
    ]
    return edited  # type: ignore[no-any-return]
