"""Whether listed differences are borne out, and whether adjusted intervals hold the truth."""

import argparse
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from noisyor import NoisyOR

_SHOP_EFFECT, _MOOD_EFFECT, _BASE = 0.3, 0.15, 0.1
_SAMPLES, _SAMPLE_ROWS = 200, 2000
_DRAWS = 3  # Of the groups that are random.


def _sure(model: NoisyOR, texts: Sequence[str], by: Any) -> pd.DataFrame:
    """The first layer's rows that the shares alone would list."""
    return model.prevalence(texts, by).query("layer == 1 and evidence != 'chance'")


def _borne_out(model: NoisyOR, texts: Sequence[str], by: Any, rows: pd.DataFrame) -> str:
    """By counts of the tags and the words that do not go through `prevalence`."""
    words, best, agrees, held = model.binarize(texts), model.top_words(5), [], []
    by_word, has = words.tocsc(), (model.transform(words) >= 0.5).toarray()
    for row in rows.itertuples():
        columns, is_own = [model.vocabulary_[word] for word in best[row.topic]], by == row.group
        own, others, share, other_share = (
            cases[side].mean()
            for cases in (by_word[:, columns].sum(axis=1) >= 2, has[:, row.topic])
            for side in (is_own, ~is_own)
        )
        agrees.append(own > others)
        held.append(own > others and share * others <= 2 * other_share * own)
    return f"{len(rows)}; same direction {np.mean(agrees):.0%}, borne out {np.mean(held):.0%}"


def _by_label(model: NoisyOR, texts: list[str], labels: Any) -> None:
    """The rule asks that a difference be borne out, so the other half is the harder test."""
    rows = _sure(model, texts, labels).query("share > others")
    for name, own in (
        ("by shares alone", rows),
        ("listed", rows.query("listed")),
        ("overstated", rows.query("evidence == 'overstated'")),
    ):
        print(f"  {name}: {_borne_out(model, texts, labels, own)}", flush=True)
    first, second = (
        ([texts[at] for at in half], labels[half])
        for half in np.array_split(np.random.default_rng(0).permutation(len(texts)), 2)
    )
    rows = _sure(model, *first).query("share > others and listed")
    print(f"  listed in one half, counted in the other: {_borne_out(model, *second, rows)}")


