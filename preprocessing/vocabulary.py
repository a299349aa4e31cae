"""Choosing which words to keep, and turning texts into binary documents."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import compress, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.errors import InputError, require
from noisyor.network.arrays import Bools, Ints, starts_of
from noisyor.network.documents import Documents
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing import seen_words
from noisyor.preprocessing.bags import Bags
from noisyor.preprocessing.library_versions import Versions, doubt_about, versions_behind
from noisyor.preprocessing.meaning.landmarks import Landmarks
from noisyor.preprocessing.meaning.vectors import Points
from noisyor.preprocessing.standard.phrases import spelt
from noisyor.preprocessing.standard.rules import Rules
from noisyor.preprocessing.text_settings import TextSettings, TokenizerName
from noisyor.preprocessing.tokenizers import NOT_RECORDED, TOKEN_END, Tokenizer, Tokens, tokens_of
from noisyor.preprocessing.word_filter import WordFilter
from noisyor.progress import Progress, Warnings

_MOST_STEMMED = 500_000  # The rarer spellings add nothing to any word that is kept.


@dataclass(frozen=True)
class Vocabulary:
    """All that it takes to turn a text into a row."""

    tokenizer: TokenizerName
    words: tuple[str, ...]
    max_tokens: int | None
    rules: Rules | None = None  # The standard tokenizer's.
    forms: tuple[tuple[str, int], ...] = ()  # The words' other spellings, with their columns.
    seen: str = field(default="", repr=False)  # See `seen_words`.
    versions: Versions = ()  # Of the libraries that found its words. Older models have none.
    # They have the first columns, under names in `words` that no token can have.
    landmarks: Landmarks | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if self.words[: self.n_landmarks] != _landmark_names(self.n_landmarks):
            raise ValueError("its landmarks are not among its columns")
        if (self.rules is None) == (self.tokenizer == "standard"):
            raise ValueError("the standard tokenizer has rules, and no other has")
        if not all(0 <= column < len(self.words) for _, column in self.forms):
            raise ValueError("a form has no word")
        if self.seen:
            seen_words.unpacked(self.seen)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.warn_if_read_otherwise(Warnings())

    def warn_if_read_otherwise(self, progress: Progress) -> None:
        """Another version of a library may part a text into other words."""
        if doubt := doubt_about(self.versions, self.words):
            progress.warn(doubt)

    @property
    def n_landmarks(self) -> int:
        return 0 if self.landmarks is None else len(self.landmarks)

    def with_landmarks(self, landmarks: Landmarks) -> "Vocabulary":
        words = _landmark_names(len(landmarks)) + self.words[self.n_landmarks :]
        shift = len(landmarks) - self.n_landmarks
        forms = tuple((form, column + shift) for form, column in self.forms)
        return replace(self, words=words, forms=forms, landmarks=landmarks)

    @property
    def word_columns(self) -> dict[str, int]:
        return {word: at for at, word in islice(enumerate(self.words), self.n_landmarks, None)}

    @property
    def reader(self) -> Tokenizer:
        return self.rules or self.tokenizer

    @property
    def comma(self) -> str:
        """What stands between words in a list, where a word may hold a space."""
        return " " if self.tokenizer in ("unicode", "paper", "tftext") else ", "

    @cached_property
    def columns(self) -> dict[str, int]:
        """Of every spelling."""
        return dict(self.forms) | self.word_columns

    @cached_property
    def _collocations(self) -> dict[tuple[int, int], str]:
        pairs, columns = self.rules.collocations if self.rules else (), self.columns
        known = (pair for pair in pairs if pair[0] in columns and pair[1] in columns)
        return {(columns[left], columns[right]): spelt((left, right)) for left, right in known}

    def as_terms(self, words: list[str], reach: int) -> list[str]:
        """A word joins one of the `reach` terms before it, if the two are a collocation."""
        terms: dict[int, str] = {}
        for word in words:
            column = self.columns[word]
            for earlier in list(terms)[-reach:]:
                orders = map(self._collocations.get, [(earlier, column), (column, earlier)])
                if terms[earlier] == self.words[earlier] and (
                    both := next(filter(None, orders), "")
                ):
                    terms[earlier] = both
                    break
            else:
                terms[column] = word
        return list(terms.values())

    def respelt(self, term: str) -> str:
        """A term that a user has typed, as a text would hold it: "who" may be "WHO"."""
        is_word = term.islower() and term in self.columns
        return term if is_word else self._in_capitals.get(term.strip().lower(), term)

    @cached_property
    def _in_capitals(self) -> dict[str, str]:
        spellings = self.columns if self.rules and self.rules.capitals else ()
        # Each word gets its own line, or "US UN" would be taken for shouting.
        return {each.lower(): each.replace(" ", "\n") for each in spellings if not each.islower()}

    def learned(self) -> dict[str, Any]:
        """What is stored beside the words."""
        found: dict[str, Any] = {"versions": dict(self.versions)} if self.versions else {}
        if self.rules:
            found |= {"rules": asdict(self.rules), "forms": dict(self.forms), "seen": self.seen}
        return found

    @cached_property
    def _spellings(self) -> tuple[pa.Array, Ints]:
        """Spellings, and their columns. A last entry stands for an unknown word."""
        # Pickles of format 1 hold another value under `_lookup`, so that name is taken.
        gaps = [NOT_RECORDED + word for word in self.words] if self.tokenizer == "table" else []
        spellings = [*self.words, *gaps, *(form for form, _ in self.forms)]
        columns = [*range(len(self.words) + len(gaps)), *(column for _, column in self.forms), -1]
        return pa.array(spellings, pa.string()), np.array(columns, np.int32)

    def encode(self, texts: pa.Array, first_id: int = 0, given: Points | None = None) -> Documents:
        """Each text's row. The user may have `given` their vectors."""
        return self.encode_counting(texts, first_id, given)[0]

    def encode_counting(
        self, texts: pa.Array, first_id: int = 0, given: Points | None = None
    ) -> tuple[Documents, Ints]:
        """The rows, and how many of each text's tokens are not in the vocabulary."""
        tokens = self._coded(tokens_of(texts, self.reader))
        unknown = np.bincount(tokens.rows[tokens.codes < 0], minlength=len(texts))
        rows = self._documents(tokens.first(self.max_tokens), len(texts), first_id)
        if self.landmarks is None:
            require(given is None, "This model reads words alone; leave out the column of vectors.")
        elif len(texts):
            near = self.landmarks.near(self.landmarks.vectors_of(texts.to_pylist(), given))
            rows = rows.joined(Documents.from_matrix(near), len(self.words))
        return rows, unknown

    def encode_words(self, texts: pa.Array) -> Documents:
        """Which words each text holds, among its first `max_tokens` tokens, known or not."""
        tokens = self._coded(tokens_of(texts, self.reader))
        return self._documents(tokens.first(self.max_tokens), len(texts), 0)

    def encode_bags(self, bags: Bags, first_id: int = 0) -> Documents:
        """They must have been made with this tokenizer and `max_tokens`."""
        return self._documents(self._coded(bags.tokens), bags.n_rows, first_id)

    def count_documents(self, parts: Iterable[Bags]) -> Ints:
        """How many of the texts hold each word, in any of its forms."""
        counts = np.zeros(len(self.words), np.int64)
        for bags in parts:
            counts += np.bincount(self.encode_bags(bags).words, minlength=len(counts))
        return counts

    def _coded(self, tokens: Tokens) -> Tokens:
        """By the vocabulary's columns, with -1 for an unknown word."""
        spellings, columns = self._spellings
        found = columns[np.asarray(pc.index_in(tokens.words, spellings).fill_null(-1))]
        return Tokens(tokens.rows, found[tokens.codes], spellings)

    def _documents(self, tokens: Tokens, n_rows: int, first_id: int) -> Documents:
        def gathered(chosen: Bools, offset: int) -> Documents:
            rows, codes, _ = tokens.where(chosen).distinct()
            starts = np.searchsorted(rows, np.arange(n_rows + 1, dtype=rows.dtype))
            return Documents(first_id + np.arange(n_rows), starts, codes - offset)

        is_gap = tokens.codes >= len(self.words)
        gaps = gathered(is_gap, len(self.words)) if self.tokenizer == "table" else None
        return replace(gathered((tokens.codes >= 0) & ~is_gap, 0), unobserved=gaps)


