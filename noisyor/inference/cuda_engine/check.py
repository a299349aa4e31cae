"""A device's kernels beside Numba's on a few rows, before `auto` trusts them with a run."""

from dataclasses import replace
from typing import Any

import numpy as np

from noisyor.inference.cuda_engine.device import Device
from noisyor.inference.cuda_engine.engine import CudaEngine
from noisyor.inference.interface import Engine, Inference, MaxProduct, Variational
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.inference.statistics import COUNT_BITS, UNIT, Anchors, Rule, Weights
from noisyor.network.arrays import Floats
from noisyor.network.documents import Documents
from noisyor.network.network import Network

_WORDS, _TOPICS, _ROWS = 240, 8, 96
_NODES = _WORDS + _TOPICS
_POWER = 0.5


def find_disagreement(device: Device) -> str | None:
    """The name of the first answer that differs."""
    network, rows = _planted()
    structure = network.structure
    engines: list[Engine[Any]] = [CudaEngine(structure, device, 1), NumbaEngine(structure, 1)]
    ours, theirs = (_answers(engine, network, rows) for engine in engines)
    for name, expected in theirs.items():
        if ours[name].shape != expected.shape or not np.allclose(ours[name], expected, 0.02, 0.05):
            return name
    return None


def _planted() -> tuple[Network, Documents]:
    """A tree with strong topics, so that both engines must find the same states."""
    weights = np.zeros((_NODES, _NODES))
    weights[_WORDS + np.arange(_WORDS) % (_TOPICS - 2), np.arange(_WORDS)] = 1.0
    weights[_NODES - 2 + np.arange(_TOPICS - 2) % 2, _WORDS + np.arange(_TOPICS - 2)] = 2.0
    leaks = np.r_[np.full(_WORDS, 0.02), np.full(_TOPICS, 0.15)]
    network = Network.from_arrays(weights, leaks, _WORDS)
    rows = Documents.from_matrix(network.sample(_ROWS, 0)[0])
    return network, replace(rows, exposures=np.resize([0.8, 1.0, 1.25], _ROWS), power=_POWER)


def _answers(engine: Engine[Any], network: Network, rows: Documents) -> dict[str, Floats]:
    parameters, with_vi = network.parameters, Inference(variational=Variational())
    posterior: Any = engine.infer(parameters, rows, with_vi)
    sampled: Any = engine.infer(parameters, rows, Inference(MaxProduct(temperature=1)), 7)
    batch = next(engine.feed(iter([rows])))
    return {
        "states": posterior.states.toarray(),
        "log joints": posterior.log_joint,
        "bounds": posterior.bound,
        "probabilities": posterior.probabilities.toarray(),
        "sampled states": sampled.states.toarray(),
        "gradients": engine.gradient(parameters, batch, Inference()).parameters,
        "variational gradients": engine.gradient(parameters, batch, with_vi).parameters,
        **_sums(engine, network, rows),
    }


def _sums(engine: Engine[Any], network: Network, rows: Documents) -> dict[str, Floats]:
    kernels, structure = engine.statistics, network.structure
    shape = (array.astype(np.uint32) for array in (structure.edge_starts, structure.parents))
    weights = Weights(
        _WORDS, next(shape), next(shape), *structure.expand(network.parameters), _POWER
    )
    blocks = kernels.infer([kernels.hold(lambda: rows)], engine, network, Inference(), 0)
    credits, blocks = kernels.credit(blocks, weights, False, True)
    anchors = Anchors(np.arange(_WORDS, _NODES), np.full(_TOPICS, 2**31), 1, _WORDS, _NODES)
    cells = kernels.meetings(blocks, anchors, range(_NODES), 2)(0, _TOPICS).toarray()
    votes = network.weights.T.astype(np.int32)[:, _WORDS:].tocsr()
    votes.resize((2 * _NODES, _TOPICS))
    derived = kernels.derive(blocks, _WORDS, Rule(votes, np.full(_TOPICS, 2, np.int32)))
    return {
        "credits": credits * UNIT,
        "meetings": cells[:, :-1] % 2**COUNT_BITS,
        "derived states": kernels.credit(derived, weights, False, False)[0] * UNIT,
    }
