"""Max-product's CPU time a document on one core: the Numba engine beside the paper's, on PGMax."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import noisyor
from benchmarks import timing, workloads
from noisyor.inference.interface import Inference, MaxProduct
from noisyor.inference.numba_engine.engine import NumbaEngine

_COMPARED = 128
_TIMED = 4096


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="ag_news", help="a folder under $NOISYOR_DATA")
    parser.add_argument("--preset", default="paper", choices=list(workloads.PRESETS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        shards = workloads.corpus(Path(scratch), options.corpus)
        network = workloads.trained(shards, options.preset)
        documents = workloads.held_out(shards, _TIMED)
    timing.use_cores(1)
    pgmax, baseline = timing.pgmax_at_its_best(
        network, documents, (1, 2, 4, 8, 16), time.process_time
    )
    compared = documents.slice(0, _COMPARED)
    matrix = compared.to_matrix(network.n_visible)
    states = pgmax.beliefs(network.parameters, compared, MaxProduct()) > 0
    print(f"{'engine':26}{'batch':>6}{'us a document':>15}{'ratio':>8}{'mean log joint':>16}")
    joint = noisyor.log_joint(network, matrix, states).mean()
    print(f"{'pgmax':26}{pgmax.rows_per_call:6}{baseline * 1e6:15,.0f}{1:8}{joint:16.3f}")

    engine = NumbaEngine(network.structure, threads=1)

    def infer_all(size: int, recipe: Inference) -> None:
        for batch in documents.batches(size):
            engine.infer(network.parameters, batch, recipe)

    for name, polish, size in [
        ("numba", True, 128),
        ("numba", True, 1024),
        ("numba, without polish", False, 128),
    ]:
        recipe = Inference(MaxProduct(polish=polish))
        found = engine.infer(network.parameters, compared, recipe).states
        joint = noisyor.log_joint(network, matrix, found).mean()
        runs = (timing.seconds(infer_all, size, recipe, clock=time.process_time) for _ in range(9))
        cost = median(runs) / len(documents)
        print(f"{name:26}{size:6}{cost * 1e6:15.1f}{baseline / cost:8,.0f}{joint:16.3f}")


if __name__ == "__main__":
    main()
