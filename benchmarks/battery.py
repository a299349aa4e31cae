"""How often the listing of a planted text corpus is right, in each of many conditions.

A listing is right if each theme is exactly one shown topic of the first layer, nothing else is
shown there, and each share is within 0.03 of the truth. This file uses only the estimator, so
`python -P benchmarks/battery.py` measures whichever version `PYTHONPATH` names.
"""

import argparse
import time
import warnings
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from noisyor import NoisyOR

_TOLERANCE = 0.03
_THEME_WORDS, _FILLER_WORDS = 10, 1000
_FIRST_WORDS, _LEAST_MATCHED = 5, 4
_STRAYING = 0.002  # The chance that a filler word is replaced by a word of one given theme.
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]


class Condition(NamedTuple):
    """This says how a corpus is planted. Each pair is a range, from which every corpus draws."""

    documents: tuple[int, int] = (800, 2000)
    themes: tuple[int, int] = (4, 14)
    firing: tuple[float, float] = (0.35, 0.65)  # The chance that a theme says one of its words.
    least_said: int = 3  # A theme that said fewer words could not be told from strays.
    filler: float = 12  # The mean number of filler words in a text.
    shares: tuple[float, ...] = ()  # The first themes have these, and the others 0.06 to 0.16.
    shared: int = 0  # Each theme has this many words in common with the next.
    is_ordered: bool = False
    is_exclusive: bool = False
    stretch: int = 1  # Half of the texts have this many times the filler.
    themes_stretch: bool = False
    copied: int = 0
    is_prefixed: bool = False


CONDITIONS = {
    "plain": Condition(),
    "ordered": Condition(is_ordered=True),
    "copies": Condition(copied=40),
    "retweets": Condition(copied=40, is_prefixed=True),
    "long": Condition(stretch=10, themes_stretch=True),
    "padded": Condition(stretch=10),
    "common": Condition(shares=(0.3,)),
    "shared": Condition(shared=2),
    "short": Condition((1500, 3000), firing=(0.2, 0.35), least_said=2, filler=2),
    "rare": Condition((3000, 4000), (6, 14), shares=(0.01, 0.015, 0.02)),
    "exclusive": Condition(is_exclusive=True),
    "small": Condition((300, 400), (4, 6)),
}


class Planted(NamedTuple):
    """A corpus comes with each theme's words, and with the themes that each text has."""

    texts: list[str]
    themes: list[list[str]]
    states: NDArray[np.bool_]


class Outcome(NamedTuple):
    """One fit is right if it has no faults."""

    condition: str
    seed: int
    topics: int | str
    faults: list[str]
    listing: list[str]


def _made_up(count: int, random: np.random.Generator) -> list[str]:
    """Make distinct words, which end in "k" so that no stemmer joins two of them."""
    shape = (len(_SYLLABLES),) * 3
    picks = np.unravel_index(random.choice(np.prod(shape), count, replace=False), shape)
    return ["".join(_SYLLABLES[s] for s in word) + "k" for word in zip(*picks, strict=True)]


def _states(condition: Condition, random: np.random.Generator) -> NDArray[np.bool_]:
    n_rows = random.integers(*condition.documents, endpoint=True)
    shares = random.uniform(0.06, 0.16, random.integers(*condition.themes, endpoint=True))
    shares[: len(condition.shares)] = condition.shares
    if condition.is_exclusive:
        return random.multinomial(1, shares / shares.sum(), n_rows) > 0
    return random.random((n_rows, len(shares))) < shares


def plant(name: str, seed: int) -> Planted:
    """Make the corpus of one condition and one seed."""
    condition, random = CONDITIONS[name], np.random.default_rng([seed, *name.encode()])
    states = _states(condition, random)
    n_themes, stride = states.shape[1], _THEME_WORDS - condition.shared
    n_own = n_themes * stride
    words = np.array(_made_up(n_own + _FILLER_WORDS, random))
    themes = words[(stride * np.arange(n_themes)[:, None] + np.arange(_THEME_WORDS)) % n_own]
    firing = random.uniform(*condition.firing, themes.shape)
    zipf = 1 / (np.arange(_FILLER_WORDS) + 5)
    rates = np.r_[np.full(n_own, _STRAYING / stride), zipf / zipf.sum()]
    rates /= rates.sum()

    def said(theme: int) -> list[str]:
        while True:
            chosen = themes[theme, random.random(_THEME_WORDS) < firing[theme]]
            if len(chosen) >= condition.least_said:
                return list(chosen)

    def text(state: NDArray[np.bool_]) -> str:
        stretch = condition.stretch if random.random() < 0.5 else 1
        n_filler = max(1, random.poisson(condition.filler * stretch))
        parts = list(random.choice(words, n_filler, p=rates))
        turns = np.flatnonzero(state).repeat(stretch if condition.themes_stretch else 1)
        for theme in turns.tolist():
            parts += [" ".join(said(theme))] if condition.is_ordered else said(theme)
        return " ".join(random.permutation(parts))

    def copy(original: str) -> str:
        if not condition.is_prefixed:
            return original
        user = _made_up(1, random)[0]
        return f"{random.choice([f'RT @{user}: ', f'{user} says: ', 'UPDATE 1-', ''])}{original}"

    texts = [text(state) for state in states]
    originals = np.arange(condition.copied).repeat(random.integers(4, 60, condition.copied))
    texts += [copy(texts[row]) for row in originals]
    order = random.permutation(len(texts))
    return Planted(
        [texts[row] for row in order], themes.tolist(), np.r_[states, states[originals]][order]
    )


