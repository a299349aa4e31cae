"""What the estimator's groups of methods may ask of it."""

from abc import ABC, abstractmethod
from typing import Self

from noisyor.inference.engines import EngineChoice
from noisyor.progress import Progress
from noisyor.topics.model import TopicModel
from noisyor.topics.tagging import THRESHOLD, Tagger


class Fitted(ABC):
    unobserved: bool

    @abstractmethod
    def _fitted(self) -> TopicModel: ...

    @abstractmethod
    def _engine(self) -> EngineChoice: ...

    @abstractmethod
    def _progress(self) -> Progress: ...

    @abstractmethod
    def _with_model(self, fitted: TopicModel) -> Self:
        """A new estimator, with the same parameters."""

    @abstractmethod
    def _adopt(self, fitted: TopicModel) -> Self:
        """This estimator, with that model."""

    @abstractmethod
    def _seed(self) -> int: ...

    def _tagger(self, threshold: float = THRESHOLD) -> Tagger:
        return Tagger(self._fitted().network_, threshold, self._engine())