def _without_a_subject(texts: list[str], seed: int) -> Iterator[tuple[str, list[str], Any]]:
    random, n = np.random.default_rng(seed), len(texts)
    is_chosen, sizes = random.random(n) < 0.5, np.array(list(map(len, texts)))
    yield "two random groups", texts, is_chosen
    yield "ten random groups", texts, pd.Categorical(random.integers(10, size=n))
    thinned = [
        " ".join(word for word in text.split() if not chosen or random.random() < 0.4)
        for text, chosen in zip(texts, is_chosen, strict=True)
    ]
    yield "words dropped at random", thinned, is_chosen
    triples = random.permutation(n)[: n // 3 * 3].reshape(-1, 3)
    joined = [text for a, b, c in triples for text in (f"{texts[a]} {texts[b]}", texts[c])]
    yield "texts joined in pairs", joined, np.arange(len(joined)) % 2 == 0
    if seed:
        return
    yield "the longer half", texts, sizes > np.median(sizes)
    cut = [
        " ".join(text.split()[: 1 + len(text.split()) // 3]) if chosen else text
        for text, chosen in zip(texts, is_chosen, strict=True)
    ]
    yield "only the opening third", cut, is_chosen


def _by_length(model: NoisyOR, texts: list[str]) -> None:
    words, width = model.binarize(texts), model.network_.structure.layers[0]
    has = model.transform(words)[:, :width].toarray() >= 0.5
    by_word = words.tocsc()
    best = ([model.vocabulary_[word] for word in own] for own in model.top_words(5)[:width])
    mentions = np.array([by_word[:, columns].sum(axis=1) >= 2 for columns in best]).T
    lengths = words.sum(axis=1)
    for rows in np.array_split(np.argsort(lengths, kind="stable"), 3):
        print(
            f"  a third of the texts, of {lengths[rows].mean():.0f} words: "
            f"{has[rows].sum(axis=1).mean():.1f} topics each, and "
            f"{has[rows][mentions[rows]].mean():.0%} of mentions are tagged"
        )


def _reviews(corpus: str) -> None:
    frame = pd.read_parquet(Path(os.environ["NOISYOR_DATA"]) / corpus / "train.parquet")
    texts, labels = frame["text"].tolist(), frame["label"].to_numpy()
    model = NoisyOR(random_state=0).fit(texts)
    n_topics = len(model.topic_table().query("layer == 1 and kind != 'unused'"))
    print(f"{corpus}: {len(texts):,} texts, {n_topics} topics")
    _by_length(model, texts)
    _by_label(model, texts, labels)
    counts = defaultdict(list)
    for seed in range(_DRAWS):
        for name, changed, by in _without_a_subject(texts, seed):
            rows = _sure(model, changed, by)
            shown = rows.query("evidence in ('listed', 'overstated')")
            counts[name].append([each["topic"].nunique() for each in (shown, rows)])
    for name, draws in counts.items():
        shown, alone = np.mean(draws, axis=0) / n_topics
        print(f"  {name}: {shown:.1%} of topics are shown, {alone:.1%} by shares alone")


def confounded(
    themes: Sequence[Sequence[str]], n_rows: int, random: np.random.Generator
) -> pd.DataFrame:
    """The first theme follows the shop, and the second the mood. The shop sways the mood."""
    is_north = random.random(n_rows) < 0.5
    is_glad = random.random(n_rows) < 0.2 + 0.6 * is_north
    rates = np.full((n_rows, len(themes)), _BASE)
    rates[:, 0] += _SHOP_EFFECT * is_north
    rates[:, 1] += _MOOD_EFFECT * is_glad
    rates[:, 2:] = 0.4
    words = np.array(themes).ravel()
    is_on = (random.random(rates.shape) < rates).repeat(len(themes[0]), axis=1)
    is_used = random.random(is_on.shape) < np.where(is_on, 0.7, 0.01)
    return pd.DataFrame(
        {
            "text": [" ".join(words[row]) for row in is_used],
            "mood": np.where(is_glad, "glad", "sad"),
            "shop": np.where(is_north, "north", "south"),
        }
    )


def _confounder() -> None:
    """Through training and tagging, so the truth is the planted rate and not the tags'."""
    random = np.random.default_rng(0)
    themes = [[f"{theme}x{word}" for word in "abcdefgh"] for theme in "abcdef"]
    model = NoisyOR(random_state=0).fit(confounded(themes, 4000, random)["text"])
    false, true = model.predict([" ".join(theme) for theme in themes[:2]])
    results = []
    for _ in range(_SAMPLES):
        frame = confounded(themes, _SAMPLE_ROWS, random)
        plain, table = (
            model.prevalence(frame["text"], frame["mood"], adjust=adjust)
            .query("group == 'glad'")
            .set_index("topic")
            .loc[[false, true]]
            for adjust in (None, frame["shop"])
        )
        shares = _BASE + np.array([_SHOP_EFFECT * (frame["shop"] == "north").mean(), _MOOD_EFFECT])
        effects = np.array([0, _MOOD_EFFECT])
        holds_share = (table["low"] <= shares) & (shares <= table["high"])
        holds_effect = (table["effect_low"] <= effects) & (effects <= table["effect_high"])
        results.append([plain["listed"], table["listed"], holds_share, holds_effect])
    names = (
        "listed unadjusted",
        "listed adjusted",
        "share's interval holds",
        "effect's interval holds",
    )
    for name, rates in zip(names, np.mean(results, axis=0), strict=True):
        print(f"{name}: {rates[0]:.1%} for the false effect, {rates[1]:.1%} for the true one")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", help="`confounder`, or a corpus in $NOISYOR_DATA")
    for name in parser.parse_args().parts:
        _confounder() if name == "confounder" else _reviews(name)


if __name__ == "__main__":
    main()
