"""A device's kernels beside Numba's on a few rows, before `auto` trusts them with a run."""

import os
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from noisyor.inference.cuda_engine.device import Device
from noisyor.inference.cuda_engine.discovery import open_device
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
_MOST_SECONDS = 600  # A first run compiles both engines.


def find_fault_in_a_child() -> str | None:
    """An illegal address spoils a process's CUDA context, which JAX would need next."""
    command = [sys.executable, "-P", "-m", __name__]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        child = subprocess.run(command, env=variables, capture_output=True, timeout=_MOST_SECONDS)
    except subprocess.TimeoutExpired:
        return f"it did not end in {_MOST_SECONDS} seconds"
    except OSError as error:
        return f"its process did not start: {error}"
    if child.returncode < 0:
        return f"its process ended on signal {-child.returncode}"
    said = child.stdout.decode(errors="replace") or child.stderr.decode(errors="replace")
    last_line = said.strip().rpartition("\n")[2][:200] or f"status {child.returncode}"
    return last_line if child.returncode else None


def _main() -> None:
    """The last line of its output names the fault."""
    try:
        if not (answer := find_disagreement(open_device(1))):
            return
        print(f"its {answer} are not the numba engine's", flush=True)
    except Exception as error:  # The driver and the compiler each have errors of their own.
        print(f"{type(error).__name__}: {' '.join(str(error).split())}", flush=True)
    sys.exit(1)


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
    as_in_training = import_module(engine.arrays).asarray(parameters, np.float32)
    return {
        "states": posterior.states.toarray(),
        "log joints": posterior.log_joint,
        "bounds": posterior.bound,
        "probabilities": posterior.probabilities.toarray(),
        "sampled states": sampled.states.toarray(),
        "gradients": engine.gradient(parameters, batch, Inference()).parameters,
        "variational gradients": np.asarray(
            engine.gradient(as_in_training, batch, with_vi).parameters
        ),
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
    counts = cells[:, :-1] % 2**COUNT_BITS
    votes = network.weights.T.astype(np.int32)[:, _WORDS:].tocsr()
    votes.resize((2 * _NODES, _TOPICS))
    derived = kernels.derive(blocks, _WORDS, Rule(votes, np.full(_TOPICS, 2, np.int32)))
    return {
        "credits": credits * UNIT,
        "meetings": counts * (counts >= 2),  # An engine may keep the others, or leave them out.
        "derived states": kernels.credit(derived, weights, False, False)[0] * UNIT,
    }


if __name__ == "__main__":
    _main()
