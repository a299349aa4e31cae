"""From the training shards to a layered network with its starting weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from noisyor.errors import require
from noisyor.network.arrays import Bools, Floats
from noisyor.network.network import Network
from noisyor.network.structure import Structure
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.graph import layers, linkage, start
from noisyor.preprocessing.graph.codebook import Codebook, check_codebook, find_seeds
from noisyor.preprocessing.graph.layers import Layer
from noisyor.preprocessing.graph.seeds import pinned, seeds_of_words
from noisyor.preprocessing.graph.user_network import Named, UserNetwork
from noisyor.preprocessing.reading.columns import listed
from noisyor.preprocessing.shards import Shards
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.progress import SILENT, Progress
from noisyor.seeding import Stream, generator
from noisyor.threads import Threads

_PAPER_EDGE_FAILURE, _PAPER_LEAK_FAILURE = 0.5, 0.9
# The paper's graph may start from frequencies: the parts of a node's rate that come from its leak,
# its own topic and its other parents, and how many children a topic brings on.
_FROM_LEAK, _FROM_OWN, _FROM_OTHERS, _CHILDREN_ON = 0.5, 0.5, 0.3, 5
_TOPIC_RATES = (1e-4, 0.3)
_PAPER_PARENTS = 5
_MOST_AUTOMATIC = 128  # Topics that `auto` starts with.


@dataclass(frozen=True)
class GraphSettings:
    topics: tuple[int, ...] | Literal["auto"] | None = None
    method: Literal["embedding", "linkage"] = "embedding"
    parents: int | None = None
    seed_words: tuple[tuple[str, ...], ...] = ()
    start: Literal["frequencies", "paper"] = "frequencies"
    codebook: Codebook = ()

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
        check_codebook(self.codebook)
        require(
            not self.codebook or (self.method == "embedding" and not self.seed_words),
            "A codebook needs graph.method=embedding, and takes the place of seed words.",
        )

    @property
    def n_seeds(self) -> int:
        """How many topics the user has asked for by their words or their names."""
        return len(self.seed_words or self.codebook)

    @property
    def widths(self) -> tuple[int, ...] | None:
        """Those that the user named."""
        return None if isinstance(self.topics, str) else self.topics


class Graph(NamedTuple):
    network: Network
    floor: int = 0  # How many of its first topics stand for subjects that the text surely has.
    is_counted: bool = False  # Whether landmarks have set the most topics that `auto` may have.
    absent: tuple[int, ...] = ()  # The codebook's categories that have no topic in it.


DEFAULT_GRAPH = GraphSettings("auto")
PAPER_GRAPH = GraphSettings(method="linkage", parents=5, start="paper")


def choose_widths(
    settings: GraphSettings,
    n_words: int,
    n_documents: int,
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
    if settings.topics == "auto":  # The most that it starts with. The search goes on from there.
        fitting = min(round(np.sqrt(n_documents) / 2), _MOST_AUTOMATIC)
        return (min(max(fitting, settings.n_seeds, 2), n_words),)
    widths = layers.shrunk_to_fit(n_words, n_documents)
    if widths != layers.DEFAULT_WIDTHS:
        progress.note(
            f"The layers shrink to {','.join(map(str, widths))} topics, to fit {n_words:,} words "
            f"and {n_documents:,} documents."
        )
    return widths


def check_graph(settings: GraphSettings, vocabulary: Vocabulary, n_documents: int) -> None:
    width = choose_widths(settings, len(vocabulary.words), n_documents)[0]
    asked = "categories" if settings.codebook else "lists of seed words"
    require(
        settings.n_seeds <= width,
        f"There are {settings.n_seeds} {asked} for {width} topics; raise --topics.",
    )
    seeds_of_words(settings.seed_words, vocabulary)


def build_graph(
    shards: Shards,
    settings: GraphSettings,
    seed: int,
    progress: Progress = SILENT,
    pool: Pool = SERIAL,
) -> Graph:
    widths = choose_widths(settings, len(shards.vocabulary.words), shards.train.n_rows, progress)
    if settings.method == "linkage":
        graph = Graph(_clustered(shards, widths, settings.parents, progress, pool))
    else:
        graph = _factorised(shards, widths, settings, seed, progress, pool)
    if settings.start == "frequencies":
        return graph
    structure = graph.network.structure
    failures = np.repeat(
        [_PAPER_EDGE_FAILURE, _PAPER_LEAK_FAILURE], [structure.n_edges, structure.n_nodes]
    )
    thetas = np.where(structure.frozen, graph.network.parameters, -np.log(failures))
    return graph._replace(network=Network(structure, thetas, graph.network.exposure))


def _factorised(
    shards: Shards,
    widths: Sequence[int],
    settings: GraphSettings,
    seed: int,
    progress: Progress,
    pool: Pool,
) -> Graph:
    check_graph(settings, shards.vocabulary, shards.train.n_rows)
    seeds, absent = seeds_of_words(settings.seed_words, shards.vocabulary, progress), list[int]()
    if settings.codebook:
        found = find_seeds(settings.codebook, shards, progress)
        seeds, absent = list(filter(None, found)), [at for at, s in enumerate(found) if s is None]
        widths = (max(1, widths[0] - len(absent)), *widths[1:])
    threads = pool if isinstance(pool, Threads) else Threads(1)  # It is too brief for tasks.
    # BLAS rounds differently on each number of threads.
    with threadpool_limits(1), progress.task("Finding the first topics"):
        is_auto, random = settings.topics == "auto", generator(seed, Stream.GRAPH)
        network, floor, is_counted = start.first_network(
            shards, widths, is_auto, settings.parents, seeds, random, threads
        )
    return Graph(pinned(network, seeds) if seeds else network, floor, is_counted, tuple(absent))


def _clustered(
    shards: Shards, widths: Sequence[int], n_parents: int | None, progress: Progress, pool: Pool
) -> Network:
    stack = []
    with progress.task("Clustering words into layers", len(widths)) as advance:
        for layer in linkage.linkage_layers(
            shards.train, widths, n_parents or _PAPER_PARENTS, pool
        ):
            stack.append(layer)
            advance(1)
    structure, is_own = _stack(stack)
    return Network(structure, _start_from_frequencies(structure, stack, is_own, shards.frequencies))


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
