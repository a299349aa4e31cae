"""A trained topic model: a network, and what turns text into its rows."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any, get_args

import numpy as np
import pyarrow as pa
from scipy import sparse

from noisyor import __version__, storage
from noisyor.errors import InputError, require
from noisyor.evaluation.hierarchy import with_themes
from noisyor.evaluation.top_words import column_reach, top_columns
from noisyor.network.arrays import Floats, Ints
from noisyor.network.documents import Documents
from noisyor.network.files import MODEL, NAMES_FILE, load_network, save_network
from noisyor.network.network import Network
from noisyor.network.unobserved import check_leaves
from noisyor.paths import AnyPath, as_path
from noisyor.preprocessing.graph.user_network import USUAL_LEAK, UserNetwork
from noisyor.preprocessing.meaning.files import landmark_parts, read_landmarks
from noisyor.preprocessing.reading.columns import listed
from noisyor.preprocessing.reading.tables import check_names
from noisyor.preprocessing.text_settings import TokenizerName
from noisyor.preprocessing.tokenizers import TOKEN_END
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.progress import SILENT, Progress, Warnings
from noisyor.storage import Manifest
from noisyor.topics.inputs import Table, Texts, as_rows
from noisyor.topics.main_topic import MainTopics
from noisyor.topics.manifest import ORIGIN, StoredModel
from noisyor.topics.names import (
    MOST_NAME_LENGTH,
    check_name,
    copy_aside,
    holds_only,
    names_file,
    read_names,
)

_WORDS_IN_A_NAME = 3
_WORDS_FOR_A_THEME = 12
STAGED = ".replacement"  # Where a new model waits while the old one goes.
_IN_MLFLOW = "artifacts/model"


class TopicModel:
    """What a model folder holds. `noisyor.load` wraps it in an estimator."""

    def __init__(
        self,
        network: Network,
        vocabulary: Vocabulary,
        frequencies: Floats,
        origin: Manifest,
        given_names: Mapping[int, str] | None = None,
    ) -> None:
        self.network_ = network
        self.vocabulary_ = vocabulary.word_columns
        self.encoder = vocabulary
        self.frequencies = frequencies
        self.origin = origin
        self._given_names = dict(given_names or {})

    @property
    def n_documents(self) -> int:
        """How many it was trained on, with those of any model that it continues."""
        return int(self.origin["documents"])

    @property
    def text_columns(self) -> tuple[str, ...]:
        """Those of the training files."""
        return tuple(self.origin.get("text_columns", ()))

    @property
    def is_table(self) -> bool:
        return self.encoder.tokenizer == "table"

    @property
    def has_user_structure(self) -> bool:
        """Whether the user wrote its structure."""
        return "topic_names" in self.origin

    @property
    def has_names(self) -> bool:
        """A bare matrix's columns have only numbers."""
        return bool(self.origin.get("named_columns", True))

    @cached_property
    def default_names(self) -> list[str]:
        if self.has_user_structure:
            return list(self.origin["topic_names"])
        comma = self.encoder.comma
        first_theme = None if self.network_.outline is None else self.network_.structure.layers[0]
        names, taken = list[str](), set[frozenset[str]]()
        kept, categories = self.figure("kept_names"), self.figure("categories")
        for topic, best in enumerate(self.top_words(_WORDS_FOR_A_THEME)):
            words = self.encoder.as_terms(best, _WORDS_IN_A_NAME)
            chosen = tuple(words[:_WORDS_IN_A_NAME])
            if first_theme is not None and topic >= first_theme:  # It may not repeat a child.
                choices = combinations(words, _WORDS_IN_A_NAME)
                chosen = next((each for each in choices if frozenset(each) not in taken), chosen)
            taken.add(frozenset(chosen))
            name = comma.join(chosen)[:MOST_NAME_LENGTH].strip() or f"topic {topic}"
            names.append(categories[topic] or kept[topic] or name)
        return names

    @cached_property
    def topic_names_(self) -> list[str]:
        """The user may edit this list."""
        return [self._given_names.get(t, name) for t, name in enumerate(self.default_names)]

    @property
    def edited_names(self) -> dict[int, str]:
        pairs = enumerate(zip(self.topic_names_, self.default_names, strict=True))
        return {topic: name for topic, (name, default) in pairs if name != default}

    @property
    def named_topics(self) -> set[int]:
        """Those whose names are the user's, and not their top words."""
        if self.has_user_structure:
            return set(range(len(self.topic_names_)))
        return {
            *self.edited_names,
            *(t for t, name in enumerate(self.figure("categories")) if name),
        }

    def figure(self, name: str) -> list[Any]:
        """One of the manifest's lists by topic, or None for each if the model has none."""
        return list(self.origin.get(name) or [None] * self.network_.structure.n_hidden)

    @property
    def kinds(self) -> list[str]:
        """`topic`, `background` or `unused`. One that the user has named is always a `topic`."""
        named, is_used = self.named_topics, np.diff(column_reach(self.network_).indptr) > 0
        kinds = np.where(is_used, "topic", "unused").astype(object)
        kinds[np.array(self.figure("background"), bool)] = "background"
        kinds[sorted(named)] = "topic"
        return list(kinds)

    @property
    def shares(self) -> Floats:
        """Of its input's documents. Where they were not counted, as the network has it."""
        network = self.network_
        expected = sparse.csr_array(network.approximate_marginals()[None, network.n_visible :])
        counted = np.array(self.figure("shares"), np.float64)
        return np.where(np.isnan(counted), with_themes(network, expected).toarray()[0], counted)

    def main_topics(self) -> MainTopics:
        return MainTopics.of(self.network_, self.frequencies, self.kinds, self.encoder.landmarks)

    def continued(self, network: Network, frequencies: Floats, origin: Manifest) -> "TopicModel":
        """This model after more training, on documents that the last two arguments describe."""
        sizes = [self.n_documents, origin["documents"]]
        mean = np.average([self.frequencies, frequencies], 0, sizes)
        origin = self.origin | origin | {"documents": sum(sizes)}
        for outdated in ("previous_ids", "kept_names", "shares", "main_shares", "held_out_novelty"):
            origin.pop(outdated, None)
        return TopicModel(network, self.encoder, mean, origin, self.edited_names)

    def with_words(self, words: list[str]) -> "TopicModel":
        vocabulary, origin = (
            replace(self.encoder, words=tuple(words)),
            self.origin | {"named_columns": True},
        )
        return TopicModel(self.network_, vocabulary, self.frequencies, origin, self.edited_names)

    def with_embeddings(self, source: Any) -> "TopicModel":
        """With its own encoder, from wherever `source` has it."""
        landmarks = self.encoder.landmarks
        if landmarks is None:
            raise InputError("The model reads words alone; leave out the embeddings, or fit again.")
        if (found := landmarks.with_encoder(source)) is landmarks:
            return self
        model = copy(self)
        model.encoder = replace(self.encoder, landmarks=found)
        return model

    def as_read(self, texts: Texts) -> Texts:
        """A model of texts reads a list of tokens as a text."""
        if texts.are_tokens and self.encoder.tokenizer not in ("given", "table"):
            return Texts([text.replace(TOKEN_END, " ") for text in texts.values], False)
        return texts

    def encode(self, texts: Texts) -> tuple[Documents, Ints]:
        """The rows, and each text's number of unknown tokens."""
        texts = self.as_read(texts)
        batches = [(pa.array([], pa.string()), None), *texts.with_vectors()]
        found = (self.encoder.encode_counting(batch, 0, given) for batch, given in batches)
        parts, unknown = zip(*found, strict=True)
        documents = replace(Documents.concatenate(parts), ids=np.arange(len(texts.values)))
        return documents, np.concatenate(unknown)

    def documents(self, rows: Texts | Table) -> Documents:
        if isinstance(rows, Texts):
            documents, unknown = self.encode(rows)
            for row in np.flatnonzero(unknown)[:1] if self.is_table else ():
                raise InputError(
                    f"Row {row} names something that is not among this model's columns "
                    f"({listed(self.encoder.words)}); pass a table, or lists of those names."
                )
            return documents
        if rows.names and self.has_names:
            rows = rows.arranged(self.encoder.words)
        found, needed = rows.present.shape[1], self.network_.n_visible
        require(
            found == needed,
            f"X has {found} features, but NoisyOR is expecting {needed} features as input.",
        )
        documents = rows.documents
        check_leaves(self.network_.structure, documents, self.encoder.words)
        return documents

    def binarize(self, X: Any) -> sparse.csr_array:
        return self.documents(as_rows(X)).to_matrix(self.network_.n_visible)

    def top_words(self, count: int = 10) -> list[list[str]]:
        """The best words of each topic, through all layers from the words upward."""
        require(count >= 1, f"The number of words must be at least 1, not {count}.")
        columns = top_columns(self.network_, self.frequencies, count)
        return [[self.encoder.words[column] for column in topic] for topic in columns]

    def save(
        self,
        folder: str | os.PathLike[str] | AnyPath,
        overwrite: bool = False,
        progress: Progress = SILENT,
    ) -> None:
        place, names = as_path(folder), self.topic_names_
        require(
            len(names) == self.network_.structure.n_hidden,
            f"There are {len(names)} names for {self.network_.structure.n_hidden} topics.",
        )
        checked = [check_name(name, topic) for topic, name in enumerate(names)]
        require(not place.is_file(), f"{place} is a file; name a folder.")
        require(not MODEL.is_complete(place / "model"), f"{place} is a run; name its model folder.")
        staged = place / STAGED
        MODEL.check(place)
        require(
            overwrite or not (MODEL.is_complete(place) or MODEL.is_complete(staged)),
            f"{place} holds a model; choose another, or pass overwrite=True.",
        )
        fields = {
            "tokenizer": self.encoder.tokenizer,
            "max_tokens": self.encoder.max_tokens,
            "vocabulary": self.encoder.words,
            "frequencies": self.frequencies.tolist(),
        } | self.encoder.learned()
        arrays, described = landmark_parts(self.encoder.landmarks)
        # The old model stays whole until the new one is, and a crash leaves one of the two.
        for target in (staged, place) if MODEL.is_complete(place) else (place,):
            _keep_edited_names(target, checked, progress)
            files = {NAMES_FILE: names_file(checked)} | arrays
            save_network(self.network_, target, MODEL, self.origin | fields | described, files)
        _keep_edited_names(staged, checked, progress)
        MODEL.discard(staged)

    def __repr__(self) -> str:
        return f"TopicModel(words={len(self.vocabulary_)}, topics={self.network_.structure.layers})"


