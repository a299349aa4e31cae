"""The stages. Each reads what earlier ones left in the run folder, and writes its own output."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from noisyor import __version__, storage
from noisyor.evaluation import elbo
from noisyor.evaluation.layers import describe_layers
from noisyor.inference.engines import make_engine
from noisyor.inference.interface import Engine, EngineName
from noisyor.network.files import GRAPH, MODEL, load_network, save_network
from noisyor.network.network import Network
from noisyor.network.unobserved import check_leaves
from noisyor.pipeline.config import Config
from noisyor.pipeline.measures import requested_measures
from noisyor.pipeline.model import TopicModel, load
from noisyor.pipeline.monitor import History, Monitor
from noisyor.pipeline.run_folder import RunFolder, Stage, origin
from noisyor.pipeline.topics import topic_records, topics_as_text
from noisyor.pipeline.tracking import Point, Tracker, points
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.examples import EXAMPLES, write_examples
from noisyor.preprocessing.graph.build import build_network, given_network
from noisyor.preprocessing.graph.given import GivenNetwork
from noisyor.preprocessing.prepare import Corpus, write_shards
from noisyor.preprocessing.shards import Shards
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.progress import Progress
from noisyor.storage import Manifest
from noisyor.training import checkpoints, loop
from noisyor.training.replay import Rehearsed, Replay, draw_replay
from noisyor.training.step import TrainState, initial_state, trained_network
from noisyor.training.team import ALONE, Team

_MOST_STEPS_QUEUED = 64  # On a device.
Resumed = tuple[TrainState, Manifest] | None


@dataclass
class Run:
    """What the stages share. The cached parts exist once their stage is done."""

    folder: RunFolder
    config: Config
    documents: str  # The corpus's digest.
    progress: Progress
    pool: Pool = SERIAL
    # A cluster chooses these two for its workers.
    engine_name: EngineName | None = None
    threads: int | None = None

    @cached_property
    def shards(self) -> Shards:
        return Shards.open(self.folder.shards)

    @cached_property
    def start(self) -> Network:
        """What Adam starts from. Once that has ended, the model, which has the same structure."""
        if self.folder.is_done("train"):
            return load(self.folder.model).network_
        return load_network(self.folder.last_search() or self.folder.graph, GRAPH)[0]

    @cached_property
    def replay(self) -> Replay | None:
        if self.config.continue_from is None:
            return None
        earlier = load(self.config.continue_from)
        with self.progress.task("Drawing documents from the earlier model"):
            return draw_replay(earlier.network_, earlier.n_documents, self.config.seed)

    @cached_property
    def engine(self) -> Engine[Any]:
        name, threads = self.engine_name or self.config.engine, self.threads or self.config.threads
        with self.progress.task("Starting the engine"):
            engine = make_engine(name, self.start.structure, threads, self.progress)
        self.progress.note(f"Engine: {engine.description}.")
        return engine

    def tags(self, history: History) -> dict[str, str]:
        devices = {f"noisyor.device.{rank}": name for rank, name in enumerate(history.devices)}
        return devices | {"noisyor.data_fingerprint": self.documents}

    def stamp(self, stage: Stage) -> Manifest:
        made_from = origin(stage, self.config, self.documents)
        return {"noisyor_version": __version__, "made_from": made_from}

    def history(self) -> History:
        """The finished training's curves, unless the user has deleted the checkpoints."""
        history = History()
        for folder in checkpoints.list_checkpoints(self.folder.checkpoints)[:1]:
            history = History.from_json(checkpoints.CHECKPOINT.read(folder, "history")["history"])
        if searched := self.folder.last_search():
            stored = GRAPH.read(searched, "points", "seconds")
            history.points += map(Point._make, stored["points"])
            history.seconds += stored["seconds"]
        return history


def prepare(
    run: Run, corpus: Corpus, vocabulary: Vocabulary, text_columns: tuple[str, ...], began: float
) -> None:
    def fields() -> Manifest:
        return run.stamp("prepare") | {
            "text_columns": text_columns,
            "seconds": time.perf_counter() - began,
        }

    shards = write_shards(corpus, vocabulary, run.folder.shards, run.progress, run.pool, fields)
    empty = [shards.manifest[split]["empty_rows"] for split in ("train", "test")]
    rows, words = ("rows", "columns") if vocabulary.tokenizer == "table" else ("documents", "words")
    run.progress.note(
        f"Shards: {corpus.n_train:,} training and {corpus.n_test:,} test {rows}, over "
        f"{len(vocabulary.words):,} {words}."
        + (f" {empty[0]:,} and {empty[1]:,} of them hold none of these." if any(empty) else "")
    )


def keep_examples(run: Run, corpus: Corpus) -> None:
    if run.config.report.examples and not EXAMPLES.is_complete(run.folder.examples):
        write_examples(corpus, run.folder.examples, run.progress, run.pool)


def graph(run: Run) -> None:
    began, config, shards, fields = time.perf_counter(), run.config, run.shards, run.stamp("graph")
    if config.network is not None:
        given = GivenNetwork.read(config.network, config.data.encoding)
        will_search = config.train.search.rounds > 0
        network, _, fields["topic_names"] = given_network(given, shards, will_search, run.progress)
    elif config.continue_from is not None:
        network = load(config.continue_from).network_
    else:
        network = build_network(shards, config.graph, config.seed, run.progress, run.pool)
    if config.data.unobserved and network.structure.parents.min() < network.n_visible:
        for rows in chain(shards.train, shards.test):
            check_leaves(network.structure, rows, shards.vocabulary.words)
    fields["seconds"] = time.perf_counter() - began
    save_network(network, run.folder.graph, GRAPH, fields)
    layers = ", ".join(map(str, network.structure.layers))
    run.progress.note(f"Graph: layers of {layers} topics, and {network.structure.n_edges:,} edges.")


