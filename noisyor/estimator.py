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
from noisyor.inference.engines import EngineChoice
from noisyor.network.arrays import Ints
from noisyor.pipeline import in_memory
from noisyor.pipeline.config.codebooks import as_codebook
from noisyor.pipeline.config.parameters import config_of, parameters_of
from noisyor.pipeline.config.settings import Config
from noisyor.preprocessing.graph.user_network import UserNetwork
from noisyor.progress import Progress, Warnings
from noisyor.terminal import Terminal
from noisyor.threads import usable_cores
from noisyor.topics import model, parameters
from noisyor.topics.edits import Edits
from noisyor.topics.inputs import Table, Texts, as_rows
from noisyor.topics.model import TopicModel
from noisyor.topics.predictions import Predictions
from noisyor.topics.questions import Questions, document_codes
from noisyor.topics.tagging import THRESHOLD, check_threshold


class NoisyOR(Predictions, Questions, Edits, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A deep noisy-OR topic model, in which a document switches on any number of topics.

    `X` is a list of texts, a list of lists of tokens, a matrix in which positive means present, or
    a table of such columns, which are matched by name. A table of two columns, texts and their
    sentence vectors, is read as those texts. In the methods' examples, `model` was fitted
    to `texts` about animals, vegetables, music and rocks, which have their `years`.

    Parameters
    ----------
    topics : "auto", int or list of int, optional
        The number of topics, or the number in each layer from the words upward. By default, or
        with "auto", the data decides the number, and the topics are grouped into themes.
    preset : {"default", "paper"}
        The settings to start from. "paper" is the recipe of Dedieu et al. (2023).
    tokenizer : {"standard", "unicode", "paper", "tftext"}, optional
        How texts are cut into words. By default the preset decides.
    seed_words : list of lists of str, optional
        Each list starts one topic, which keeps those words. The first list starts topic 0.
    network : path, table or list, optional
        Your own edges, in place of learned ones. Each is (parent, child[, weight[, frozen]]).
    unobserved : bool
        Whether a table's empty cell means "not recorded". Otherwise such a cell is refused.
    output : {"probability", "affinity"}
        What `transform` returns. An affinity is a graded measure of how close a text is to a
        topic, and makes a better feature for a classifier.
    threshold : float
        `transform` reports a probability below this as 0.
    settings : dict, optional
        Any of the command's `text.`, `graph.` and `train.` settings, by dotted name.
    engine : {"auto", "numba", "cuda", "jax", "pgmax"}
        The code that does the inference. "auto" uses a GPU if there is one.
    n_jobs : int, optional
        The number of CPU threads. None and -1 use every core. It never changes a result.
    random_state : int or RandomState, optional
        A seed for every random choice, which makes the result repeatable.
    verbose : bool
        Whether to show progress on standard error.
    language : str, optional
        The texts' language, such as "de". By default their commonest words decide.
    grow : bool
        Whether `partial_fit` may add words and topics.
    embeddings : str, path or object, optional
        A sentence encoder, whose vectors are read beside the words: a name on the Hugging Face
        hub, a folder, or any object whose `encode` turns a list of texts into an array.
    codebook : dict, path or table, optional
        Your own categories, which become the first topics. Each name has a description, a list
        of words, or a dict with `description` and `words`.

    Examples
    --------
    >>> model = noisyor.NoisyOR([4], random_state=0).fit(texts)
    >>> sorted(model.top_words(6)[model.predict(["a harp"])[0]])
    ['cello', 'drum', 'flute', 'harp', 'oboe', 'violin']
    """

    # For an estimator that was pickled without them.
    language: str | None = None
    grow: bool = False
    embeddings: Any = None
    codebook: Any = None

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
        embeddings: Any = None,
        codebook: Any = None,
    ) -> None:
        self.topics, self.preset, self.tokenizer = topics, preset, tokenizer
        self.seed_words, self.network, self.unobserved = seed_words, network, unobserved
        self.output, self.threshold = output, threshold
        self.settings, self.engine, self.n_jobs = settings, engine, n_jobs
        self.random_state, self.verbose = random_state, verbose
        self.language, self.grow = language, grow
        self.embeddings, self.codebook = embeddings, codebook

    def fit(self, X: Any, y: None = None, *, documents: Any = None) -> Self:
        """Learn the vocabulary and the topics, from the start.

        Parameters
        ----------
        X : texts, tokens, matrix or table
        y : None
            Ignored.
        documents : array-like, optional
            If the rows are passages, this names the document of each, so that no document is
            divided between training and validation.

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
        source = config.text.embeddings if self.embeddings is None else self.embeddings
        return self._adopt(
            in_memory.fit_model(rows, homes, config, self._given(), self._progress(), source)
        )

    def fit_transform(self, X: Any, y: None = None, *, documents: Any = None) -> sparse.csr_array:
        """Fit the model to `X`, and return what `transform` gives for the same rows.

        Parameters
        ----------
        X : texts, tokens, matrix or table
        y : None
            Ignored.
        documents : array-like, optional
            If the rows are passages, this names the document of each, so that no document is
            divided between training and validation.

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
        """Go on learning from more rows, and keep the topics and their names.

        If the model is not yet fitted, this is the same as `fit`. With `grow`, new words and
        topics are added, and `previous_ids_` then says which topics are new.

        Parameters
        ----------
        X : texts, tokens, matrix or table
        y : None
            Ignored.
        documents : array-like, optional
            If the rows are passages, this names the document of each, so that no document is
            divided between training and validation.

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
        if self.embeddings is not None:
            self._adopt(self._model.with_embeddings(self.embeddings))
        config = self._config(False, self._model)
        rows = as_rows(X, self.unobserved)
        learn = in_memory.grow_model if self.grow else in_memory.continue_model
        homes = _passage_of(rows, documents)
        return self._adopt(learn(self._model, rows, homes, config, self._progress()))

    def transform(self, X: Any) -> sparse.csr_array:
        """Give the probability that each row has each topic.

        A probability below `threshold` is given as 0. With `output="affinity"`, the result holds
        affinities in place of probabilities.

        Parameters
        ----------
        X : texts, tokens, matrix or table

        Returns
        -------
        scipy.sparse.csr_array of shape (rows, topics)
            It has a column for every topic and theme. After `set_output`, it is a DataFrame.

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

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a model folder, which `noisyor.load` and the command open.

        Parameters
        ----------
        folder : str or path
        overwrite : bool
            Whether to replace a model that is already in the folder.

        Examples
        --------
        >>> model.save("my-model")
        """
        fitted = self._fitted()
        own = self.get_params(deep=False)
        if hasattr(self.codebook, "iloc"):
            own["codebook"] = as_codebook(self.codebook)
        fitted.origin["estimator"] = parameters.as_stored(own, fitted.origin)
        fitted.save(folder, overwrite, self._progress())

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
        if self.embeddings is not None and self._model.network_.n_landmarks:
            self._model = self._model.with_embeddings(self.embeddings)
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
        return config_of(
            self.get_params(deep=False), self._seed(), self._threads(), of_tokens, earlier
        )


def _passage_of(rows: Texts | Table, documents: Any) -> Ints:
    """Each row's document, by number."""
    n_rows = len(rows.values) if isinstance(rows, Texts) else rows.present.shape[0]
    codes = np.arange(n_rows) if documents is None else document_codes(documents)
    require(len(codes) == n_rows, f"documents has {len(codes):,} values for {n_rows:,} rows.")
    return codes


def load(folder: str | os.PathLike[str], embeddings: Any = None) -> NoisyOR:
    """Open a saved model, as a fitted estimator.

    Parameters
    ----------
    folder : str or path
        A model's folder, a run's folder, or a network's file with all its weights.
    embeddings : str, path or object, optional
        The model's own encoder, if that was an object or has moved. Any other is refused.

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
    described = parameters_of(fitted, folder)
    if embeddings is not None:
        fitted, described["embeddings"] = fitted.with_embeddings(embeddings), embeddings
    return NoisyOR(**described)._adopt(fitted)
