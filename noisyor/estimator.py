"""`NoisyOR`, the scikit-learn estimator."""

import os
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags as EstimatorTags
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from noisyor.errors import require
from noisyor.evaluation.affinity import affinities
from noisyor.evaluation.prediction import predict_unobserved
from noisyor.evaluation.top_words import top_columns
from noisyor.inference.engines import EngineChoice
from noisyor.network.arrays import Floats, Ints
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.pipeline import in_memory
from noisyor.pipeline.config.overrides import as_flat, flatten, resolve
from noisyor.pipeline.config.settings import Config
from noisyor.preprocessing.graph.user_network import UserNetwork
from noisyor.preprocessing.reading.tables import check_names
from noisyor.progress import Progress, Warnings
from noisyor.terminal import Terminal
from noisyor.threads import usable_cores
from noisyor.topics import model, parameters
from noisyor.topics.edits import Edits
from noisyor.topics.inputs import Table, Texts, as_rows
from noisyor.topics.model import TopicModel
from noisyor.topics.questions import Questions, document_codes
from noisyor.topics.tagging import THRESHOLD, Tags, check_threshold

_SECTIONS = ("text.", "graph.", "train.")


class NoisyOR(Questions, Edits, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A deep noisy-OR topic model, in which a document switches on any number of topics.

    `X` is a list of texts, a list of lists of tokens, a matrix in which positive means present, or
    a table of such columns, which are matched by name. In the methods' examples, `model` was fitted
    to `texts` about animals, vegetables, music and rocks, which have their `years`.

    Parameters
    ----------
    topics : "auto", int or list of int, optional
        The hidden layers' widths, from the words upward. With "auto", the default preset's, the
        rows choose the number of topics, and get an outline of themes over them.
    preset : {"default", "paper"}
        "paper" has the paper's preprocessing, graph and training.
    tokenizer : {"standard", "unicode", "paper", "tftext"}, optional
        None takes the preset's.
    seed_words : list of lists of str, optional
        Topic `t` is pinned to the list `t`.
    network : path, table or list, optional
        Your own edges, each (parent, child[, weight[, frozen]]).
    unobserved : bool
        Whether an empty cell means "not recorded". Otherwise it is refused.
    output : {"probability", "affinity"}
        What `transform` gives. An affinity is a graded closeness, on which classifiers do
        better.
    threshold : float
        The least probability that `transform` keeps.
    settings : dict, optional
        Any of the command's `text.`, `graph.` and `train.` settings, by dotted name.
    engine : {"auto", "numba", "cuda", "jax", "pgmax"}
    n_jobs : int, optional
        CPU threads. None and -1 use every core. It never changes a result.
    random_state : int or RandomState, optional
        Decides the graph and the batches.
    verbose : bool
        Whether to show progress on standard error.
    language : str, optional
        A code such as "de", for stop words and word forms. None goes by the commonest words.
    grow : bool
        Whether `partial_fit` may add words and topics.

    Examples
    --------
    >>> model = noisyor.NoisyOR([4], random_state=0).fit(texts)
    >>> sorted(model.top_words(6)[model.predict(["a harp"])[0]])
    ['cello', 'drum', 'flute', 'harp', 'oboe', 'violin']
    """

    # For an estimator that was pickled without them.
    language: str | None = None
    grow: bool = False

    def __init__(
        self,
        topics: int | Sequence[int] | str | None = None,
        *,
        preset: str = "default",
        tokenizer: str | None = None,
        seed_words: Sequence[Sequence[str]] | None = None,
        network: Any = None,
        unobserved: bool = False,
        output: str = "probability",
        threshold: float = THRESHOLD,
        settings: Mapping[str, Any] | None = None,
        engine: str = "auto",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
        language: str | None = None,
        grow: bool = False,
    ) -> None:
        self.topics, self.preset, self.tokenizer = topics, preset, tokenizer
        self.seed_words, self.network, self.unobserved = seed_words, network, unobserved
        self.output, self.threshold = output, threshold
        self.settings, self.engine, self.n_jobs = settings, engine, n_jobs
        self.random_state, self.verbose = random_state, verbose
        self.language, self.grow = language, grow

    def fit(self, X: Any, y: None = None, *, documents: Any = None) -> Self:
        """Learn the vocabulary and the topics, from the start.

        Parameters
        ----------
        X : texts, tokens, matrix or table
        y : None
            Ignored.
        documents : array-like, optional
            If the rows are passages, the document of each. Validation takes whole documents.

        Returns
        -------
        NoisyOR
            This estimator.

        Examples
        --------
        >>> noisyor.NoisyOR(random_state=0).fit(texts).network_.structure.layers[0]
        4
        """
        rows = as_rows(X, self.unobserved)
        config = self._config(isinstance(rows, Texts) and rows.are_tokens)
        homes = _passage_of(rows, documents)
        return self._adopt(
            in_memory.fit_model(rows, homes, config, self._given(), self._progress())
        )

    def fit_transform(self, X: Any, y: None = None, *, documents: Any = None) -> sparse.csr_array:
        """Fit, and give the rows' topics.

        Parameters
        ----------
        X : texts, tokens, matrix or table
        y : None
            Ignored.
        documents : array-like, optional
            If the rows are passages, the document of each. Validation takes whole documents.

        Returns
        -------
        scipy.sparse.csr_array of shape (rows, topics)

        Examples
        --------
        >>> noisyor.NoisyOR([4], random_state=0).fit_transform(texts[:300]).shape
        (300, 4)
        """
        X = list(X) if hasattr(X, "__next__") else X  # It is read twice.
        return self.fit(X, documents=documents).transform(X)

    def partial_fit(self, X: Any, y: None = None, *, documents: Any = None) -> Self:
        """Learn from more rows, keeping the topics and their names. At first it is `fit`.

        With `grow`, new words and topics are added, and `previous_ids_` says which are new.

        Parameters
        ----------
        X : texts, tokens, matrix or table
        y : None
            Ignored.
        documents : array-like, optional
            If the rows are passages, the document of each. Validation takes whole documents.

        Returns
        -------
        NoisyOR
            This estimator.

        Examples
        --------
        >>> sport = ["goal, referee", "striker, goal", "referee, striker"] * 30
        >>> model.set_params(grow=True).partial_fit(sport).previous_ids_
        [[0], [1], [2], [3], []]
        """
        if not hasattr(self, "_model"):
            return self.fit(X, documents=documents)
        config = self._config(False, self._model)
        rows = as_rows(X, self.unobserved)
        learn = in_memory.grow_model if self.grow else in_memory.continue_model
        homes = _passage_of(rows, documents)
        return self._adopt(learn(self._model, rows, homes, config, self._progress()))

    def transform(self, X: Any) -> sparse.csr_array:
        """Give each topic's probability of being on, from `threshold` up, or its affinity.

        Parameters
        ----------
        X : texts, tokens, matrix or table

        Returns
        -------
        scipy.sparse.csr_array of shape (rows, topics)
            Or a DataFrame, after `set_output`.

        Examples
        --------
        >>> model.transform(["wolf, lynx, otter, harp, oboe, flute"]).data.round().tolist()
        [1.0, 1.0]
        """
        self._check_output()
        if self.output == "affinity":
            found = affinities(self.network_, self._fitted().frequencies, self.binarize(X))
        else:
            found = self._tags(X, self.threshold).probabilities
        # `set_output` makes a DataFrame of the result, and takes no sparse one.
        wanted = getattr(self, "_sklearn_output_config", {}).get("transform")
        return (
            found if (wanted or get_config()["transform_output"]) == "default" else found.toarray()
        )

    def predict(self, X: Any) -> Ints:
        """Give each row's main topic: of the first layer, and the nearest if none is on.

        Parameters
        ----------
        X : texts, tokens, matrix or table

        Returns
        -------
        ndarray of int of shape (rows,)
            -1 where the model knows no word.

        Examples
        --------
        >>> first, second, unknown = model.predict(["a harp", "a drum", "a zebra"]).tolist()
        >>> first == second, unknown
        (True, -1)
        """
        documents = self._documents(X)
        tags = self._tagger().tag(documents)
        return self._fitted().main_topics().choose(documents, tags.probabilities)

    def score_samples(self, X: Any) -> Floats:
        """Give each row's Elbo (evidence lower bound), which is at most its log likelihood.

        Parameters
        ----------
        X : texts, tokens, matrix or table

        Returns
        -------
        ndarray of shape (rows,)
            In nats.

        Examples
        --------
        >>> fitting, odd = model.score_samples(["harp oboe drum flute", "harp wolf leek slate"])
        >>> bool(fitting > odd)
        True
        """
        return self._tags(X, 1).elbo

    def score(self, X: Any, y: None = None) -> float:
        """Give the mean Elbo. It compares only models that have the same vocabulary.

        Parameters
        ----------
        X : texts, tokens, matrix or table
        y : None
            Ignored.

        Returns
        -------
        float

        Examples
        --------
        >>> -10 < model.score(texts) < 0
        True
        """
        return float(self.score_samples(X).mean())

    def binarize(self, X: Any) -> sparse.csr_array:
        """Give the rows as training saw them.

        Parameters
        ----------
        X : texts, tokens, matrix or table

        Returns
        -------
        scipy.sparse.csr_array of shape (rows, words)
            Of 0 and 1.

        Examples
        --------
        >>> model.binarize(["The harp, the harp and the wolf"]).nnz
        2
        """
        return self._documents(X).to_matrix(self.network_.n_visible)

    def count_unknown(self, X: Any) -> Ints:
        """Count each text's tokens outside the vocabulary, stop words among them.

        Parameters
        ----------
        X : texts or tokens

        Returns
        -------
        ndarray of int of shape (rows,)

        Examples
        --------
        >>> model.count_unknown(["the zebra and wolf"]).tolist()
        [3]
        """
        texts = as_rows(X)
        require(isinstance(texts, Texts), "Only texts and tokens can hold unknown words.")
        return self._fitted().encode(texts)[1]  # type: ignore[arg-type]

    def predict_unobserved(self, X: Any) -> Any:
        """Fill each empty cell with its probability of being present, given its row.

        Parameters
        ----------
        X : matrix or table

        Returns
        -------
        ndarray or DataFrame of shape (rows, columns)
            0 and 1 elsewhere. The columns are in the model's order.

        Examples
        --------
        >>> edges = [("flu", "fever", 3), ("flu", "cough", 3), ("", "flu", 0.2)]
        >>> edges += [("", "fever", 0.01), ("", "cough", 0.01)]
        >>> noisyor.NoisyOR(network=edges).predict_unobserved([[1, np.nan]]).round(1).tolist()
        [[1.0, 0.9]]
        """
        fitted = self._fitted()
        documents = fitted.documents(as_rows(X, unobserved=True))
        filled, gaps = documents.to_matrix(len(fitted.vocabulary_)).astype(float), documents.gaps
        engine = self._engine().make(fitted.network_.structure)
        ends = predict_unobserved(engine, fitted.network_, documents), gaps.words, gaps.starts
        dense = (filled + sparse.csr_array(ends, shape=filled.shape)).toarray()
        if hasattr(X, "iloc") and hasattr(X, "columns"):
            return type(X)(dense, index=X.index, columns=list(self.vocabulary_))
        return dense

    def sample(self, n_samples: int = 1) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Draw rows from the model. `random_state` decides which.

        Parameters
        ----------
        n_samples : int

        Returns
        -------
        words : scipy.sparse.csr_array of shape (rows, words)
        topics : scipy.sparse.csr_array of shape (rows, topics)
            Those that were on.

        Examples
        --------
        >>> [each.shape for each in model.sample(5)]
        [(5, 24), (5, 4)]
        """
        return self.network_.sample(n_samples, self._seed())

    def top_words(self, count: int = 10) -> list[list[str]] | list[list[int]]:
        """List each topic's best words, through every layer.

        Parameters
        ----------
        count : int

        Returns
        -------
        list of lists
            After fitting a bare matrix, of column numbers.

        Examples
        --------
        >>> min(min(words) for words in model.top_words(6))
        'basalt'
        """
        fitted = self._fitted()
        words = fitted.top_words(count)
        return (
            words if fitted.has_names else top_columns(fitted.network_, fitted.frequencies, count)
        )

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Any:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : list of str, optional
            A vectorizer's words, which then name the topics.

        Returns
        -------
        ndarray of str
            Each topic's id and name.

        Examples
        --------
        >>> model.rename_topics({0: "Mine"}).get_feature_names_out()[0]
        '0: Mine'
        """
        fitted, names = self._fitted(), self.topic_names_
        if input_features is not None and fitted.is_table:
            require(
                len(input_features) == fitted.network_.n_visible,
                f"input_features should have length equal to {fitted.network_.n_visible}.",
            )
            if not fitted.has_names:
                names = fitted.with_words(list(map(str, input_features))).topic_names_
        return np.array([f"{topic}: {name}" for topic, name in enumerate(names)], object)

    def set_words(self, words: Sequence[str]) -> Self:
        """Name the columns of the matrix that was fitted, so that a saved model has words.

        Parameters
        ----------
        words : list of str

        Returns
        -------
        NoisyOR
            This estimator.

        Examples
        --------
        >>> from sklearn.feature_extraction.text import CountVectorizer
        >>> counter = CountVectorizer(stop_words="english").fit(texts)
        >>> model = noisyor.NoisyOR([4], random_state=0).fit(counter.transform(texts))
        >>> "harp" in model.set_words(counter.get_feature_names_out()).vocabulary_
        True
        """
        fitted, names = self._fitted(), [str(word) for word in words]
        require(fitted.is_table, "A model of texts has its words already.")
        require(
            not isinstance(words, str) and len(names) == fitted.network_.n_visible,
            f"There are {len(names):,} words for {fitted.network_.n_visible:,} columns.",
        )
        check_names(tuple(names))
        return self._adopt(fitted.with_words(names))

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a model folder, which `noisyor.load` and the command open.

        Parameters
        ----------
        folder : str or path
        overwrite : bool
            Whether to replace a model that is there.

        Examples
        --------
        >>> model.save("my-model")
        """
        fitted = self._fitted()
        fitted.origin["estimator"] = parameters.as_stored(self.get_params(), fitted.origin)
        fitted.save(folder, overwrite, self._progress())

    @property
    def network_(self) -> Network:
        """The weights, and all that follows from them alone."""
        return self._fitted().network_

    @property
    def vocabulary_(self) -> dict[Any, int]:
        """Each word's column."""
        fitted = self._fitted()
        columns = fitted.vocabulary_
        return columns if fitted.has_names else {column: column for column in columns.values()}

    @property
    def topic_names_(self) -> list[str]:
        """A name for each topic. Edit the list, and `save` keeps the change."""
        return self._fitted().topic_names_

    @topic_names_.setter
    def topic_names_(self, names: Sequence[str]) -> None:
        own = self.topic_names_
        require(len(names) == len(own), f"There are {len(names)} names for {len(own)} topics.")
        own[:] = names

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> EstimatorTags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.sparse = inputs.positive_only = inputs.string = True
        inputs.allow_nan = bool(self.unobserved)
        return tags

    @property
    def _repr_html_(self) -> Any:
        return self._topics_as_html if hasattr(self, "_model") else super()._repr_html_

    def _repr_mimebundle_(self, **options: Any) -> Any:
        if hasattr(self, "_model"):
            return {"text/plain": repr(self), "text/html": self._topics_as_html()}
        return super()._repr_mimebundle_(**options)

    def _with_model(self, fitted: TopicModel) -> Self:
        return copy(self)._adopt(fitted)

    def _adopt(self, fitted: TopicModel) -> Self:
        self._model = fitted
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self, name):
                delattr(self, name)
        if fitted.is_table:
            self.n_features_in_ = fitted.network_.n_visible
            if fitted.has_names:
                self.feature_names_in_ = np.array(fitted.encoder.words, object)
        return self

    def _fitted(self) -> TopicModel:
        """A network with all its weights stands in until there has been training."""
        if not hasattr(self, "_model") and self.network is not None:
            source, ready = vars(self).get("_untrained", (None, None))
            if source is not self.network:
                ready = model.untrained(self._given(), self._progress())  # type: ignore[arg-type]
                self._untrained = (self.network, ready)
            return ready  # type: ignore[no-any-return]
        check_is_fitted(self)
        return self._model

    def _given(self) -> UserNetwork | None:
        source = self.network
        if source is None or isinstance(source, str | os.PathLike):
            return None if source is None else UserNetwork.read(os.fspath(source))
        require(
            hasattr(source, "__iter__") or hasattr(source, "to_pylist"),
            "network must be a file, a table or a list of (parent, child).",
        )
        if hasattr(source, "iloc"):
            source = source.to_dict("records")
        return UserNetwork.from_rows(source.to_pylist() if hasattr(source, "to_pylist") else source)

    def _documents(self, X: Any) -> Documents:
        return self._fitted().documents(as_rows(X, self.unobserved))

    def _tags(self, X: Any, threshold: float) -> Tags:
        documents = self._documents(X)
        return self._tagger(threshold).tag(documents)

    def _engine(self) -> EngineChoice:
        return EngineChoice(self.engine, self._threads())

    def _check_output(self) -> None:
        check_threshold(self.threshold)
        require(
            self.output in ("probability", "affinity"),
            f"output must be 'probability' or 'affinity', not {self.output!r}.",
        )

    def _seed(self) -> int:
        state = self.random_state
        is_number = isinstance(state, int | np.integer)
        return int(state if is_number else check_random_state(state).randint(2**31))  # type: ignore[arg-type]

    def _threads(self) -> int | None:
        jobs = self.n_jobs
        require(
            jobs is None or (isinstance(jobs, int) and jobs),
            "n_jobs must be a whole number, and not 0.",
        )
        return jobs if jobs is None or jobs > 0 else max(1, usable_cores() + 1 + jobs)

    def _progress(self) -> Progress:
        return Terminal() if self.verbose else Warnings()

    def _config(self, of_tokens: bool, earlier: TopicModel | None = None) -> Config:
        self._check_output()
        changes = as_flat(self.settings)
        for name in changes:
            require(
                name.startswith(_SECTIONS),
                f"settings takes text.*, graph.* and train.*, not {name!r}.",
            )
        named = {
            "preset": self.preset,
            "text.tokenizer": self.tokenizer or ("given" if of_tokens else None),
            "graph.topics": self.topics
            if isinstance(self.topics, str | None)
            else np.ravel(self.topics).tolist(),
            "text.language": self.language,
            "graph.seed_words": self.seed_words,
            "data.unobserved": self.unobserved,
            "engine": self.engine,
            "threads": self._threads(),
            "seed": self._seed(),
        }
        if earlier is not None:  # It keeps its own graph.
            named |= {"graph.topics": None, "graph.seed_words": None}
        elif self.network is not None:
            named["network"] = "given"
        chosen = {key: value for key, value in named.items() if value is not None}
        return resolve(
            chosen | changes, has_user_structure=earlier is not None and earlier.has_user_structure
        )


