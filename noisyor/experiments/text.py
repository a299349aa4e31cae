"""The paper's five corpora, with its tokenizer and its five layers."""

from dataclasses import replace

from noisyor.evaluation.elbo import independent_words, score
from noisyor.experiments import paper
from noisyor.experiments.shape import (
    CPU_SECONDS,
    Experiment,
    Inputs,
    Measure,
    Outcome,
    Setup,
    Trial,
)
from noisyor.inference.engines import EngineChoice
from noisyor.network.files import GRAPH, load_network
from noisyor.pipeline.config.settings import PRESETS
from noisyor.pipeline.run.folder import RunFolder
from noisyor.pipeline.runner import run_from_texts
from noisyor.preprocessing.graph.build import DEFAULT_GRAPH, build_graph
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.shards import Shards
from noisyor.progress import Progress
from noisyor.training.fit import fit
from noisyor.training.search.settings import Freedom
from noisyor.training.settings import DEFAULT_TRAINING, PAPER_TRAINING

_CORPORA = {
    "ag_news": ("ag_news_subset", "description"),
    "imdb": ("imdb_reviews", "text"),
    "yelp": ("yelp_polarity_reviews", "text"),
    "abstracts": ("scientific_papers", "abstract"),
    "patents": ("big_patent/f", "description"),
}


def _load(case: str, setup: Setup, progress: Progress) -> Inputs:
    """The shards and the paper's graph, which no seed changes."""
    paper.check_case(case, list(_CORPORA))
    if setup.data is not None and (train := setup.data / case / "train.parquet").is_file():
        data = DataSettings(str(train), str(train.with_name("test.parquet")), text_column="text")
    else:
        data = DataSettings(f"tfds:{_CORPORA[case][0]}", text_column=_CORPORA[case][1])
    folder = RunFolder(setup.scratch / case)
    run_from_texts(replace(PRESETS["paper"], data=data), folder, "graph", True, progress)
    return Inputs(folder, Shards.open(folder.shards).manifest["made_from"]["documents"])


def _run(trial: Trial, folder: RunFolder, setup: Setup) -> Outcome:
    shards, times = Shards.open(folder.shards), dict[str, float]()
    if trial.method == "best":
        start, floor, *_ = build_graph(shards, DEFAULT_GRAPH, trial.seed)
        network = fit(
            shards.train,
            start,
            DEFAULT_TRAINING,
            trial.seed,
            EngineChoice(setup.engine, 1),
            freedom=Freedom.of(DEFAULT_GRAPH, is_text=True, floor=floor),
        )
    else:
        first = PAPER_TRAINING.max_product_steps * (trial.method == "hybrid")
        settings = replace(
            PAPER_TRAINING,
            max_product_steps=setup.steps(first),
            variational_steps=setup.steps(PAPER_TRAINING.steps - first),
        )
        start = load_network(folder.graph, GRAPH)[0]
        network, times = paper.timed_training(start, shards.train, settings, trial.seed, setup)
    scores = score(paper.ONE_THREAD.make(network.structure), network, shards.test)
    gain = scores.elbo - independent_words(shards.frequencies, shards.test)
    return Outcome({"elbo": scores.elbo, "elbo_mp": scores.elbo_mp, "gain": gain} | times)


EXPERIMENT = Experiment(
    title="Text, in nats a document",
    cases=("ag_news", "imdb"),
    methods=("local-vi", "hybrid", "best"),
    measures=(
        Measure("gain", "Over independent words"),
        paper.ELBO,
        Measure("elbo_mp", "At the mode"),
        *paper.STEP_TIMES,
        CPU_SECONDS,
    ),
    seeds=3,
    load=_load,
    run=_run,
)
