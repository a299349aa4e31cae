"""A row's likeliest sets of topics, for people and for programs."""

import math
import os
import re
from dataclasses import replace

import numpy as np
from scipy import sparse

from noisyor.cli.assignments import Record, standing, warn_of_gaps
from noisyor.cli.model_input import plan_input
from noisyor.errors import InputError, require
from noisyor.mbest.explanations import m_best
from noisyor.mbest.search import Deadline
from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.network.unobserved import check_leaves
from noisyor.preprocessing.reading.columns import find_column, listed
from noisyor.preprocessing.reading.rows import read_rows
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.progress import Progress
from noisyor.terminal import printable
from noisyor.topics.inputs import as_rows
from noisyor.topics.model import TopicModel

_TOP_WORDS = 6
_GAPS_SHOWN = 20
_TABLE_NAME = re.compile(r"\S+\.(csv|tsv|jsonl?|parquet)(\.\w+)?", re.IGNORECASE)


def row_to_explain(
    model: TopicModel, given: str, row: int | None, data: DataSettings, progress: Progress
) -> Documents:
    """`given` is a text, a file, or for a model of a table the names of the columns that are on."""
    require(model.is_table or not data.unobserved, "--unobserved needs a model of a table.")
    # A long text makes `Path.is_file` raise.
    is_file = os.path.isfile(given) or bool(_TABLE_NAME.fullmatch(given))  # noqa: PTH113
    if row is not None or (model.is_table and is_file and given not in model.vocabulary_):
        unobserved = data.unobserved or bool(model.origin.get("unobserved"))
        found = _read_row(model, row, replace(data, train=given, unobserved=unobserved), progress)
    elif model.is_table:
        found = _named_columns(model, given, data.unobserved)
    else:
        if is_file:
            progress.warn(f"{given!r} is taken as the text. For a row of a file, add --row N.")
        found = model.documents(as_rows([given]))
    check_leaves(model.network_.structure, found, model.encoder.words)
    if not model.is_table and not len(found.words):
        progress.warn("The model knows no word of this text, so it explains an empty document.")
    return found


def _read_row(
    model: TopicModel, row: int | None, data: DataSettings, progress: Progress
) -> Documents:
    wanted, n_rows, found = row or 0, 0, None
    require(wanted >= 0, f"--row counts from 0, so it cannot be {row}.")
    for texts, *_, vectors in read_rows(plan_input(model, data, progress)):
        if found is None and wanted < n_rows + len(texts):
            own = slice(wanted - n_rows, wanted - n_rows + 1)
            found = model.encoder.encode(texts[own], 0, None if vectors is None else vectors[own])
        n_rows += len(texts)
        require(
            row is not None or n_rows == 1,
            f"{data.train} has several rows; choose one with --row N, counting from 0.",
        )
        if found is not None and row is not None:
            break
    if found is None:
        raise InputError(
            f"{data.train} has no row {wanted:,}: it has {n_rows:,}, and --row counts from 0."
        )
    return found


def _named_columns(model: TopicModel, text: str, others_unobserved: bool) -> Documents:
    columns, is_on = model.encoder.words, np.zeros((1, len(model.encoder.words)), bool)
    for name in filter(None, map(str.strip, text.split(","))):
        try:
            is_on[0, find_column(columns, name, "the model")] = True
        except InputError:
            raise InputError(
                f"{name!r} is neither a file nor one of the model's columns ({listed(columns)}); "
                "name a table, or list the columns that are on, with commas between."
            ) from None
    gaps = sparse.csr_array(~is_on) if others_unobserved else None
    return Documents.from_matrix(sparse.csr_array(is_on), gaps)


def explanations_of(
    model: TopicModel, row: Documents, m: int, time_limit: float, progress: Progress
) -> Record:
    network, columns = model.network_, model.encoder.words
    x, gaps = row.to_matrix(len(columns)), row.gaps.to_matrix(len(columns))
    deadline = Deadline(time_limit)
    with progress.task("Searching"):
        found = m_best(network, x, m, time_limit=time_limit, unobserved=gaps)
    warn_of_gaps([each.gap for each in found], len(found), deadline, progress)

    names, top_words, best = model.topic_names_, model.top_words(_TOP_WORDS), found[0]
    words = row.words[row.words >= network.n_landmarks]
    weights, explanations = network.weights[:, words], []
    for each in found:
        topics = np.flatnonzero(each.state)
        causes = _main_causes(network, weights, words, topics)
        described = [
            {
                "id": topic,
                "name": names[topic],
                "words": top_words[topic],
                "explains": [columns[column] for column in words[causes == topic]],
            }
            for topic in topics.tolist()
        ]
        explanations.append(
            {
                "topics": described,
                "log_joint": each.log_joint,
                "relative_probability": math.exp(each.log_joint - best.log_joint),
                "added": np.flatnonzero(each.state > best.state).tolist(),
                "removed": np.flatnonzero(each.state < best.state).tolist(),
                "certified": each.certified,
                "gap": each.gap,
            }
        )
    return {
        "words": [columns[column] for column in words],
        "unobserved": [columns[column] for column in row.gaps.words],
        "log_likelihood_bound": float(np.logaddexp.reduce([each.log_joint for each in found])),
        "explanations": explanations,
    }


def _main_causes(network: Network, weights: sparse.csr_array, words: Ints, topics: Ints) -> Ints:
    """For each word, the topic that drives it hardest, or -1 if its leak or another word does."""
    leaks = network.leaks[words] / network.exposure.dilutions(np.array([len(words)]))
    others = np.vstack([leaks, weights[words].toarray()]).max(axis=0)
    drives = np.vstack([others, weights[network.n_visible + topics].toarray()])
    return np.asarray(np.r_[-1, topics][drives.argmax(axis=0)])


def explanations_as_text(model: TopicModel, record: Record) -> str:
    """The best in full, and each other as the topics that it adds and removes."""
    explanations, named = record["explanations"], model.named_topics
    join = model.encoder.comma.join

    def line(sign: str, topic: Record) -> str:
        words = join(topic["words"]) or "unused: it has no words"
        label = f"{topic['name']} ({words})" if topic["id"] in named else words
        explains = f"  -> {join(topic['explains'])}" if topic["explains"] else ""
        return f"   {sign} {topic['id']:>4}  {label}{explains}"

    best = {topic["id"]: topic for topic in explanations[0]["topics"]}
    lines = [f"{'Present' if model.is_table else 'Words'}: {join(record['words']) or 'none'}"]
    if gaps := record["unobserved"]:
        more = len(gaps) - _GAPS_SHOWN
        lines += [f"Not recorded: {join(gaps[:_GAPS_SHOWN])}" + f", and {more:,} more" * (more > 0)]
    for rank, each in enumerate(explanations, 1):
        topics = {topic["id"]: topic for topic in each["topics"]}
        labels = [topics[t]["name"] if t in named else f"topic {t}" for t in topics]
        odds = f"{each['relative_probability']:.3g} of the best" if rank > 1 else "the best"
        facts = f"{odds} (log joint {each['log_joint']:.2f}, {standing(each)})"
        lines += ["", f"{rank}. {' + '.join(labels) or 'nothing'}: {facts}"]
        if rank == 1:
            lines += [line(" ", topic) for topic in topics.values()]
        lines += [line("+", topics[number]) for number in each["added"]]
        lines += [line("-", best[number]) for number in each["removed"]]
    bound = record["log_likelihood_bound"]
    lines += ["", f"Summed, they put the log likelihood at {bound:.2f} or more."]
    return "\n".join(map(printable, lines))
