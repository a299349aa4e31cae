"""The estimator's answers about rows: their main topic, their score, and what they lack."""

from typing import Any

from scipy import sparse

from noisyor.errors import require
from noisyor.evaluation.prediction import predict_unobserved
from noisyor.network.arrays import Floats, Ints
from noisyor.network.documents import Documents
from noisyor.topics.inputs import Texts, as_rows
from noisyor.topics.naming import Naming
from noisyor.topics.tagging import Tags


class Predictions(Naming):
    def predict(self, X: Any) -> Ints:
        """Give each row's main topic.

        The main topic is in the first layer. A row that has no topic gets the nearest one.

        Parameters
        ----------
        X : texts, tokens, matrix or table

        Returns
        -------
        ndarray of int of shape (rows,)
            These are topic ids. A row in which the model knows no word gets -1.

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
            The values are in nats, and a higher one means a likelier row.

        Examples
        --------
        >>> fitting, odd = model.score_samples(["harp oboe drum flute", "harp wolf leek slate"])
        >>> bool(fitting > odd)
        True
        """
        return self._tags(X, 1).elbo

    def score(self, X: Any, y: None = None) -> float:
        """Give the rows' mean Elbo, which is comparable only among models of one vocabulary.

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
        """Give the rows as the model sees them, with a column for each word.

        Parameters
        ----------
        X : texts, tokens, matrix or table

        Returns
        -------
        scipy.sparse.csr_array of shape (rows, words)
            A cell is 1 if the row has the word, and otherwise 0. With embeddings, the first
            `network_.n_landmarks` columns are landmarks.

        Examples
        --------
        >>> model.binarize(["The harp, the harp and the wolf"]).nnz
        2
        """
        return self._documents(X).to_matrix(self.network_.n_visible)

    def count_unknown(self, X: Any) -> Ints:
        """Count each text's tokens that are not in the vocabulary, including stop words.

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
            The cells that were recorded stay 0 or 1. The columns are in the model's order.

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
        """Draw random rows from the model, with `random_state` as the seed.

        Parameters
        ----------
        n_samples : int
            The number of rows to draw.

        Returns
        -------
        words : scipy.sparse.csr_array of shape (rows, words)
            The words of each row.
        topics : scipy.sparse.csr_array of shape (rows, topics)
            The topics that were on in each row.

        Examples
        --------
        >>> [each.shape for each in model.sample(5)]
        [(5, 24), (5, 4)]
        """
        return self.network_.sample(n_samples, self._seed())

    def _documents(self, X: Any) -> Documents:
        return self._fitted().documents(as_rows(X, self.unobserved))

    def _tags(self, X: Any, threshold: float) -> Tags:
        documents = self._documents(X)
        return self._tagger(threshold).tag(documents)
