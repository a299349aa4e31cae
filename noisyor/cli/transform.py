"""`transform`."""

from contextlib import nullcontext
from typing import Annotated

import typer

from noisyor.cli.options import (
    Columns,
    DataSets,
    Encoding,
    Keep,
    Model,
    Replace,
    Sheet,
    Source,
    Split,
    TaggingEngine,
    Unobserved,
    option,
)

commands = typer.Typer()


@commands.command("transform")
def _transform(
    context: typer.Context,
    model: Model,
    source: Source,
    out: Annotated[str, option("--out", "FILE", "Ending in .csv, .xlsx, .jsonl or .parquet.")],
    text_column: Columns = None,
    keep: Keep = None,
    split: Split = None,
    sheet: Sheet = None,
    threshold: Annotated[
        float, option("--threshold", "P", "The least probability of a listed topic (0.5).")
    ] = 0.5,
    unobserved: Unobserved = False,
    predict: Annotated[
        bool, typer.Option("--predict", help="Give each empty cell's probability too.")
    ] = False,
    novelty: Annotated[
        bool, typer.Option("--novelty", help="Give each row's strangeness too.")
    ] = False,
    encoding: Encoding = None,
    sets: DataSets = None,
    engine: TaggingEngine = "numba",
    workers: Annotated[
        int | None, option("--workers", "N", "Tag on Ray, with N CPUs or GPUs.")
    ] = None,
    overwrite: Replace = False,
) -> None:
    """Write the topics that each row has, with their probabilities, and its main topic."""
    from noisyor.cli import transforming, writers
    from noisyor.cli.model_input import open_input
    from noisyor.cli.sheets import TopicColumns
    from noisyor.inference.engines import EngineChoice
    from noisyor.pipeline.cluster.launch import open_pool
    from noisyor.pipeline.config.overrides import resolve
    from noisyor.pool import SERIAL
    from noisyor.terminal import Terminal
    from noisyor.topics.model import load
    from noisyor.topics.novelty import Novelty
    from noisyor.topics.tagging import Tagger

    terminal, target = Terminal(), writers.table_target(out, overwrite)
    trained, config = load(model, terminal), resolve({"engine": engine, "workers": workers})
    piece = open_input(
        trained, source, context.params | {"unobserved": unobserved or predict}, terminal
    )
    tagger = Tagger(
        trained.network_, threshold, EngineChoice(config.engine, 1 if workers else None)
    )
    task = transforming.TagTask(
        tagger,
        trained.encoder,
        trained.topic_names_,
        trained.main_topics(),
        predict,
        Novelty.under(trained) if novelty else None,
    )
    on_ray = open_pool(workers, terminal, wants_gpus=config.engine != "numba", are_short=True)
    with on_ray if workers else nullcontext(SERIAL) as pool:
        usual = trained.origin.get("held_out_novelty", ())
        transforming.transform_files(
            task, piece, target, pool, terminal, TopicColumns.of(trained), usual
        )
