"""Several seeds over one set of shards, and their mean."""

import math
from dataclasses import replace
from statistics import fmean, stdev
from typing import Any

from noisyor import storage
from noisyor.pipeline.executor import Executor
from noisyor.pipeline.run.metrics import write_metrics
from noisyor.pipeline.run.staleness import has_scores_of_another_model, wants_more_steps
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.tracking.tracker import open_tracker
from noisyor.pipeline.tracking.uri import TrackingUri
from noisyor.progress import SILENT
from noisyor.training.history import points

_SUMMARISED = ("test_elbo", "test_elbo_mp", "test_elbo_vi", "test_independent", "test_topics_on")


def member(run: Run, seed: int) -> Run:
    """Its settings repeat it alone, on the sweep's split."""
    config = run.config
    own = replace(
        config,
        seed=seed,
        seeds=None,
        workers=None,
        data=replace(config.data, split_seed=config.split_seed),
        tracking=replace(config.tracking, run_name=f"seed-{seed}"),
    )
    return Run(run.folder.member(seed), own, run.documents, SILENT)


def run_sweep(run: Run, executor: Executor, uri: TrackingUri | None) -> None:
    members = [member(run, seed) for seed in run.config.seeds or ()]
    for each in members:
        each.folder.path.mkdir(parents=True, exist_ok=True)
        each.folder.write_config(each.config)
    tracker = open_tracker(run.folder, run.config, run.progress, uri)
    nested = replace(uri, parent=tracker.run_id) if uri and tracker.is_open else None
    try:
        missing = [
            each
            for each in members
            if not each.folder.is_done("evaluate")
            or wants_more_steps(each.folder, each.config)
            or has_scores_of_another_model(each.folder)
        ]
        with run.progress.task(
            "Training seeds", len(members), len(members) - len(missing), "seeds"
        ) as advance:
            for each in executor.run_members(missing, nested):
                elbo = storage.read_json(each.folder.metrics)["test_elbo"]
                advance(1, f"seed {each.config.seed}: test Elbo {elbo:.2f}")
        summary = _summary(members)
        write_metrics(run.folder.metrics, summary)
        with run.progress.task(
            "Checking the seeds' reports", len(members), unit="seeds"
        ) as advance:
            for each in members:  # This also sends what a member could not.
                executor.run_stages(each, ("report",), nested)
                advance(1)
        values = {name: summary[name] for name in _SUMMARISED}
        values |= {f"{name}_stderr": error for name, error in summary["stderr"].items()}
        # The step is the number of seeds, so that a sweep which grows shows its newest mean.
        final = points(len(members), {k: v for k, v in values.items() if v is not None})
        tracker.finish(final, {"noisyor.data_fingerprint": run.documents}, {})
    except BaseException as error:
        tracker.pause("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
        raise


def _summary(members: list[Run]) -> dict[str, Any]:
    results = [storage.read_json(each.folder.metrics) for each in members]
    columns = {name: [result[name] for result in results] for name in _SUMMARISED}
    coherence = fmean(
        each.get("test_coherence", each["layer_quality"][0]["npmi"]) for each in results
    )
    return {
        "version": 1,
        "test_coherence": coherence,
        **{name: fmean(values) for name, values in columns.items()},
        "stderr": {
            name: stdev(values) / math.sqrt(len(values)) if len(values) > 1 else None
            for name, values in columns.items()
        },
        "seeds": {
            str(each.config.seed): result["test_elbo"]
            for each, result in zip(members, results, strict=True)
        },
    }
