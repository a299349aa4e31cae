"""From the training shards to a layered network with its starting weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from noisyor.errors import require
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.network.network import Network
from noisyor.network.structure import Structure
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.graph import embedding, layers, linkage
from noisyor.preprocessing.graph.layers import Layer
from noisyor.preprocessing.graph.user_network import Named, UserNetwork
from noisyor.preprocessing.reading.columns import listed
from noisyor.preprocessing.shards import Shards
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.progress import SILENT, Progress
from noisyor.seeding import Stream, generator

_PAPER_EDGE_FAILURE, _PAPER_LEAK_FAILURE = 0.5, 0.9
# The start from frequencies, chosen on held-out training text: the parts of a node's rate that come
# from its leak, its own topic and its other parents, and how many children a topic brings on.
_FROM_LEAK, _FROM_OWN, _FROM_OTHERS, _CHILDREN_ON = 0.5, 0.5, 0.3, 5
# `auto` starts wide, since the search retires topics better than it finds them.
_DOCUMENTS_A_FIRST_TOPIC, _WORDS_A_FIRST_TOPIC = 40, 3
# With fewer words and fewer documents, a wide start leaves more to chance than it finds.
_AMPLE_ENTRIES, _AMPLE_DOCUMENTS = 1_800_000, 64_000
_TOPIC_RATES = (1e-4, 0.3)
# Near clusters are good guesses where they are large, and mostly chance where they are small.
_LARGE_CLUSTER, _PARENTS_IF_LARGE, _PARENTS_IF_SMALL = 20, 5, 1
_SEED_WEIGHT, _ALL_SEEDS_WEIGHT = 0.5, 1.5


@dataclass(frozen=True)
class GraphSettings:
    topics: tuple[int, ...] | Literal["auto"] | None = None
    method: Literal["embedding", "linkage"] = "embedding"
    parents: int | None = None
    seed_words: tuple[tuple[str, ...], ...] = ()
    start: Literal["frequencies", "paper"] = "frequencies"

    def __post_init__(self) -> None:
        require(
            self.widths is None or (self.widths and min(self.widths) >= 1),
            "topics must be auto, or list one or more widths of at least 1, as in 100,20,5.",
        )
        require(self.parents is None or self.parents >= 1, "parents must be at least 1.")
        require(
            all(self.seed_words), "seed_words must be lists of words, as in [[bear, wolf], [leek]]."
        )
        require(
            not self.seed_words or self.method == "embedding",
            "seed_words need graph.method=embedding.",
        )

    @property
    def widths(self) -> tuple[int, ...] | None:
        """Those that the user named."""
        return None if isinstance(self.topics, str) else self.topics


class Graph(NamedTuple):
    network: Network
    starts: Ints | None  # (starts, words): each word's cluster, in each of k-means' starts.


DEFAULT_GRAPH = GraphSettings("auto")
PAPER_GRAPH = GraphSettings(method="linkage", parents=5, start="paper")


def choose_widths(
    settings: GraphSettings,
    n_words: int,
    n_documents: int,
    n_entries: int = 0,
    progress: Progress = SILENT,
) -> tuple[int, ...]:
    """The hidden layers' widths, from the words upward. Refuses a graph that cannot be built."""
    require(
        settings.method != "linkage" or n_words <= linkage.MAX_WORDS,
        f"The paper's graph takes at most {linkage.MAX_WORDS:,} words, and there are {n_words:,}; "
        "lower text.vocabulary_size, or add --set graph.method=embedding.",
    )
    if settings.widths is not None:
        layers.check_widths(settings.widths, n_words)
        return settings.widths
    if settings.method == "linkage":
        return layers.thirds(n_words)
    widths = layers.shrunk_to_fit(n_words, n_documents)
    if settings.topics == "auto":  # The search goes on from these.
        plenty = max(n_entries / _AMPLE_ENTRIES, n_documents / _AMPLE_DOCUMENTS)
        wide = int(n_documents * min(1, plenty) ** 2)
        wide = min(wide // _DOCUMENTS_A_FIRST_TOPIC, n_words // _WORDS_A_FIRST_TOPIC)
        return (max(widths[0], min(len(settings.seed_words), n_words), wide),)
    if widths != layers.DEFAULT_WIDTHS:
        progress.note(
            f"The layers shrink to {','.join(map(str, widths))} topics, to fit {n_words:,} words "
            f"and {n_documents:,} documents."
        )
    return widths


def check_graph(settings: GraphSettings, vocabulary: Vocabulary, n_documents: int) -> None:
    _seed_columns(settings, vocabulary, choose_widths(settings, len(vocabulary.words), n_documents))


def _seed_columns(
    settings: GraphSettings,
    vocabulary: Vocabulary,
    widths: Sequence[int],
    progress: Progress = SILENT,
) -> list[Ints]:
    require(
        len(settings.seed_words) <= widths[0],
        f"There are {len(settings.seed_words)} lists of seed words for {widths[0]} topics; "
        "raise --topics.",
    )
    seeds = []
    for words in settings.seed_words:
        found = vocabulary.encode(pa.array(words, pa.string()))
        absent = listed(
            [word for word, length in zip(words, found.lengths, strict=True) if not length]
        )
        require(
            len(found.words),
            f"No seed word of {absent} is in the vocabulary; choose commoner ones.",
        )
        if absent:
            progress.warn(f"Leaving out the seed word {absent}, which is not in the vocabulary.")
        seeds.append(np.unique(found.words))
    return seeds


def build_graph(
    shards: Shards,
    settings: GraphSettings,
    seed: int,
    progress: Progress = SILENT,
    pool: Pool = SERIAL,
) -> Graph:
    counts, train = shards.document_counts, shards.train
    widths = choose_widths(settings, len(counts), train.n_rows, int(counts.sum()), progress)
    is_large = len(counts) >= _LARGE_CLUSTER * widths[0]
    n_links = settings.parents or (_PARENTS_IF_LARGE if is_large else _PARENTS_IF_SMALL)
    seeds = (
        _seed_columns(settings, shards.vocabulary, widths, progress) if settings.seed_words else []
    )
    if settings.method == "linkage":
        made = linkage.linkage_layers(train, widths, n_links, pool)
    else:
        random = generator(seed, Stream.GRAPH)
        made = embedding.embedding_layers(train, counts, widths, n_links, random, pool, seeds)
    stack = []
    with progress.task("Clustering words into layers", len(widths)) as advance:
        for layer in made:
            stack.append(layer)
            advance(1)
    structure, is_own = _stack(stack)
    if settings.start == "paper":
        failures = np.repeat(
            [_PAPER_EDGE_FAILURE, _PAPER_LEAK_FAILURE], [structure.n_edges, structure.n_nodes]
        )
        thetas = -np.log(failures)
    else:
        thetas = _start_from_frequencies(structure, stack, is_own, shards.frequencies)
    network = Network(structure, thetas)
    return Graph(_pinned(network, seeds) if seeds else network, stack[0].starts)


def user_network(own: UserNetwork, shards: Shards, will_search: bool, progress: Progress) -> Named:
    words = shards.vocabulary.words
    named, mentioned = own.build(words, shards.frequencies), set(own.names)
    if alone := [word for word in words if word not in mentioned]:
        progress.warn(f"The network has no edge to {listed(alone)}, which gets a leak alone.")
    require(
        not will_search or named.network.structure.parents.min() >= len(words),
        "The search cannot change a network in which a column has children; leave it off.",
    )
    return named


def _pinned(network: Network, seeds: Sequence[Ints]) -> Network:
    """Topic `t` gets a frozen edge to each word of the list `t`."""
    structure, weights = network.structure, network.weights.tolil()
    for topic, words in enumerate(seeds, network.n_visible):
        weights[topic, words] = -min(
            _SEED_WEIGHT, _ALL_SEEDS_WEIGHT / len(words)
        )  # Marked by sign.
    edges = weights.tocoo()
    frozen = np.r_[edges.data < 0, np.zeros(structure.n_nodes, bool)]
    pinned = Structure.build(
        network.n_visible, structure.layers, edges.row, edges.col, None, frozen
    )
    return Network(pinned, np.r_[np.abs(edges.data), network.leaks])


def _stack(stack: Sequence[Layer]) -> tuple[Structure, Bools]:
    """The structure, and for each edge whether it comes from the child's own cluster."""
    parents, children, is_own, first = [], [], [], 0
    for layer in stack:
        below, above = layer.links.tocsr().tocoo().coords
        children.append(first + below)
        first += len(layer.cluster)
        parents.append(first + above)
        is_own.append(layer.cluster[below] == above)
    widths = [layer.links.shape[1] for layer in stack]
    edges = np.concatenate(parents), np.concatenate(children)
    return Structure.build(len(stack[0].cluster), widths, *edges), np.concatenate(is_own)


def _start_from_frequencies(
    structure: Structure, stack: Sequence[Layer], is_own: Bools, frequencies: Floats
) -> Floats:
    """Thetas that give each node about its own rate, and much of it from its own topic."""
    rates = [-np.log1p(-frequencies)]
    for layer in stack:
        mass = np.bincount(layer.cluster, rates[-1], layer.links.shape[1])
        rates.append(np.clip(_FROM_OWN * mass / _CHILDREN_ON, *_TOPIC_RATES))
    rate = np.concatenate(rates)
    n_parents = np.diff(structure.edge_starts)[structure.children]
    share = np.where(is_own, _FROM_OWN, _FROM_OTHERS / n_parents)
    weights = np.minimum(share * rate[structure.children] / rate[structure.parents], 1.0)
    return np.concatenate([weights, _FROM_LEAK * rate])
