"""The train stage from end to end in this process, with no checkpoints."""

from noisyor.inference.engines import make_engine
from noisyor.network.network import Network
from noisyor.preprocessing.shards import Split
from noisyor.progress import SILENT, Progress
from noisyor.training import loop
from noisyor.training.replay import Rehearsed, Replay
from noisyor.training.search.rounds import SearchState, search
from noisyor.training.settings import TrainSettings
from noisyor.training.step import initial_state, trained_network


def learn(
    start: Network,
    split: Split,
    settings: TrainSettings,
    seed: int,
    engine: str = "numba",
    threads: int | None = None,
    replay: Replay | None = None,
    progress: Progress = SILENT,
    keep_topics: bool = False,
) -> Network:
    if settings.search.rounds:
        rounds = search(
            SearchState(start),
            split,
            settings.search,
            seed,
            threads=threads,
            replay=replay,
            keep_topics=keep_topics,
        )
        with progress.task("Searching for the structure", settings.search.rounds) as advance:
            for found in rounds:
                start = found.network
                advance(1, f"validation Elbo {found.elbos[-1]:.2f}")
    chosen = make_engine(engine, start.structure, threads, progress)
    rows = split if replay is None else Rehearsed(split, replay.words)
    state = initial_state(start, settings, seed)
    with progress.task("Training", settings.steps) as advance:
        for step in loop.train(chosen, start.structure, rows, settings, seed, state):
            state = step.state
            advance(1)
    return trained_network(start, state)
