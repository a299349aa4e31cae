"""A model's topics and their hierarchy, for people and for programs."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from noisyor.evaluation.hierarchy import NO_HOME, hierarchy_of
from noisyor.terminal import printable
from noisyor.topics.model import TopicModel
from noisyor.topics.names import as_cell

Record = dict[str, Any]
# For a parent to be mentioned beside the first.
_NOTABLE_LINK = 0.25
_MOST_OTHER_PARENTS = 3
PLAIN_LINES = str.maketrans("├└│─", "|`|-")  # For a terminal that lacks the others.


def topic_records(model: TopicModel, n_words: int = 10) -> list[Record]:
    """Layer 1 is nearest the words. `under` is the parent that the tree draws a topic beneath."""
    tree, named = hierarchy_of(model.network_), model.named_topics
    columns = (model.topic_names_, tree.layers.tolist(), model.top_words(n_words))
    records: list[Record] = [
        {
            "id": topic,
            "name": name,
            "renamed": topic in named,
            "layer": layer,
            "words": words,
            "under": None if tree.homes[topic] == NO_HOME else int(tree.homes[topic]),
            "parents": [],
            "children": [],
        }
        for topic, (name, layer, words) in enumerate(zip(*columns, strict=True))
    ]
    for edge in (-tree.weights).argsort(kind="stable"):
        parent, child = int(tree.parents[edge]), int(tree.children[edge])
        link = {"weight": float(tree.weights[edge]), "probability": float(tree.probabilities[edge])}
        records[child]["parents"].append({"id": parent} | link)
        records[parent]["children"].append({"id": child} | link)
    return records


def topics_as_text(records: list[Record]) -> str:
    """Each topic once, beneath its strongest parent. The others head the tree, layer by layer."""
    heads = defaultdict(list)
    for record in records:
        if record["under"] is None:
            heads[record["layer"]].append(record)
    sections = []
    for layer in sorted(heads, reverse=True):
        lines = [line for head in heads[layer] for line in _branch(head, records)]
        note = ", with the topics beneath" * (len(lines) > len(heads[layer]))
        sections.append("\n".join([f"Layer {layer}{note}", *lines]))
    return "\n\n".join(sections)


def _branch(head: Record, records: list[Record]) -> Iterator[str]:
    digits = len(str(len(records) - 1))
    waiting = [(head, "", "")]
    while waiting:
        record, joint, indent = waiting.pop()
        yield f"{record['id']:>{digits}}  {joint}{_label(record)}"
        linked = (records[link["id"]] for link in record["children"])
        beneath = [child for child in linked if child["under"] == record["id"]]
        for place, child in enumerate(reversed(beneath)):
            joint, line = ("├─ ", "│  ") if place else ("└─ ", "   ")
            waiting.append((child, indent + joint, indent + line))


def _label(record: Record) -> str:
    words = (", " if any(" " in word for word in record["words"]) else " ").join(record["words"])
    label = f"{record['name']}: {words}" if record["renamed"] else words or record["name"]
    others = [link["id"] for link in record["parents"][1:] if link["probability"] >= _NOTABLE_LINK]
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