def discard_model(folder: AnyPath, progress: Progress) -> None:
    for place in (folder / STAGED, folder):
        _keep_edited_names(place, (), progress)
        MODEL.discard(place)


def _keep_edited_names(folder: AnyPath, lasting: Sequence[str], progress: Progress) -> None:
    """Copy the names aside, unless all that the user typed is among the `lasting` ones."""
    if not (MODEL.manifest in MODEL.own_files(folder) and (folder / NAMES_FILE).is_file()):
        return
    with suppress(InputError):  # What cannot be read may have been edited.
        defaults = load_without_names(folder).default_names
        if holds_only(folder, len(defaults), {*defaults, *lasting}):
            return
    progress.note(f"The earlier model's names are kept in {copy_aside(folder)}.")


def untrained(own: UserNetwork, progress: Progress) -> TopicModel:
    """The model of a network whose weights are all given. Its leaves are the columns."""
    require(
        own.has_all_weights, "The network lacks some weights; give them all, or train it first."
    )
    if own.without_leak:
        progress.warn(
            f"No leak is given for {listed(own.without_leak)}, so it is {USUAL_LEAK}. To set "
            "one, add a row with no parent."
        )
    network, columns, topics = own.build(own.leaves)
    check_names(columns)
    facts = {"noisyor_version": __version__, "documents": 0, "topic_names": topics}
    frequencies = network.approximate_marginals()[: len(columns)]
    return TopicModel(network, Vocabulary("table", columns, None), frequencies, facts)