def judge(planted: Planted, model: NoisyOR) -> tuple[list[str], list[str]]:
    """Give the faults of a fitted model's listing, and the lines of its first layer."""
    table = model.topic_table().query("layer == 1 and kind != 'unused'")
    shares = (model.transform(planted.texts).toarray() >= 0.5).mean(axis=0)
    truths = planted.states.mean(axis=0)
    matches: list[list[int]] = [[] for _ in planted.themes]
    faults, listing = [], []
    for topic, kind, terms in zip(table["id"], table["kind"], table["words"], strict=True):
        listing.append(f"{topic:3} {kind:10} {shares[topic]:.3f}  {', '.join(terms)}")
        if kind != "topic":
            continue
        first = list(dict.fromkeys(" ".join(terms).split()))[:_FIRST_WORDS]
        overlaps = [len(set(first) & set(theme)) for theme in planted.themes]
        if max(overlaps) >= _LEAST_MATCHED:
            matches[np.argmax(overlaps)].append(topic)
        else:
            faults.append(f"Topic {topic} is no theme: {overlaps} of its first words are theirs.")
    for words, truth, found in zip(planted.themes, truths, matches, strict=True):
        theme = f"The theme of {truth:.3f} ({' '.join(words)})"
        if len(found) != 1:
            faults.append(f"{theme} is {f'split into {found}' if found else 'not shown'}.")
        elif abs(shares[found[0]] - truth) > _TOLERANCE:
            faults.append(f"{theme} has a share of {shares[found[0]]:.3f}, as topic {found[0]}.")
    return faults, listing


def outcomes(
    conditions: Iterable[str], seeds: Iterable[int], widths: Iterable[str] = ("auto", "named")
) -> Iterator[Outcome]:
    """Fit each corpus with `auto`, and with a named width that has two topics to spare."""
    for name, seed, width in product(conditions, seeds, widths):
        planted = plant(name, seed)
        topics = "auto" if width == "auto" else len(planted.themes) + 2
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # Spare topics are meant to stay unused.
            model = NoisyOR(topics, random_state=seed, n_jobs=1).fit(planted.texts)
            faults, listing = judge(planted, model)
        yield Outcome(name, seed, topics, faults, listing)


def _rates(found: list[Outcome]) -> str:
    auto = [not each.faults for each in found if each.topics == "auto"]
    named = [not each.faults for each in found if each.topics != "auto"]
    return (
        f"{np.mean(auto + named):4.0%} right: {sum(auto)} of {len(auto)} with auto, "
        f"and {sum(named)} of {len(named)} named"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=list(CONDITIONS))
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 10], metavar=("FIRST", "STOP"))
    parser.add_argument("--widths", nargs="+", choices=["auto", "named"], default=["auto", "named"])
    parser.add_argument("--verbose", action="store_true", help="print each wrong listing, and why")
    options = parser.parse_args()
    found: list[Outcome] = []
    for name in options.conditions:
        began, first = time.process_time(), len(found)
        for outcome in outcomes([name], range(*options.seeds), options.widths):
            found.append(outcome)
            if options.verbose and outcome.faults:
                head = f"{name}, seed {outcome.seed}, topics={outcome.topics}:"
                print(head, *outcome.faults, *outcome.listing, sep="\n    ", flush=True)
        seconds = time.process_time() - began
        print(f"{name:10}{_rates(found[first:])}, in {seconds:.0f} CPU s", flush=True)
    print(f"{'all':10}{_rates(found)}")


if __name__ == "__main__":
    main()
