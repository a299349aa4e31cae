"""The third stage: `fit`, with checkpoints and curves, and then the model."""

from typing import Any

import numpy as np

from noisyor.evaluation import elbo
from noisyor.evaluation.report.curves import has_validation
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import Engine
from noisyor.network.files import GRAPH, load_network, network_digest
from noisyor.network.network import Network
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.tracking.tracker import LiveCurves, Tracker
from noisyor.storage import Manifest
from noisyor.topics.editing import rename_topics
from noisyor.topics.model import TopicModel, discard_model, load
from noisyor.training.callbacks import Callback, ProgressBars
from noisyor.training.checkpoints import Checkpoint, Checkpointer
from noisyor.training.history import History, Recorder
from noisyor.training.process_group import ALONE, ProcessGroup


def train(
    run: Run,
    engine: EngineChoice,
    resumed: Checkpoint | None,
    tracker: Tracker,
    group: ProcessGroup = ALONE,
) -> None:
    """Every rank calls this. Rank 0 alone reports and writes."""
    learning, history = run.learning(), resumed.history if resumed else History()
    graph = GRAPH.read(run.folder.graph, *["topic_names"] * (run.config.network is not None))
    start = resumed.state if resumed else load_network(run.folder.graph, GRAPH)[0]
    callbacks = () if group.rank else _callbacks(run, history, tracker)
    network = learning.fit(start, graph, engine, callbacks, group)
    if not group.rank:
        _save_model(run, learning.model(network, graph, _facts(run), engine))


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


def _facts(run: Run) -> Manifest:
    columns = run.shards.manifest["text_columns"]
    facts = run.stamp("train") | {"preset": run.config.preset, "text_columns": columns}
    if run.config.data.vector_column:
        facts["vector_column"] = run.config.data.vector_column
    return facts | ({"unobserved": True} if run.config.data.unobserved else {})


def _save_model(run: Run, model: TopicModel) -> None:
    model.origin["trained_network"] = network_digest(model.network_)
    if run.folder.is_done("train"):  # It was given more steps.
        names = load(run.folder.model).edited_names
        rename_topics(model, names).save(run.folder.model, True, run.progress)
    else:
        discard_model(run.folder.model, run.progress)
        model.save(run.folder.model)