def train(run: Run, tracker: Tracker) -> None:
    found = checkpoints.load_checkpoint(run.folder.checkpoints, run.progress)
    lead(run, ALONE, found, [run.engine.description], tracker)


def _first_state(run: Run, found: Resumed) -> TrainState:
    return found[0] if found else initial_state(run.start, run.config.train, run.config.seed)


def _steps(run: Run, team: Team, state: TrainState) -> Iterator[loop.Step]:
    config, structure = run.config, run.start.structure
    rows = run.shards.train if run.replay is None else Rehearsed(run.shards.train, run.replay.words)
    return loop.train(run.engine, structure, rows, config.train, config.seed, state, team)


def assist(run: Run, team: Team, found: Resumed) -> None:
    """Train as a rank that keeps no record."""
    for step in _steps(run, team, _first_state(run, found)):
        if step.state.step % _MOST_STEPS_QUEUED == 0:
            step.state.learner.parameters.block_until_ready()


def lead(run: Run, team: Team, found: Resumed, devices: list[str], tracker: Tracker) -> None:
    """Train as rank 0, with the curves, the checkpoints and the model."""
    config, shards, root = run.config, run.shards, run.folder.checkpoints
    state, history = _first_state(run, found), History()
    if found:
        history = History.from_json(found[1]["history"])
        history.resumed_from_step = state.step
        run.progress.note(f"Resuming from step {state.step:,} of {config.train.steps:,}.")
    history.devices = devices
    tracker.log(history.points, run.tags(history))
    sample = [shards.test.read(0).slice(0, config.tracking.test_rows)]

    def score_sample(reached: TrainState) -> elbo.Scores:
        return elbo.score(run.engine, reached.learner.parameters, sample)

    def save(reached: TrainState) -> None:
        nonlocal state
        state = reached
        checkpoints.save_checkpoint(
            root, state, run.stamp("train") | {"history": history.to_json()}
        )

    if state.step < config.train.steps:
        done = state.step
        steps = _steps(run, team, state)
        with run.progress.task("Compiling (this is kept, and quick from the second run on)"):
            first = next(steps)
        with run.progress.task("Training", config.train.steps, done) as advance:
            monitor = Monitor(config, history, tracker, score_sample, save)
            monitor.follow(chain([first], steps), advance)
    network = trained_network(run.start, state)
    MODEL.discard(run.folder.model)
    facts = run.stamp("train") | {
        "preset": config.preset,
        "documents": shards.train.n_rows,
        "text_columns": shards.manifest["text_columns"],
    }
    if config.data.unobserved:
        facts["unobserved"] = True
    if config.network is not None:
        facts["topic_names"] = GRAPH.read(run.folder.graph, "topic_names")["topic_names"]
    if config.continue_from is None:
        model = TopicModel(network, shards.vocabulary, shards.frequencies, facts)
    else:
        model = load(config.continue_from).continued(network, shards.frequencies, facts)
    model.save(run.folder.model)


def evaluate(run: Run, engine: Callable[[], Engine[Any]]) -> None:
    shards, model = run.shards, load(run.folder.model)
    network = model.network_
    began = time.perf_counter()
    scores, shares = elbo.score_split(
        engine, network.parameters, shards.test, run.pool, run.progress
    )
    history = run.history()
    layers = describe_layers(network, model.frequencies, shares, shards.test)
    requested = requested_measures(run.config, network, shards, run.progress)
    metrics = {
        "version": 1,
        "test_elbo": scores.elbo,
        "test_elbo_mp": scores.elbo_mp,
        "test_elbo_vi": scores.elbo_vi,
        "test_independent": elbo.independent_words(shards.frequencies, shards.test),
        "test_topics_on": scores.topics_on,
        **requested,
        "layer_quality": layers,
        "evaluation": asdict(run.config.evaluation),
        "train_documents": shards.train.n_rows,
        "test_documents": shards.test.n_rows,
        "words": network.n_visible,
        "edges": network.structure.n_edges,
        "layers": network.structure.layers,
        "steps": run.config.train.steps,
        "devices": history.devices,
        "workers": len(history.devices) or None,
        "data_fingerprint": run.documents,
        "resumed_from_step": history.resumed_from_step,
        "seconds": {
            "prepare": shards.manifest["seconds"],
            "graph": GRAPH.read(run.folder.graph, "seconds")["seconds"],
            "train": history.seconds,
            "evaluate": time.perf_counter() - began,
        },
    }
    storage.write_json(run.folder.metrics, metrics)


def publish(run: Run, tracker: Tracker, pages: dict[str, str]) -> None:
    """Give the tracker everything that a finished run has to show, and `pages` by file name."""
    metrics, history = storage.read_json(run.folder.metrics), run.history()
    finals = {name: value for name, value in metrics.items() if name.startswith("test_")}
    finals |= {f"seconds_{stage}": seconds for stage, seconds in metrics["seconds"].items()}
    for layer, quality in enumerate(metrics["layer_quality"], 1):
        finals |= {f"layer_{layer}_{name}": value for name, value in quality.items()}
    topics = topics_as_text(topic_records(load(run.folder.model))) + "\n"
    curves = [*history.points, *points(metrics["steps"], finals)]
    tracker.finish(curves, run.tags(history), pages | {"topics.txt": topics})
