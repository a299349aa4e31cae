"""Small generated corpora, and a listener to what is said about them."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from noisyor.inference.interface import Posterior
from noisyor.inference.numba_engine.statistics import CpuStatistics
from noisyor.network.documents import Documents
from noisyor.preprocessing.in_memory import HeldSplit
from noisyor.preprocessing.prepare import tokenise_corpus
from noisyor.preprocessing.reading.pieces import PIECE_BYTES
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.sharding import write_shards
from noisyor.preprocessing.shards import Split, write_shard
from noisyor.preprocessing.survey import survey_corpus
from noisyor.preprocessing.text_settings import TextSettings
from noisyor.progress import Progress
from noisyor.threads import Threads
from noisyor.training.adam import initial_state
from noisyor.training.callbacks import Callback
from noisyor.training.ownership import OwnedShards
from noisyor.training.process_group import ALONE
from noisyor.training.steps import take_steps
from tests import oracles


class Listener(Progress):
    def __init__(self):
        self.notes, self.warnings = [], []
        self.note, self.warn = self.notes.append, self.warnings.append


class Rounds(Callback):
    def __init__(self):
        self.states = []

    def after_round(self, state):
        self.states.append(state.search)


THEMES = [
    {"bear", "tiger", "wolf", "otter", "lynx", "moose"},
    {"carrot", "tomato", "onion", "leek", "radish", "bean"},
    {"violin", "flute", "cello", "drum", "harp", "oboe"},
    {"granite", "basalt", "slate", "marble", "flint", "chalk"},
]


def themed(n_documents, seed=0):
    """Each document switches on any number of the themes, and has a little noise."""
    random = np.random.default_rng(seed)
    documents = []
    for _ in range(n_documents):
        rates = np.where(random.random(len(THEMES)) < 0.3, 0.7, 0.01)
        words = [
            word
            for theme, rate in zip(THEMES, rates, strict=True)
            for word in sorted(theme)
            if random.random() < rate
        ]
        documents.append(" ".join(["The", *words]))
    return documents


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def split_of(rows, folder, rows_per_shard):
    """A binary matrix as stored shards."""
    shards = list(oracles.as_documents(rows).batches(rows_per_shard))
    paths = [folder / f"{index}.parquet" for index in range(len(shards))]
    for path, documents in zip(paths, shards, strict=True):
        write_shard(path, documents)
    return Split(tuple(paths), tuple(map(len, shards)), rows.shape[1])


def shard(source, folder, text=None, seed=0, piece_bytes=PIECE_BYTES, rows_per_shard=1000, **data):
    settings, text = DataSettings(str(source), **data), text or TextSettings()
    with tempfile.TemporaryDirectory() as scratch:
        survey = survey_corpus(settings, seed, Path(scratch), piece_bytes=piece_bytes)
        tokenised = tokenise_corpus(survey.corpus, text)
        return write_shards(tokenised, folder, rows_per_shard=rows_per_shard)


def rows_of(shards, split):
    """Each row's words by its id, in stored order."""
    documents, words = Documents.concatenate(list(split)), np.array(shards.vocabulary.words)
    parts = np.split(words[documents.words], documents.starts[1:-1])
    return dict(zip(documents.ids.tolist(), map(set, parts), strict=True))


def files_of(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("[!.]*") if p.is_file()}


def held(rows, rows_per_shard=10**6):
    """A binary matrix as shards in memory."""
    return HeldSplit.of(oracles.as_documents(rows), rows.shape[1], rows_per_shard)


def adam_steps(engine, network, corpus, settings, state=None, group=ALONE):
    shards = OwnedShards(corpus, group)
    rows = settings.rows_per_batch(shards.n_rows, engine.full_batch, engine.least_batch)
    state = state or initial_state(network, settings, 0, rows)
    return take_steps(engine, network, shards, settings, 0, state)


class Informed:
    """Stands in for a choice of engine, and answers with the rows' true states."""

    description, statistics = "informed", CpuStatistics(Threads(1))

    arrays = "numpy"

    def __init__(self, states):
        self.states = sparse.csr_array(states)

    def make(self, *_):
        return self

    structure, rewired = None, make

    def infer(self, parameters, documents, *_):
        return Posterior(self.states[documents.ids], None, None, np.zeros(len(documents)))


def dated(n_documents, seed=0):
    """Texts and their years. Music goes from a twentieth of them to a half, and the rest stay."""
    random = np.random.default_rng(seed)
    years, texts = random.integers(1990, 2020, n_documents), []
    for year in years:
        on = random.random(len(THEMES)) < [0.3, 0.3, 0.05 + 0.015 * (year - 1990), 0.3]
        words = [
            w
            for t, rate in zip(THEMES, np.where(on, 0.7, 0.01), strict=True)
            for w in sorted(t)
            if random.random() < rate
        ]
        texts.append(" ".join(["The", *random.permutation(words)]))
    return texts, years