def _landmark_names(count: int) -> tuple[str, ...]:
    return tuple(f"{TOKEN_END}{number}" for number in range(count))


# Gives `count_documents` of all the training texts. The counts of a word's forms do not add up.
Recount = Callable[[Vocabulary], Ints]


def choose_vocabulary(
    counts: pa.Table,
    n_documents: int,
    settings: TextSettings,
    recount: Recount,
    rules: Rules | None = None,
    pool: Pool = SERIAL,
) -> Vocabulary:
    """The commonest words that pass the filters. Ties go in descending byte order, as in Keras."""
    words, documents = WordFilter(settings, rules), np.asarray(counts["documents"])
    rare = documents < settings.min_documents
    common = documents > settings.max_share * n_documents
    measure = "tokens" if settings.tokenizer == "paper" else "documents"
    most = settings.most_words(int(documents.sum()))
    order = [(measure, "descending"), ("word", "descending")]
    if rules and settings.word_forms:
        groups, doubtful = _with_forms(
            counts.sort_by(order), words, settings, n_documents, most, pool
        )
        if doubtful:
            held = recount(_of_groups([groups[at] for at in doubtful], settings, rules))
            too_rare = set(compress(doubtful, held < settings.min_documents))
            groups = [group for at, group in enumerate(groups) if at not in too_rare]
        groups = groups[:most]
    else:
        ranked = counts.filter(~rare & ~common).sort_by(order)["word"]
        groups = [[word] for word in islice(filter(words.keeps, _each(ranked)), most)]
    if len(groups) < 2:
        causes = {
            "too rare (lower text.min_documents)": rare.sum(),
            "too common (raise text.max_share)": (common & ~rare).sum(),
            "stop words, numbers or too short (see text.stop_words, text.keep_numbers and "
            "text.min_length)": (~rare & ~common).sum() - len(groups),
        }
        found = ", ".join(f"{count:,} are {cause}" for cause, count in causes.items() if count > 0)
        raise InputError(
            f"Training needs 2 words, and {len(groups)} of the {len(counts):,} in "
            f"{n_documents:,} documents are usable: {found or 'check the text column'}."
        )
    seen = seen_words.filter_of(counts) if rules else ""
    versions = versions_behind(settings.tokenizer, rules)
    return replace(_of_groups(groups, settings, rules), seen=seen, versions=versions)


