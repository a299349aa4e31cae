"""A model's topics and their hierarchy, for people and for programs."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from noisyor.evaluation.hierarchy import NO_HOME, hierarchy_of
from noisyor.evaluation.top_words import word_reach
from noisyor.terminal import printable
from noisyor.topics.model import TopicModel
from noisyor.topics.names import as_cell

if TYPE_CHECKING:
    import pandas as pd

Record = dict[str, Any]
# For a parent to be mentioned beside the first.
_NOTABLE_LINK = 0.25
_MOST_OTHER_PARENTS = 3
PLAIN_LINES = str.maketrans("├└│─", "|`|-")  # For a terminal that lacks the others.


def percent(share: float) -> str:
    """With two digits for a rare topic, as in the report. Empty if it was not counted."""
    if 0 < share < 0.01:
        return f"{100 * share:.{1 - int(f'{100 * share:.1e}'[4:])}f}%"
    return "" if np.isnan(share) else f"{share:.1%}"


def marked(name: str, kind: str) -> str:
    return name + " (background)" * (kind == "background")


def marked_names(model: TopicModel) -> list[str]:
    return list(map(marked, model.topic_names_, model.kinds))


def topic_records(model: TopicModel, n_words: int = 10) -> list[Record]:
    """Layer 1 is nearest the words. `under` is the parent that the tree draws a topic beneath."""
    tree, named = hierarchy_of(model.network_), model.named_topics
    columns = (model.topic_names_, tree.layers.tolist(), model.top_words(n_words), model.kinds)
    coherence, stability = model.figure("coherence"), model.figure("stability")
    # An edit reads no documents, so a topic that it changes has no count.
    shares = model.figure("shares") if "shares" in model.origin else model.shares.tolist()
    main_shares = model.figure("main_shares")
    records: list[Record] = [
        {
            "id": topic,
            "name": name,
            "renamed": topic in named,
            "layer": layer,
            "kind": kind,
            "words": words,
            "share": shares[topic],
            "main_share": main_shares[topic],
            "coherence": coherence[topic],
            "stability": stability[topic],
            "under": None if tree.homes[topic] == NO_HOME else int(tree.homes[topic]),
            "parents": [],
            "children": [],
        }
        for topic, (name, layer, words, kind) in enumerate(zip(*columns, strict=True))
    ]
    for edge in (-tree.weights).argsort(kind="stable"):
        parent, child = int(tree.parents[edge]), int(tree.children[edge])
        link = {"weight": float(tree.weights[edge]), "probability": float(tree.probabilities[edge])}
        records[child]["parents"].append({"id": parent} | link)
        records[parent]["children"].append({"id": child} | link)
    return records


def topic_frame(model: TopicModel, n_words: int = 10) -> "pd.DataFrame":
    """A row for each topic. A word's weight is the chance that the topic causes it."""
    import pandas as pd  # Slow to load, and the tree needs none of it.

    frame, reach = pd.DataFrame(topic_records(model, n_words)), word_reach(model.network_)
    sizes = frame["words"].map(len).to_numpy()
    columns_of = [model.vocabulary_[word] for words in frame["words"] for word in words]
    weights = iter(reach[np.arange(len(frame)).repeat(sizes), columns_of] if columns_of else ())
    frame["weights"] = [[round(float(next(weights)), 4) for _ in range(size)] for size in sizes]
    frame = frame.assign(parent=frame["under"].astype("Int64"))
    figures = dict.fromkeys(["share", "main_share", "coherence", "stability"], float)
    columns = ["id", "layer", "name", "words", "weights", "kind", "parent", *figures]
    return frame[columns].astype(figures)


def topics_as_text(records: list[Record], with_background: bool = False) -> str:
    """Each topic once, beneath its theme. The others head the tree, layer by layer."""
    kinds = {"topic", "background"} if with_background else {"topic"}
    shown = {record["id"]: record for record in records if record["kind"] in kinds}
    heads, beneath = defaultdict(list), defaultdict(list)
    for record in shown.values():
        if record["under"] in shown:
            beneath[record["under"]].append(record)
        else:
            heads[record["layer"]].append(record)
    for home, children in beneath.items():
        places = {link["id"]: place for place, link in enumerate(shown[home]["children"])}
        children.sort(key=lambda child: places.get(child["id"], len(places)))
    sections, digits = [], len(str(len(records) - 1))
    comma = ", " if any(" " in word for record in records for word in record["words"]) else " "
    for layer in sorted(heads, reverse=True):
        lines = [line for head in heads[layer] for line in _branch(head, beneath, digits, comma)]
        note = ", with the topics beneath" * (len(lines) > len(heads[layer]))
        sections.append("\n".join([f"Layer {layer}{note}", *lines]))
    aside = Counter(record["kind"] for record in records if record["kind"] not in kinds)
    if aside:
        notes = {"background": "of background (--all shows them)", "unused": "with no words"}
        sections.append(
            f"Put aside: {', '.join(f'{n} {notes[k]}' for k, n in sorted(aside.items()))}."
        )
    return "\n\n".join(sections)


def _branch(
    head: Record, beneath: dict[int, list[Record]], digits: int, comma: str
) -> Iterator[str]:
    waiting = [(head, "", "")]
    while waiting:
        record, joint, indent = waiting.pop()
        yield f"{record['id']:>{digits}}  {joint}{_label(record, comma)}"
        if text := record.get("typical"):
            stem = "│" if record["id"] in beneath else " "
            yield f'{"":{digits}}  {indent}{stem} "{printable(text)}"'
        for place, child in enumerate(reversed(beneath.get(record["id"], []))):
            joint, line = ("├─ ", "│  ") if place else ("└─ ", "   ")
            waiting.append((child, indent + joint, indent + line))


def _label(record: Record, comma: str) -> str:
    words = comma.join(record["words"])
    # Other commands print only the name, which may join two words, or pass over a theme's first.
    terms = record["name"].split(", " if ", " in record["name"] else " ")
    is_plain = not record["renamed"] and all(map(str.__eq__, terms, record["words"]))
    label = (words or record["name"]) if is_plain else f"{record['name']}: {words}"
    label += "  (background)" * (record["kind"] == "background")
    notable = (link["id"] for link in record["parents"] if link["probability"] >= _NOTABLE_LINK)
    others = [parent for parent in notable if parent != record["under"]]
    if others:
        shown = [*map(str, others[:_MOST_OTHER_PARENTS]), "..."][: len(others)]
        label += f"  (also under {', '.join(shown)})"
    return printable(label)


def edges_as_csv(records: list[Record]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["parent", "child", "weight", "probability", "parent_name", "child_name"])
    names = [as_cell(printable(record["name"])) for record in records]
    for record in records:
        for link in record["children"]:
            ends = (record["id"], link["id"])
            writer.writerow([*ends, link["weight"], link["probability"], *(names[e] for e in ends)])
    return text.getvalue()
