"""The third stage: `fit`, with checkpoints and curves, and then the model."""

from typing import Any

import numpy as np

from noisyor.evaluation import elbo
from noisyor.evaluation.figures import topic_figures
from noisyor.evaluation.report.curves import has_validation
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import Engine
from noisyor.network.files import GRAPH, load_network, network_digest
from noisyor.network.network import Network
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.tracking.tracker import LiveCurves, Tracker
from noisyor.topics.editing import rename_topics
from noisyor.topics.growing import grown
from noisyor.topics.model import TopicModel, discard_model, load
from noisyor.topics.verdict import warn_if_few
from noisyor.training.callbacks import Callback, ProgressBars
from noisyor.training.checkpoints import Checkpoint, Checkpointer
from noisyor.training.fit import fit
from noisyor.training.history import History, Recorder
from noisyor.training.ownership import Sharded
from noisyor.training.process_group import ALONE, ProcessGroup
from noisyor.training.replay import WithReplay
from noisyor.training.search.settings import Freedom


def train(
    run: Run,
    engine: EngineChoice,
    resumed: Checkpoint | None,
    tracker: Tracker,
    group: ProcessGroup = ALONE,
) -> None:
    """Every rank calls this. Rank 0 alone reports and writes."""
    config = run.config
    corpus: Sharded = run.shards.train
    earlier = None if config.continue_from is None or config.grow else load(config.continue_from)
    if earlier:
        with run.progress.task("Drawing documents from the earlier model"):
            corpus = WithReplay(corpus, earlier.network_, earlier.n_documents, config.seed)
    is_text = run.shards.vocabulary.tokenizer != "table"
    freedom = Freedom.of(config.graph, is_text, _floor(run))
    if earlier or config.network:
        freedom = Freedom(topics=False, is_text=is_text)
    history = resumed.history if resumed else History()
    network = fit(
        corpus,
        resumed.state if resumed else load_network(run.folder.graph, GRAPH)[0],
        config.train,
        config.seed,
        engine,
        freedom=freedom,
        group=group,
        callbacks=() if group.rank else _callbacks(run, history, tracker),
        progress=run.progress,
    )
    if not group.rank:
        _save_model(run, network, earlier, engine)


def _floor(run: Run) -> int:
    return int(GRAPH.read(run.folder.graph).get("floor", 0))


def _callbacks(run: Run, history: History, tracker: Tracker) -> list[Callback]:
    config, test = run.config, run.shards.test
    sample = test.read(0, np.arange(min(config.tracking.test_rows, test.shard_rows[0])))

    def score_sample(engine: Engine[Any], network: Network) -> float:
        return elbo.score(engine, network, [sample]).elbo

    return [
        Recorder(
            history,
            config.train.steps,
            config.tracking.test_points,
            has_validation(run.shards),
            score_sample,
        ),
        Checkpointer(run.folder.checkpoints, config.checkpoints, history, run.stamp("train")),
        LiveCurves(tracker, history, run.tags),
        ProgressBars(run.progress, config.train),
    ]


def _save_model(
    run: Run, network: Network, earlier: TopicModel | None, engine: EngineChoice
) -> None:
    config, shards = run.config, run.shards
    facts = run.stamp("train") | {
        "preset": config.preset,
        "documents": shards.train.n_rows,
        "text_columns": shards.manifest["text_columns"],
    }
    if config.data.unobserved:
        facts["unobserved"] = True
    if config.network is not None:
        facts["topic_names"] = GRAPH.read(run.folder.graph, "topic_names")["topic_names"]
    elif not earlier:
        facts |= topic_figures(network, shards, _floor(run))
    if earlier:
        model = earlier.continued(network, shards.frequencies, facts)
    else:
        model = TopicModel(network, shards.vocabulary, shards.frequencies, facts)
    if config.network is None and config.continue_from is None:
        warn_if_few(model, config.graph.widths, run.progress)
    if config.grow and config.continue_from:
        model = grown(load(config.continue_from), model, shards, engine, run.progress)
    model.origin["trained_network"] = network_digest(model.network_)
    if run.folder.is_done("train"):  # It was given more steps.
        names = load(run.folder.model).edited_names
        rename_topics(model, names).save(run.folder.model, True, run.progress)
    else:
        discard_model(run.folder.model, run.progress)
        model.save(run.folder.model)
