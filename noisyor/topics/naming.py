"""The estimator's network, and the names of its words and topics."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from noisyor.errors import require
from noisyor.evaluation.top_words import top_columns
from noisyor.network.network import Network
from noisyor.preprocessing.reading.tables import check_names
from noisyor.topics.fitted import Fitted


class Naming(Fitted):
    @property
    def network_(self) -> Network:
        """The trained `Network`, which holds the edges, the weights and the leaks."""
        return self._fitted().network_

    @property
    def vocabulary_(self) -> dict[Any, int]:
        """A dict from each word to the number of its column."""
        fitted = self._fitted()
        columns = fitted.vocabulary_
        return columns if fitted.has_names else {column: column for column in columns.values()}

    @property
    def topic_names_(self) -> list[str]:
        """The list of the topics' names. You may edit it, and `save` keeps your changes."""
        return self._fitted().topic_names_

    @topic_names_.setter
    def topic_names_(self, names: Sequence[str]) -> None:
        own = self.topic_names_
        require(len(names) == len(own), f"There are {len(names)} names for {len(own)} topics.")
        own[:] = names

    def top_words(self, count: int = 10) -> list[list[str]] | list[list[int]]:
        """List the top words of every topic and theme, with the best first.

        Parameters
        ----------
        count : int
            The most words to give for each.

        Returns
        -------
        list of lists
            If the fitted matrix had no column names, the lists hold column numbers.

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
            The words of a fitted matrix's columns, from which the topics are then named.

        Returns
        -------
        ndarray of str
            Each entry has a topic's id and its name.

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
            One name for each column, in order.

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
