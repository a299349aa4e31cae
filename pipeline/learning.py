"""From shards to a model, without a folder. The command's stages and the estimator both use it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from noisyor.evaluation.figures import topic_figures
from noisyor.inference.engines import EngineChoice
from noisyor.network.network import Network
from noisyor.network.unobserved import check_leaves
from noisyor.network.widening import with_idle_topics
from noisyor.pipeline.config.settings import Config
from noisyor.pool import Pool
from noisyor.preprocessing.graph.build import build_graph, user_network
from noisyor.preprocessing.graph.user_network import UserNetwork
from noisyor.preprocessing.shards import Shards
from noisyor.progress import Progress
from noisyor.storage import Manifest
from noisyor.topics.growing import grown
from noisyor.topics.model import TopicModel
from noisyor.topics.verdict import warn_if_few
from noisyor.training.callbacks import Callback, FitState
from noisyor.training.fit import fit
from noisyor.training.ownership import Sharded
from noisyor.training.process_group import ALONE, ProcessGroup
from noisyor.training.replay import WithReplay
from noisyor.training.search.settings import Freedom


@dataclass(frozen=True)
class Learning:
    """`graph` is always what `first_network` gave beside the network."""

    shards: Shards
    config: Config
    progress: Progress
    earlier: TopicModel | None = None  # It is continued, unless it `grows`.
    grows: bool = False

    @property
    def _continued(self) -> TopicModel | None:
        return None if self.grows else self.earlier

    def first_network(self, own: UserNetwork | None, pool: Pool) -> tuple[Network, Manifest]:
        config, shards, graph = self.config, self.shards, Manifest()
        if own is not None:
            will_search = config.train.search.rounds > 0
            network, _, graph["topic_names"] = user_network(own, shards, will_search, self.progress)
        elif self._continued:
            network = self._continued.network_
        else:
            found = build_graph(shards, config.graph, config.seed, self.progress, pool)
            network, graph["floor"] = found.network, found.floor
            graph |= {"is_counted": True} if found.is_counted else {}
            graph |= {"absent": list(found.absent)} if found.absent else {}
        if config.data.unobserved and network.structure.parents.min() < network.n_visible:
            for rows in chain(shards.train, shards.test):
                check_leaves(network.structure, rows, shards.vocabulary.words)
        return network, graph

    def fit(
        self,
        start: Network | FitState,
        graph: Manifest,
        engine: EngineChoice,
        callbacks: Sequence[Callback],
        group: ProcessGroup = ALONE,
    ) -> Network:
        config, earlier = self.config, self._continued
        corpus: Sharded = self.shards.train
        if earlier:
            with self.progress.task("Drawing documents from the earlier model"):
                corpus = WithReplay(corpus, earlier.network_, earlier.n_documents, config.seed)
        is_text = self.shards.vocabulary.tokenizer != "table"
        freedom = Freedom.of(config.graph, is_text, _floor(graph))
        freedom = replace(freedom, may_widen=not graph.get("is_counted"))
        if earlier or config.network:
            freedom = Freedom(topics=False, is_text=is_text)
        return fit(
            corpus,
            start,
            config.train,
            config.seed,
            engine,
            freedom=freedom,
            group=group,
            callbacks=callbacks,
            progress=self.progress,
        )

    def model(
        self, network: Network, graph: Manifest, facts: Manifest, engine: EngineChoice
    ) -> TopicModel:
        """`facts` are for its manifest."""
        config, shards = self.config, self.shards
        facts = facts | {"documents": shards.train.n_rows}
        if self._continued:
            return self._continued.continued(network, shards.frequencies, facts)
        if config.network is not None:
            facts["topic_names"] = graph["topic_names"]
        else:
            absent = np.array(graph.get("absent", ()), np.int64)  # Of a codebook's categories.
            network = with_idle_topics(network, absent)
            facts |= topic_figures(network, shards, _floor(graph) + len(absent))
        if names := [category[0] for category in config.graph.codebook]:
            facts["categories"] = names + [None] * (network.structure.n_hidden - len(names))
        model = TopicModel(network, shards.vocabulary, shards.frequencies, facts)
        if self.earlier:
            return grown(self.earlier, model, shards, engine, self.progress)
        if config.network is None:
            warn_if_few(model, config.graph.widths, self.progress)
        return model


def _floor(graph: Manifest) -> int:
    return int(graph.get("floor", 0))