def load(folder: str | os.PathLike[str] | AnyPath, progress: Progress = SILENT) -> TopicModel:
    """Open a model folder, the model of a run folder, or a network's file."""
    path = as_path(folder)
    if path.is_file():
        if path.name in (MODEL.manifest, NAMES_FILE):
            return load(path.parent)
        require(
            path.name.lower().endswith((".csv", ".tsv", ".jsonl", ".parquet")),
            f"{path} is no model; name a model's folder, a run's folder or a network's CSV file.",
        )
        return untrained(UserNetwork.read(str(path)), progress)
    inner = ("model", _IN_MLFLOW, f"model/{_IN_MLFLOW}", STAGED, f"model/{STAGED}")
    found = next(filter(MODEL.is_complete, [path, *(path / name for name in inner)]), None)
    if found is None:
        require(
            not (path / "seeds").is_dir(),
            f"{path} holds a sweep; name one of its runs, which are in {path / 'seeds'}.",
        )
        raise InputError(
            f"{path} holds no finished model; name the --out folder of a run that has ended."
        )
    model = load_without_names(found)
    model.encoder.warn_if_read_otherwise(Warnings() if progress is SILENT else progress)
    names = read_names(found, model.network_.structure.n_hidden)
    return TopicModel(model.network_, model.encoder, model.frequencies, model.origin, names)


def load_without_names(path: AnyPath) -> TopicModel:
    """Of a model folder, all that the user does not edit."""
    network, manifest = load_network(path, MODEL, "tokenizer")
    require(
        manifest["tokenizer"] in get_args(TokenizerName),
        f"{path} uses the tokenizer {manifest['tokenizer']!r}, which this release lacks; upgrade "
        "noisyor.",
    )
    stored = storage.checked(manifest, StoredModel, path / MODEL.manifest)
    landmarks = read_landmarks(path, manifest)
    try:
        vocabulary = replace(stored.vocabulary_of(network), landmarks=landmarks)
        if vocabulary.n_landmarks != network.n_landmarks:
            raise ValueError("its landmarks do not fit its network")
    except ValueError as error:
        raise storage.damaged(path / MODEL.manifest, str(error)) from error
    origin = {key: manifest[key] for key in ORIGIN if key in manifest}
    return TopicModel(network, vocabulary, np.array(stored.frequencies), origin)
