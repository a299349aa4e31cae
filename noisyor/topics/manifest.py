"""What `model.json` holds beside its network's sizes."""

from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType

from noisyor.network.network import Network
from noisyor.preprocessing.standard.rules import Rules
from noisyor.preprocessing.text_settings import TokenizerName
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.storage import Count, Positive

_Figure = Annotated[float, Meta(ge=-1.001, le=1.001)] | None


@dataclass(frozen=True, kw_only=True)
class _Origin:
    documents: Count
    noisyor_version: str = ""
    preset: Literal["default", "paper"] = "default"
    seed: int | None = None
    made_from: dict[str, Any] = field(default_factory=dict)
    trained_network: str = ""  # The digest of what a run's training ended with, before any edit.
    estimator: dict[str, str] = field(default_factory=dict)
    text_columns: tuple[str, ...] = ()
    vector_column: str = ""
    named_columns: bool = True
    unobserved: bool = False
    held_out_novelty: tuple[float, ...] = ()
    # Each of the rest is left out, or has an entry for every topic.
    topic_names: tuple[str, ...] | UnsetType = UNSET
    categories: tuple[str | None, ...] | UnsetType = UNSET  # The codebook's names.
    coherence: tuple[_Figure, ...] | UnsetType = UNSET
    stability: tuple[_Figure, ...] | UnsetType = UNSET
    background: tuple[bool, ...] | UnsetType = UNSET
    shares: tuple[_Figure, ...] | UnsetType = UNSET
    main_shares: tuple[_Figure, ...] | UnsetType = UNSET
    kept_names: tuple[str | None, ...] | UnsetType = UNSET
    previous_ids: tuple[tuple[Count, ...], ...] | UnsetType = UNSET


ORIGIN = tuple(each.name for each in fields(_Origin))
BY_TOPIC = ORIGIN[ORIGIN.index("topic_names") :]


@dataclass(frozen=True, kw_only=True)
class StoredModel(_Origin):
    tokenizer: TokenizerName
    max_tokens: Positive | None
    vocabulary: tuple[str, ...]
    frequencies: list[Annotated[float, Meta(gt=0, le=1)]]
    rules: Rules | None = None
    forms: dict[str, int] = field(default_factory=dict)
    seen: str = ""
    versions: dict[str, str] = field(default_factory=dict)

    def vocabulary_of(self, network: Network) -> Vocabulary:
        """Raises ValueError if the two do not belong together."""
        words, listed = self.vocabulary, (getattr(self, name) for name in BY_TOPIC)
        if {len(words), len(set(words)), len(self.frequencies)} != {network.n_visible}:
            raise ValueError("its vocabulary does not fit its network")
        if any(each is not UNSET and len(each) != network.structure.n_hidden for each in listed):
            raise ValueError("its topics do not fit its network")
        learned = self.rules, tuple(self.forms.items()), self.seen, tuple(self.versions.items())
        return Vocabulary(self.tokenizer, words, self.max_tokens, *learned)