def _of_groups(groups: list[list[str]], settings: TextSettings, rules: Rules | None) -> Vocabulary:
    forms = tuple((form, column) for column, group in enumerate(groups) for form in group[1:])
    shown = tuple(group[0] for group in groups)
    return Vocabulary(settings.tokenizer, shown, settings.max_tokens, rules, forms)


def grown_vocabulary(
    earlier: Vocabulary,
    counts: pa.Table,
    n_documents: int,
    settings: TextSettings,
    recount: Recount,
    pool: Pool = SERIAL,
) -> Vocabulary:
    """With the new texts' words after its own. A new form of an old word joins that."""
    found = choose_vocabulary(counts, n_documents, settings, recount, earlier.rules, pool)
    stem = WordFilter(settings, earlier.rules).stem
    columns = {stem(word): column for column, word in enumerate(earlier.words)}
    words, forms = list(earlier.words), list(earlier.forms)
    for word in [*found.words, *(form for form, _ in found.forms)]:
        if word in earlier.columns:
            continue
        if stem(word) in columns:
            forms.append((word, columns[stem(word)]))
        else:
            columns[stem(word)] = len(words)
            words.append(word)
    seen = earlier.seen and seen_words.filter_of(counts, earlier.seen)
    return replace(earlier, words=tuple(words), forms=tuple(forms), seen=seen)


def _each(words: pa.ChunkedArray) -> Iterator[str]:
    return (word for at in range(0, len(words), 4096) for word in words[at : at + 4096].to_pylist())


def _with_forms(
    ranked: pa.Table,
    words: WordFilter,
    settings: TextSettings,
    n_documents: int,
    most: int,
    pool: Pool,
) -> tuple[list[list[str]], list[int]]:
    """Each word's forms, and the places of the words that no one form makes common enough.

    The commonest word, and its commonest form, come first. Words past the `most` that are sure to
    be common enough are left out.
    """
    ranked = ranked[:_MOST_STEMMED]
    stems = words.stems_of(ranked["word"].combine_chunks(), words.keeps, pool)
    kept = ranked.filter(stems.is_valid())
    codes = np.asarray(pc.dictionary_encode(stems.drop_null()).indices)
    counts, starts = np.asarray(kept["documents"]), starts_of(np.bincount(codes))
    totals, by_stem = np.bincount(codes, counts), np.argsort(codes, kind="stable")
    greatest = np.maximum.reduceat(counts[by_stem], starts[:-1])
    is_usable = (totals >= settings.min_documents) & (greatest <= settings.max_share * n_documents)
    order = np.argsort(-totals, kind="stable")
    order = order[is_usable[order]]
    order = order[: np.searchsorted(np.cumsum(greatest[order] >= settings.min_documents), most) + 1]
    forms = pa.LargeListArray.from_arrays(starts, kept["word"].take(by_stem).combine_chunks())
    doubtful = np.flatnonzero(greatest[order] < settings.min_documents)
    return forms.take(order).to_pylist(), doubtful.tolist()
