"""The stages. Each reads what earlier ones left in the run folder, and writes its own output."""

from collections.abc import Iterator
from itertools import chain

from noisyor.evaluation import elbo
from noisyor.network.files import GRAPH, MODEL
from noisyor.pipeline.monitor import History, Monitor
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.tracking.tracker import Tracker
from noisyor.storage import Manifest
from noisyor.topics.model import TopicModel, load
from noisyor.training import checkpoints, loop
from noisyor.training.replay import Rehearsed
from noisyor.training.step import TrainState, initial_state, trained_network
from noisyor.training.team import ALONE, Team

_MOST_STEPS_QUEUED = 64  # On a device.
Resumed = tuple[TrainState, Manifest] | None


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
