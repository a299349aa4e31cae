"""Every CUDA kernel on every kind of row. It imports little, since sanitizers run it too."""

import hashlib
import sys
from dataclasses import replace

import numpy as np
from scipy import sparse

from noisyor import Network
from noisyor.inference.cuda_engine import host
from noisyor.inference.cuda_engine.engine import CudaEngine
from noisyor.inference.interface import Inference, MaxProduct, Variational
from noisyor.inference.statistics import Anchors, Rule, Weights
from noisyor.network.documents import Documents

WORDS, NODES = 24, 50  # Enough topics that a random state needs crowds of flips.
INFERENCES = [
    Inference(MaxProduct(polish=False)),
    Inference(MaxProduct(temperature=1, prune=False)),
    Inference(variational=Variational()),
    Inference(variational=Variational("half", local=False, rounds=3, sweeps=2)),
]


def answers(device, n_rows):
    random = np.random.default_rng(0)
    weights = np.tril(
        random.exponential(1, (NODES, NODES)) * (random.random((NODES, NODES)) < 0.3), -1
    )
    weights[:WORDS] = 0
    network = Network.from_arrays(weights, random.uniform(0.01, 0.2, NODES), WORDS)
    gaps = (random.random((n_rows, WORDS)) < 0.2) & (np.arange(n_rows) % 3 == 2)[:, None]
    words = (network.sample(n_rows, 0)[0].toarray() > 0) & ~gaps
    words[0], words[1] = False, True
    rows = Documents.from_matrix(sparse.csr_array(words), sparse.csr_array(gaps))
    rows = replace(rows, exposures=random.choice([0.5, 1, 3], n_rows), power=0.5)
    engine, states = (
        CudaEngine(network.structure, device, 1),
        random.random((n_rows, NODES - WORDS)) < 0.5,
    )
    for inference, start in [*((each, None) for each in INFERENCES), (INFERENCES[2], states)]:
        yield from engine.infer(network.parameters, rows, inference, 3, start)
        yield from engine.gradient(
            network.parameters, next(engine.feed(iter([rows]))), inference, 3, start
        )
    yield from sums(engine, network, rows, random)


def sums(engine, network, rows, random):
    kernels, structure = engine.statistics, network.structure
    weights = Weights(
        WORDS, structure.edge_starts, structure.parents, *structure.expand(network.parameters), 0.25
    )
    parts = (rows.slice(0, 5), rows.slice(5, 5), rows.slice(5, len(rows)))
    blocks = [kernels.hold(lambda part=part: part) for part in parts]
    credits, blocks = kernels.credit(
        kernels.infer(blocks, engine, network, Inference(), 0), weights, True, True
    )
    yield credits
    anchors = Anchors(np.arange(2 * NODES), np.full(2 * NODES, 3 * 2**30), 5, WORDS, NODES)
    for nodes in (range(NODES), range(WORDS + 1, NODES - 1)):
        yield kernels.meetings(blocks, anchors, nodes, 2)(3, 2 * NODES)
    votes = sparse.csr_array(random.integers(-1, 3, (2 * NODES, NODES - WORDS), np.int32))
    derived = kernels.derive(blocks, WORDS, Rule(votes, np.full(NODES - WORDS, 2, np.int32)))
    yield kernels.credit(derived, weights, True, False)[0]


def digest(device, n_rows=40):
    parts = [part for part in answers(device, n_rows) if part is not None]
    dense = (part.toarray() if sparse.issparse(part) else np.asarray(part) for part in parts)
    return hashlib.sha256(b"".join(array.tobytes() for array in dense)).hexdigest()


if __name__ == "__main__":
    sanitizer, blocks, *damage = sys.argv[1:]
    if damage:
        source = host.program("host")
        assert damage[0] in source
        host.program = lambda _: source.replace(*damage)
    print(digest(host.Host(int(blocks), 6, (f"-fsanitize={sanitizer}", "-g", "-O1")), 12))
