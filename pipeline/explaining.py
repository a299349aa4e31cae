"""A document's likeliest sets of topics, for people and for programs."""

import math

import numpy as np
from scipy import sparse

from noisyor.mbest.explanations import m_best
from noisyor.network.arrays import Floats, Ints
from noisyor.pipeline.assignments import Record, standing, warn_of_gaps
from noisyor.pipeline.model import TopicModel
from noisyor.pipeline.terminal import printable
from noisyor.progress import Progress

_TOP_WORDS = 6


def explanations_of(
    model: TopicModel, text: str, m: int, time_limit: float, progress: Progress
) -> Record:
    network, row = model.network_, model.binarize([text])
    columns = np.sort(row.indices)
    words = [model.encoder.words[column] for column in columns]
    if not words:
        progress.warn("The model knows no word of this text, so it explains an empty document.")
    with progress.task("Searching"):
        found = m_best(network, row, m, time_limit=time_limit)
    warn_of_gaps([each.gap for each in found], len(found), progress)

    names, top_words = model.topic_names_, model.top_words(_TOP_WORDS)
    weights, leaks = network.weights[network.n_visible :, columns], network.leaks[columns]
    best = found[0]
    explanations = []
    for each in found:
        topics = np.flatnonzero(each.state)
        causes = _main_causes(weights, leaks, topics)
        described = [
            {
                "id": topic,
                "name": names[topic],
                "words": top_words[topic],
                "explains": [words[place] for place in np.flatnonzero(causes == topic)],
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
    bound = float(np.logaddexp.reduce([each.log_joint for each in found]))
    return {"words": words, "log_likelihood_bound": bound, "explanations": explanations}


def _main_causes(weights: sparse.csr_array, leaks: Floats, topics: Ints) -> Ints:
    """For each word, the topic that drives it hardest, or -1 where its leak does."""
    drives = np.vstack([leaks, weights[topics].toarray()])
    return np.asarray(np.r_[-1, topics][drives.argmax(axis=0)])


def explanations_as_text(record: Record) -> str:
    """The best in full, and each other as the topics that it adds and removes."""
    explanations = record["explanations"]
    best = {topic["id"]: topic for topic in explanations[0]["topics"]}
    lines = [f"Words: {' '.join(record['words']) or 'none'}"]
    for rank, each in enumerate(explanations, 1):
        topics = {topic["id"]: topic for topic in each["topics"]}
        odds = f"{each['relative_probability']:.3g} of the best" if rank > 1 else "the best"
        listed = f"Topics {', '.join(map(str, topics))}" if topics else "No topics"
        lines += [
            "",
            f"{rank}. {listed}: {odds} (log joint {each['log_joint']:.2f}, {standing(each)})",
        ]
        if rank == 1:
            lines += [_topic_line(" ", topic) for topic in topics.values()]
        lines += [_topic_line("+", topics[number]) for number in each["added"]]
        lines += [_topic_line("-", best[number]) for number in each["removed"]]
    bound = record["log_likelihood_bound"]
    lines += ["", f"Summed, they put the log likelihood at {bound:.2f} or more."]
    return "\n".join(map(printable, lines))


def _topic_line(sign: str, topic: Record) -> str:
    explains = f"  -> {' '.join(topic['explains'])}" if topic["explains"] else ""
    return f"   {sign} {topic['id']:>4}  {topic['name']} ({' '.join(topic['words'])}){explains}"
