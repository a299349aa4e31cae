"""The first part of the train stage: structure search, with a checkpoint after each round."""

import time

from noisyor.network.files import GRAPH, load_network, save_network
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.tracking.tracker import Tracker, points
from noisyor.training.search.rounds import SearchState, search


def search_structure(run: Run, tracker: Tracker, threads: int | None) -> None:
    folder, config, settings = run.folder, run.config, run.config.train.search
    if not settings.rounds:
        return
    state, seconds, curve = SearchState(load_network(folder.graph, GRAPH)[0]), 0.0, []
    if last := folder.last_search():
        network, stored = load_network(last, GRAPH, "elbos", "is_final", "seconds", "points")
        state = SearchState(network, tuple(stored["elbos"]), stored["is_final"])
        seconds, curve = stored["seconds"], stored["points"]
        if state.is_final:
            return
        run.progress.note(f"Resuming the search after round {len(state.elbos)}.")
    began = time.perf_counter() - seconds
    how = (settings, config.seed, run.pool, threads, run.replay)
    rounds = search(state, run.shards.train, *how, keep_topics=config.network is not None)
    title = "Searching for the structure (it may settle early)"
    with run.progress.task(title, settings.rounds, len(state.elbos)) as advance:
        for state in rounds:
            number, n_edges = len(state.elbos), state.network.structure.n_edges
            new = points(
                number, {"search_validation_elbo": state.elbos[-1], "search_edges": n_edges}
            )
            curve = [*curve, *new]
            fields = {"elbos": state.elbos, "is_final": state.is_final, "points": curve}
            target = folder.checkpoints / f"search-{number:03d}"
            GRAPH.discard(target)
            timing = {"seconds": time.perf_counter() - began}
            save_network(state.network, target, GRAPH, run.stamp("train") | fields | timing)
            if last:
                GRAPH.discard(last)
            last = target
            tracker.log(new)
            advance(1, f"validation Elbo {state.elbos[-1]:.2f}")
    run.progress.note(
        f"Search: {len(state.elbos)} rounds, and {state.network.structure.n_edges:,} edges."
    )
