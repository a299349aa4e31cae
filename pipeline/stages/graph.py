"""The second stage: the network that training starts from."""

import time
from itertools import chain

from noisyor.network.files import GRAPH, save_network
from noisyor.network.unobserved import check_leaves
from noisyor.pipeline.stages.context import Run
from noisyor.preprocessing.graph.build import build_graph, user_network
from noisyor.preprocessing.graph.user_network import UserNetwork
from noisyor.topics.model import load


def graph(run: Run) -> None:
    began, config, shards, fields = time.perf_counter(), run.config, run.shards, run.stamp("graph")
    if config.network is not None:
        own = UserNetwork.read(config.network, config.data.encoding)
        will_search = config.train.search.rounds > 0
        network, _, fields["topic_names"] = user_network(own, shards, will_search, run.progress)
    elif config.continue_from is not None and not config.grow:
        network = load(config.continue_from).network_
    else:
        found = build_graph(shards, config.graph, config.seed, run.progress, run.pool)
        network, fields["floor"] = found
    if config.data.unobserved and network.structure.parents.min() < network.n_visible:
        for rows in chain(shards.train, shards.test):
            check_leaves(network.structure, rows, shards.vocabulary.words)
    fields["seconds"] = time.perf_counter() - began
    save_network(network, run.folder.graph, GRAPH, fields)
    layers = ", ".join(map(str, network.structure.layers))
    run.progress.note(f"Graph: layers of {layers} topics, and {network.structure.n_edges:,} edges.")