def _passage_of(rows: Texts | Table, documents: Any) -> Ints:
    """Each row's document, by number."""
    n_rows = len(rows.values) if isinstance(rows, Texts) else rows.present.shape[0]
    codes = np.arange(n_rows) if documents is None else document_codes(documents)
    require(len(codes) == n_rows, f"documents has {len(codes):,} values for {n_rows:,} rows.")
    return codes


def load(folder: str | os.PathLike[str]) -> NoisyOR:
    """Open a model.

    Parameters
    ----------
    folder : str or path
        A model's folder, a run's folder, or a network's file with all its weights.

    Returns
    -------
    NoisyOR

    Examples
    --------
    >>> model.save("my-model")
    >>> noisyor.load("my-model").topic_names_ == model.topic_names_
    True
    """
    fitted = model.load(folder, Warnings())
    is_text = fitted.encoder.tokenizer not in ("given", "table")
    described = {
        "topics": fitted.network_.structure.layers,
        "preset": fitted.origin.get("preset", "default"),
        "tokenizer": fitted.encoder.tokenizer if is_text else None,
        "unobserved": fitted.origin.get("unobserved", False),
    }
    if "estimator" in fitted.origin:
        described |= parameters.from_stored(fitted.origin["estimator"], folder)
    elif "made_from" in fitted.origin:
        if fitted.origin["made_from"].get("graph.topics") == "auto":
            described["topics"] = "auto"
        described |= _of_a_run(fitted.origin["made_from"], described)
    return NoisyOR(**described)._adopt(fitted)


def _of_a_run(made_from: dict[str, Any], described: dict[str, Any]) -> dict[str, Any]:
    """The parameters that stand for a run's settings."""
    named = {"preset": described["preset"], "text.tokenizer": described["tokenizer"]}
    usual = flatten(resolve({name: value for name, value in named.items() if value}))
    own = ("text.tokenizer", "graph.topics", "graph.seed_words", "text.language")
    changed = {
        name: value
        for name, value in made_from.items()
        if name.startswith(_SECTIONS) and name not in own and value != usual.get(name, value)
    }
    seed_words = made_from.get("graph.seed_words") or None
    return {
        "random_state": made_from.get("seed"),
        "seed_words": seed_words,
        "language": made_from.get("text.language"),
        "settings": changed or None,
    }
