"""The second stage: the network that training starts from."""

import time

from noisyor.network.files import GRAPH, save_network
from noisyor.pipeline.stages.context import Run
from noisyor.preprocessing.graph.user_network import UserNetwork


def graph(run: Run) -> None:
    began, config = time.perf_counter(), run.config
    own = None if config.network is None else UserNetwork.read(config.network, config.data.encoding)
    network, found = run.learning().first_network(own, run.pool)
    fields = run.stamp("graph") | found
    fields["seconds"] = time.perf_counter() - began
    save_network(network, run.folder.graph, GRAPH, fields)
    layers = ", ".join(map(str, network.structure.layers))
    run.progress.note(f"Graph: layers of {layers} topics, and {network.structure.n_edges:,} edges.")
