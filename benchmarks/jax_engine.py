"""Check the JAX engine against Numba, and time it beside PGMax, on whatever device JAX finds.

Needs only NumPy, SciPy, Numba, JAX, joblib, PyArrow, safetensors and PGMax's own wheel. Exits with
1 if a check fails.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np

import noisyor
from benchmarks import timing, workloads
from noisyor import Network
from noisyor.evaluation.elbo import score
from noisyor.inference.batched import SCORING
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import Inference, MaxProduct, Variational
from noisyor.inference.jax_engine.engine import JaxEngine
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.network.documents import Documents
from noisyor.preprocessing.graph.build import build_graph
from noisyor.preprocessing.in_memory import HeldSplit
from noisyor.preprocessing.shards import Shards
from noisyor.training.fit import fit
from noisyor.training.settings import TrainSettings

_ON_CPU = jax.default_backend() == "cpu"


def _check(passed: bool, report: str) -> bool:
    print(f"  {'ok' if passed else 'FAILED':7}{report}", flush=True)
    return passed


def _agrees(network: Network, documents: Documents) -> bool:
    numba, device = NumbaEngine(network.structure), JaxEngine(network.structure)
    parameters = network.parameters
    expected, found = (each.infer(parameters, documents, SCORING) for each in (numba, device))
    passed = True
    for name in ("log_joint", "bound"):
        ours, theirs = getattr(found, name).mean(), getattr(expected, name).mean()
        passed &= _check(abs(ours - theirs) < 0.3, f"mean {name}: {ours:.3f}, Numba {theirs:.3f}")
    given = (Inference(MaxProduct(polish=False)), 0, expected.states.toarray())  # type: ignore[union-attr]
    wanted = numba.gradient(parameters, documents, *given).parameters
    got = device.gradient(parameters, next(device.feed(iter([documents]))), *given).parameters
    error = np.max(np.abs(got - wanted) / (np.abs(wanted) + len(documents)))
    return passed & _check(error < 1e-4, f"gradients from the same states differ by {error:.0e}")


def _ends_where_numba_does(shards: Shards) -> bool:
    graph, settings = workloads.PRESETS["default"]
    start, ends = build_graph(shards, graph, 0).network, []
    for name in ("numba", "jax"):
        network = fit(shards.train, start, settings, 0, EngineChoice(name))
        ends.append(score(NumbaEngine(network.structure), network, shards.test).elbo)
    return _check(abs(ends[0] - ends[1]) < 1, f"test Elbo: {ends[1]:.2f}, Numba {ends[0]:.2f}")


def _time_steps(shards: Shards, network: Network, settings: TrainSettings) -> None:
    engine, steps = JaxEngine(network.structure), 3 if _ON_CPU else 500
    for name, search, vi in [
        ("max-product", MaxProduct(polish=False), False),
        ("max-product and polish", MaxProduct(), False),
        ("max-product, polish and local VI", MaxProduct(), True),
    ]:
        chosen = replace(settings, batch_size=128, max_product=search, variational=Variational())
        arguments = (engine, network, shards.train, chosen, vi, steps)
        # The first of the two meets every shape, and so does all the compiling.
        cost = [timing.step_seconds(*arguments) for _ in range(2)][1]
        print(f"  a step of 128, {name}: {cost * 1e3:.2f} ms", flush=True)


def _beside_pgmax(shards: Shards, network: Network, documents: Documents) -> bool:
    """Our whole training step, with polish, against PGMax's message passing alone."""
    sizes = (1, 2, 4) if _ON_CPU else (1, 2, 4, 8, 32, 128)
    pgmax, baseline = timing.pgmax_at_its_best(network, documents, sizes, time.perf_counter)
    engine, settings = JaxEngine(network.structure), TrainSettings()
    arguments = (engine, network, shards.train, settings, False, 8 if _ON_CPU else 500)
    cost = [timing.step_seconds(*arguments) for _ in range(2)][1] / settings.rows_per_batch(
        shards.train.n_rows, engine.full_batch, engine.least_batch
    )
    print(f"  jax: {cost * 1e3:.4f} ms a document, {baseline / cost:.0f} times as fast")
    compared = documents.slice(0, 64 if _ON_CPU else 512)
    matrix, parameters = compared.to_matrix(network.n_visible), network.parameters
    ours = noisyor.log_joint(
        network, matrix, engine.infer(parameters, compared, Inference()).states
    )
    theirs = noisyor.log_joint(
        network, matrix, pgmax.beliefs(parameters, compared, MaxProduct()) > 0
    )
    report = f"mean log joint: {ours.mean():.3f}, pgmax {theirs.mean():.3f}"
    return _check(ours.mean() >= theirs.mean() - 1e-3, report)


def _dense_network(size: int = 400, rank: int = 160) -> bool:
    """Matrix factorisation's shape: every topic over every column, with tied leaks."""
    random, density = np.random.default_rng(0), np.sqrt(1 - 0.75 ** (1 / rank))
    weights = np.zeros((size + rank, size + rank))
    weights[size:, :size] = np.where(random.random((rank, size)) < density, 4.0, 0.01)
    groups = np.repeat([1, 2], [size, rank])
    network = Network.from_arrays(
        weights, np.where(groups == 1, 0.01, density), size, leak_groups=groups
    )
    documents = Documents.from_matrix(network.sample(size, random)[0])
    print(f"dense and tied: {network}")
    passed = _agrees(network, documents.slice(0, 32))
    settings = TrainSettings(batch_size=20, max_product=MaxProduct(temperature=1, polish=False))
    for engine in (NumbaEngine(network.structure), JaxEngine(network.structure)):
        arguments = (engine, network, HeldSplit.of(documents, size), settings, False, 50)
        cost = [timing.step_seconds(*arguments) for _ in range(2)][1]
        print(f"  a step of 20 at temperature 1, {engine.description}: {cost * 1e3:.2f} ms")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="ag_news", help="a folder under $NOISYOR_DATA")
    began, passed = time.perf_counter(), []
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    with tempfile.TemporaryDirectory() as scratch:
        shards = workloads.corpus(Path(scratch), parser.parse_args().corpus)
        documents = workloads.held_out(shards, 512)
        passed.append(_ends_where_numba_does(shards))
        for preset in ("default", "paper"):
            network = workloads.trained(shards, preset)
            passed.append(_agrees(network, documents.slice(0, 128)))
            _time_steps(shards, network, workloads.PRESETS[preset][1])
        passed.append(_beside_pgmax(shards, network, documents))
    passed.append(_dense_network())
    print(f"{sum(passed)} of {len(passed)} parts passed in {time.perf_counter() - began:.0f} s")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
