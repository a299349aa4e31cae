"""A model whose weights are written here, and reviews that are drawn from it."""

from functools import cache

import numpy as np
import pandas as pd

from noisyor.network.network import Network
from noisyor.network.structure import Structure
from noisyor.preprocessing.standard.rules import Rules
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.topics.model import TopicModel

COLUMNS = ["rating", "date", "shop", "team", "price", "address"]
N_TOPICS = 40
EURO, LOTTERY, TRADE, CARS, REFORM, FILLER, LONG, ALONE, OTHER_ALONE = range(9)
PRAISE, BLAME = range(9, 24), range(24, 39)  # They go with high ratings, and with low ones.
RISING = 39
LONE_THEME, OTHER_LONE_THEME = 44, 45
_NAMED = {
    EURO: {"euro": 0.8, "debt": 0.8, "bailout": 0.7, "bonds": 0.7, "greece": 0.4},
    LOTTERY: {"greece": 0.97, "lottery": 0.9, "opap": 0.9, "betting": 0.9},
    TRADE: {"tariff": 0.8, "exports": 0.8, "imports": 0.7, "quota": 0.7, "deal": 0.2},
    CARS: {"dealership": 0.95, "sedan": 0.8, "engine": 0.7, "tyres": 0.7},
    REFORM: {"welfare": 0.8, "relief": 0.8, "pension": 0.7, "reform": 0.7, "visa": 0.1},
    FILLER: {"really": 0.8, "quite": 0.8, "rather": 0.7, "somewhat": 0.7},
    LONG: {"administrationalism": 0.9, "telecommunications": 0.8, "responsibilities": 0.8},
}


def _words_of(topic):
    stem = "bdfgklmn"[topic // 5] + "aeiou"[topic % 5]
    return _NAMED.get(topic) or {stem + end: 0.7 for end in ("rex", "tiv", "zol", "pum", "vak")}


def model_of(topics, themes=(), background=(), language="en"):
    """Each topic is its words' chances. `themes` has each theme's topics, if there are any."""
    words = list(dict.fromkeys(word for own in topics for word in own))
    first, n_topics = len(words), len(topics)
    edges = {
        (first + topic, words.index(word)): -np.log1p(-chance)
        for topic, own in enumerate(topics)
        for word, chance in own.items()
    }
    outline = np.full(n_topics + len(themes), -1)
    for theme, members in enumerate(themes, n_topics):
        outline[list(members)] = theme
        edges |= {(first + theme, first + topic): 0.1 for topic in members}
    layers = [n_topics, len(themes)][: 1 + bool(themes)]
    structure = Structure.build(first, layers, *zip(*edges, strict=True))
    leaks = np.r_[np.full(first, 0.001), np.full(len(outline), 0.05)]
    network = Network(
        structure, np.r_[[*edges.values()], leaks], outline=outline if themes else None
    )
    vocabulary = Vocabulary("standard", tuple(words), None, Rules(True, True, True, (language,)))
    origin = {"documents": 1, "background": [topic in background for topic in range(len(outline))]}
    return TopicModel(network, vocabulary, np.full(first, 0.05), origin)


def model():
    themes = [(EURO, LOTTERY, TRADE), (CARS, REFORM, LONG, RISING), PRAISE, BLAME]
    themes += [(ALONE,), (OTHER_ALONE, FILLER)]
    return model_of(list(map(_words_of, range(N_TOPICS))), themes, [FILLER])


@cache
def reviews(n_rows=4000):
    """No review is of the summer, and only three are the night team's."""
    random = np.random.default_rng(0)
    ratings, months = random.integers(1, 6, n_rows), random.choice([1, 2, 3, 4, 5, 9, 10], n_rows)
    rates = np.full((n_rows, N_TOPICS), 0.05)
    rates[:, [EURO, LOTTERY]], rates[:, RISING] = (0.2, 0.01), 0.02 * months
    rates[:, [*PRAISE, FILLER]] = 0.025 * ratings[:, None]
    rates[:, BLAME] = 0.025 * (6 - ratings[:, None])
    rates[:3, EURO] = 1, 0, 0
    texts = []
    for on in random.random(rates.shape) < rates:
        chances = [pair for topic in np.flatnonzero(on) for pair in _words_of(topic).items()]
        words = [word for word, chance in chances if random.random() < chance]
        phrase = ["the New Deal"] * int(on[REFORM] and random.random() < 0.5)
        texts.append(" ".join(["We had", *random.permutation(words), *phrase]) + ".")
    shops = random.choice(70, n_rows, p=np.arange(100, 30, -1) / np.arange(100, 30, -1).sum())
    days = random.integers(1, 29, n_rows)
    return pd.DataFrame(
        {
            "text": texts,
            "rating": ratings,
            "date": [f"2023-{month:02}-{day:02}" for month, day in zip(months, days, strict=True)],
            "shop": [f"shop {shop}" for shop in shops],
            "team": np.r_[["night"] * 3, np.where(ratings > 3, "east", "west")[3:]],
            "price": np.r_[random.integers(0, 100, n_rows - 1), 5000],
            "address": [
                f"user{row % 900}@example.org" if row < 900 else "" for row in range(n_rows)
            ],
        }
    )
