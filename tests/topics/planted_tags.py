"""A model whose topics are known, and rows whose tags are planted, so that nothing is trained."""

import numpy as np
from scipy import sparse

from noisyor import Network
from noisyor.network.documents import Documents
from noisyor.network.structure import Structure
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.topics.comparison import compare_groups
from noisyor.topics.grouping import group_rows
from noisyor.topics.model import TopicModel
from noisyor.topics.tagged_rows import TaggedRows

WORDS_A_TOPIC, N_FILLERS = 8, 100


def model_of(n_topics, n_fillers=N_FILLERS):
    """Topic `t` has the words from `8 * t` on, in that order. Fillers end the vocabulary."""
    n_own = n_topics * WORDS_A_TOPIC
    n_words, words = n_own + n_fillers, np.arange(n_own)
    structure = Structure.build(n_words, [n_topics], n_words + words // WORDS_A_TOPIC, words)
    weights = 1 - 0.05 * (words % WORDS_A_TOPIC)
    network = Network(structure, np.r_[weights, np.full(n_words + n_topics, 0.01)])
    vocabulary = Vocabulary("unicode", tuple(f"w{word}" for word in range(n_words)), None)
    return TopicModel(network, vocabulary, np.full(n_words, 0.05), {"documents": 1})


def words_of(on, random, filler=0.3, own=0.5):
    """(rows, words), of bool. The rates may differ by row."""
    topical = np.where(on.repeat(WORDS_A_TOPIC, axis=1), own, 0.005)
    rates = np.hstack([topical, np.ones((len(on), N_FILLERS)) * filler])
    return random.random(rates.shape) < rates


def mentions_of(words):
    return words[:, :-N_FILLERS].reshape(len(words), -1, WORDS_A_TOPIC)[..., :5].sum(axis=2) >= 2


def tagged(words, on):
    return TaggedRows(Documents.from_matrix(sparse.csr_array(words)), sparse.csr_array(on))


def compared(words, on, by, witnesses=None, **options):
    witnesses = np.arange(len(on)) if witnesses is None else witnesses
    model, columns = model_of(on.shape[1]), [group_rows(by)]
    return compare_groups(model, [tagged(words, on)], witnesses, columns, **options)[0]
