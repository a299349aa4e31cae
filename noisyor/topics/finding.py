"""Topics by a word or a text, a topic's best documents, and documents that are like a text."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from noisyor.errors import InputError, require
from noisyor.evaluation.report.documents import merits
from noisyor.evaluation.top_words import column_reach, word_reach
from noisyor.network.arrays import Floats, Ints
from noisyor.network.documents import Documents
from noisyor.preprocessing.meaning.vectors import Points, cosines
from noisyor.topics.inputs import Table, Texts, as_text
from noisyor.topics.model import TopicModel
from noisyor.topics.tagging import Tagger

Scorer = Callable[[Documents, Texts | Table], Floats]  # It gets the rows, and what they were.
Payload = TypeVar("Payload")
_LEAST_SCORE = 0.05  # Of the best topic's. Most words have faint edges from many.
_OF_A_THEME = 0.5  # What a theme, or background, counts beside a topic.
_OF_THE_WORDS = 0.1  # The most that they add to a squared cosine, where there is an encoder.
_OF_A_PHRASE = 0.3  # What a phrase that holds the word counts beside the word.
_WORDS_SHARE = 0.5  # Of the likeness of two documents. The rest is that of their topics.
_SHARPNESS = 1.5  # The power of a topic's evidence, so that one stray word counts for little.


def check_topic(model: TopicModel, topic: object) -> int:
    count = model.network_.structure.n_hidden
    require(
        isinstance(topic, int | np.integer) and not isinstance(topic, bool) and 0 <= topic < count,
        f"There is no topic {topic!r}; the ids run from 0 to {count - 1}.",
    )
    return int(topic)  # type: ignore[call-overload, no-any-return]


def _query_row(model: TopicModel, query: object) -> Documents:
    require(isinstance(query, str), f"The query must be a text, not a {type(query).__name__}.")
    return model.encoder.encode_words(pa.array([model.encoder.respelt(as_text(query, 0))]))


def _query_vector(model: TopicModel, query: str) -> Points | None:
    """None unless the model has an encoder."""
    landmarks = model.encoder.landmarks
    if landmarks is None or landmarks.encoder is None or not query.strip():
        return None
    return landmarks.vectors_of([as_text(query, 0)]).wholes


def _topics_near(model: TopicModel, point: Points) -> Floats:
    """Each topic's cosine with the point, where a topic is the mean of its landmarks."""
    landmarks = model.encoder.landmarks
    assert landmarks is not None
    centres = landmarks.means(column_reach(model.network_))
    return np.maximum(cosines(centres, landmarks.placed(point)).ravel(), 0).astype(np.float64)


def find_topics(model: TopicModel, query: str, count: int | None = None) -> Ints:
    """By a name of the user's, by meaning, and by how near each topic's head the words stand."""
    network, wanted = model.network_, np.zeros(model.network_.n_visible)
    asked = (
        set(query.casefold().split()) if len(words := _query_row(model, query).words) < 4 else set()
    )
    if model.encoder.rules and model.encoder.rules.negation:  # Every negated term holds one.
        asked -= dict(model.encoder.rules.negation.signs).keys()
    for phrase, column in model.encoder.columns.items():
        if " " in phrase and not asked.isdisjoint(phrase.casefold().split()):
            wanted[column] = _OF_A_PHRASE
    wanted[words] = 1
    merit = word_reach(network)
    merit.data *= np.log1p(merit.data / model.frequencies[merit.indices])
    scores = (merit @ wanted) / np.sqrt(merit.max(axis=1).toarray().ravel() + 1e-12)
    if (point := _query_vector(model, query)) is not None:
        scores = _topics_near(model, point) ** 2 + _OF_THE_WORDS * scores / max(scores.max(), 1)
    scores[network.structure.layers[0] :] *= _OF_A_THEME
    scores[np.array(model.kinds) != "topic"] *= _OF_A_THEME
    best = scores.max()
    for topic in model.named_topics:
        if query.strip() and query.strip().casefold() in model.topic_names_[topic].casefold():
            scores[topic] += best + 1
    return np.argsort(-scores, kind="stable")[: (scores > _LEAST_SCORE * best).sum()][:count]


def topic_scorer(model: TopicModel, topic: int, tagger: Tagger) -> Scorer:
    """Documents that have the topic come first, and among them those richest in its words."""
    topic = check_topic(model, topic)

    def score(documents: Documents, _: Texts | Table) -> Floats:
        rows, shape = np.arange(len(documents)), (len(documents), topic + 1)
        cells = sparse.csr_array((np.ones(len(rows)), (rows, np.full(len(rows), topic))), shape)
        richness = merits(model.network_, model.frequencies, documents, cells).sum(axis=1)
        is_on = tagger.tag(documents, 0.5).probabilities[:, [topic]].toarray().ravel() > 0
        return np.asarray(richness + is_on)

    return score


def similarity_scorer(model: TopicModel, query: str) -> Scorer:
    """The cosine of the encoder's vectors, if the model has one.

    Otherwise it is a mean of two: of the words by their rarity, and of the topics they point to.
    """
    asked, n_words = _query_row(model, query), model.network_.n_visible
    if (point := _query_vector(model, query)) is not None:
        return partial(_likeness, model, point)
    require(len(asked.words), "The query holds no word that the model knows; use other words.")
    rarity = sparse.diags_array(-np.log(model.frequencies))
    evidence = word_reach(model.network_)[np.flatnonzero(np.array(model.kinds) == "topic")]
    evidence.data = np.log1p(evidence.data / model.frequencies[evidence.indices])

    def vectors(documents: Documents) -> sparse.csr_array:
        rows = documents.to_matrix(n_words)
        parts = _unit(rows @ rarity), _unit((rows @ evidence.T).power(_SHARPNESS))
        return sparse.hstack(
            [np.sqrt(_WORDS_SHARE) * parts[0], np.sqrt(1 - _WORDS_SHARE) * parts[1]], "csr"
        )

    target = vectors(asked).toarray().ravel()
    return lambda documents, _: np.asarray(vectors(documents) @ target)


def _likeness(model: TopicModel, point: Points, _: Documents, given: Texts | Table) -> Floats:
    landmarks = model.encoder.landmarks
    if landmarks is None or isinstance(given, Table):
        raise InputError("A search by meaning needs texts, and not a matrix.")
    return landmarks.vectors_of(given.values, given.vectors).likeness(point)


def _unit(rows: sparse.csr_array) -> sparse.csr_array:
    return sparse.diags_array(1 / np.sqrt(rows.power(2).sum(axis=1) + 1e-300)) @ rows


class Found(NamedTuple, Generic[Payload]):
    row: int
    score: float
    payload: Payload


def best_rows(
    batches: Iterable[tuple[Floats, Callable[[int], Payload]]], count: int
) -> list[Found[Payload]]:
    """Each batch has its rows' scores, and a way to fetch what is kept of one. 0 is no match."""
    require(
        isinstance(count, int | np.integer) and count >= 1,
        f"count must be at least 1, not {count!r}.",
    )
    best, first = list[Found[Payload]](), 0
    for scores, fetch in batches:
        chosen = np.argsort(-scores, kind="stable")[: min(count, (scores > 0).sum())].tolist()
        best += [Found(first + at, float(scores[at]), fetch(at)) for at in chosen]
        best, first = sorted(best, key=lambda found: -found.score)[:count], first + len(scores)
    return best
