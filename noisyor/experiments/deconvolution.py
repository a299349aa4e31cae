"""Finding four 5 by 5 features in 80 images, with five of 6 by 6."""

import io
import zipfile
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from noisyor.evaluation import pmp
from noisyor.evaluation.recovery import feature_ious
from noisyor.experiments import paper
from noisyor.experiments.downloads import Source, checksum, obtain, unreadable
from noisyor.experiments.shape import (
    CPU_SECONDS,
    Experiment,
    Inputs,
    Measure,
    Outcome,
    Results,
    Setup,
    Trial,
)
from noisyor.matrices.pictures import draw_rows
from noisyor.matrices.recipes import fit_patterns
from noisyor.network.arrays import Bools
from noisyor.network.tied import STRONG, convolutional_layer, split_parameters
from noisyor.progress import Progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SOURCE = Source(
    "deconvolution/conv_problem.npz",
    "https://raw.githubusercontent.com/google-deepmind/PGMax/"
    "7f925cea947728d335378ae14c123064f7dadc3a/examples/example_data/conv_problem.npz",
    "8f2674a268c58b30faed29961a720cce5c2b728d95767e34fb2b487255e9eea6",
)
_TRAINING_SHARE = 0.8
_GENERATED_SHAPE = (100, 14, 14)
_COPIES_PER_IMAGE = 4


class _Data(NamedTuple):
    images: Bools  # (images, height, width)
    truth: Bools  # (features, height, width)


def plant(features: Bools, shape: tuple[int, int, int], random: np.random.Generator) -> Bools:
    """Images, each the OR of a few features at random places."""
    images, (height, width) = np.zeros(shape, bool), features.shape[1:]
    for image in images:
        for feature in random.choice(features, random.poisson(_COPIES_PER_IMAGE)):
            top, left = random.integers([shape[1] - height + 1, shape[2] - width + 1])
            image[top : top + height, left : left + width] |= feature
    return images


def _load(case: str, setup: Setup, progress: Progress) -> Inputs:
    paper.check_case(case, ("published", "generated"))
    if case == "generated":
        return Inputs(None)
    content = obtain(SOURCE, setup.data, progress)
    try:
        with np.load(io.BytesIO(content)) as arrays:
            data = _Data(arrays["X"][:, 0, :, :] > 0, arrays["W"][0, :, :, :] > 0)
    except (ValueError, KeyError, IndexError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise unreadable(SOURCE, error) from error
    return Inputs(data, checksum(content))


def _generated(random: np.random.Generator) -> _Data:
    truth = random.random((4, 5, 5)) < 0.45
    return _Data(plant(truth, _GENERATED_SHAPE, random), truth)


def _run(trial: Trial, data: _Data | None, setup: Setup) -> Outcome:
    random = np.random.default_rng(trial.seed)
    images, truth = data or _generated(random)
    shape, image = tuple(size + 1 for size in truth.shape), images.shape[1:]
    rows = random.permutation(images).reshape(len(images), -1)
    train, test = np.split(rows, [int(_TRAINING_SHARE * len(rows))])
    if trial.method == "pmp":
        problem = pmp.deconvolution_problem(shape, image)
        cells, error = pmp.held_out_error(problem, train, test, random, setup.steps(pmp.ITERATIONS))
        features, measures = cells.T.reshape(shape), {"error": 100 * error}
    else:
        if trial.method == "best":
            network = fit_patterns(train.reshape(-1, *image), shape, trial.seed, threads=1)
            times = dict[str, float]()
        else:
            weights = paper.noisy_start(shape, trial.method, random)
            priors = np.full(shape[0], paper.PRIOR)
            start = convolutional_layer(weights, image, priors, paper.LEAK, False)
            plan = paper.Plan(steps=3000, batch_size=len(train), learning_rate=0.01)
            network, times = paper.train_layer(start, train, plan, trial, setup)
        features = split_parameters(network, shape)[0] >= STRONG
        measures = paper.reconstruction_measures(network, test) | times
    ious = feature_ious(truth, features)
    measures |= {"iou": float(ious.mean()), "exact": float((ious == 1).sum())}
    return Outcome(measures, {"features": features, "truth": truth})


def _draw(results: Results) -> "Figure":
    """Each method's first seed, on the published images if they were run."""
    case = max(trial.case for trial in results)
    firsts = {t.method: results[t].arrays for t in sorted(results)[::-1] if t.case == case}
    rows = {name: firsts[name]["features"] for name in EXPERIMENT.methods if name in firsts}
    return draw_rows({"truth": next(iter(firsts.values()))["truth"]} | rows)


EXPERIMENT = Experiment(
    title="Blind deconvolution",
    cases=("published",),
    methods=(*paper.LAYER_METHODS, "pmp", "best"),
    measures=(
        Measure("iou", "IoU", 3),
        Measure("exact", "Exact features", 1),
        paper.ERROR,
        paper.ELBO,
        *paper.STEP_TIMES,
        CPU_SECONDS,
    ),
    seeds=10,
    load=_load,
    run=_run,
    draw=_draw,
)
