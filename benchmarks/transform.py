"""How quickly the command starts, and how fast it tags AG News beside tomotopy's inference."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import pyarrow.parquet as pq
import tomotopy

import noisyor

_TOPICS = 100
_LAYERS = (_TOPICS, 30, 10, 3)
_LDA_ITERATIONS = 100  # Longer training does not change the cost of inference.
_ALONE = 3000  # By default it infers each document alone, which is slow.
_COMMAND = str(Path(sys.executable).with_name("noisyor"))
_HEAVY = "import sys, noisyor; print({'ray', 'mlflow', 'tensorflow'} & set(sys.modules) or 'none')"


def _seconds(*command: object) -> tuple[float, float]:
    """The wall time and the CPU time of a whole process, on one thread."""

    def clocks() -> tuple[float, float]:
        return time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    wall, cpu = clocks()
    variables = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run(list(map(str, command)), env=variables, check=True, capture_output=True)
    return clocks()[0] - wall, clocks()[1] - cpu


def _tomotopy_seconds(model: noisyor.NoisyOR, texts: list[str]) -> dict[str, float]:
    """Inference alone, at its default 100 iterations, on texts that are tokens already."""
    words, lda = list(model.vocabulary_), tomotopy.LDAModel(k=_TOPICS, seed=0)
    tokens = [[words[word] for word in row] for row in model.binarize(texts).tolil().rows if row]
    for row in tokens:
        lda.add_doc(row)
    lda.train(_LDA_ITERATIONS, workers=1)
    found = {}
    for together, rows in [(False, tokens[:_ALONE]), (True, tokens)]:
        documents, began = list(map(lda.make_doc, rows)), time.process_time()
        lda.infer(documents, workers=1, together=together)
        found[f"tomotopy's infer, {together=}"] = (time.process_time() - began) / len(rows)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="one trained on AG News already, with 100 first topics")
    trained = parser.parse_args().model
    walls, cpus = zip(*(_seconds(_COMMAND, "--help") for _ in range(15)), strict=True)
    print(f"--help: {median(walls):.2f} s, {median(cpus):.2f} CPU s")
    print("Ray, MLflow or TensorFlow after `import noisyor`:", end=" ", flush=True)
    subprocess.run([sys.executable, "-c", _HEAVY], check=True)
    source = Path(os.environ.get("NOISYOR_DATA", "")) / "ag_news/train.parquet"
    if not source.is_file():
        parser.error(f"{source} is missing")
    texts = pq.read_table(source)["text"].to_pylist()
    untrained = noisyor.NoisyOR(_LAYERS, random_state=0)
    model = noisyor.load(trained) if trained else untrained.fit(texts)
    model.set_params(n_jobs=1, engine="numba").transform(texts[:9])  # Loads the kernels.
    began = time.process_time()
    model.transform(texts)
    ours = {"NoisyOR.transform, from raw text": time.process_time() - began}
    with tempfile.TemporaryDirectory() as scratch:
        model.save(f"{scratch}/model")
        command = (_COMMAND, "transform", f"{scratch}/model", source, "--out")
        ours["noisyor transform, the whole process"] = _seconds(*command, f"{scratch}/a.parquet")[1]
    theirs = _tomotopy_seconds(model, texts)
    print(f"{len(texts):,} documents, {model.network_}")
    for title, seconds in theirs.items():
        print(f"{title}: {seconds * 1e6:.0f} us a document")
    for title, seconds in ours.items():
        ratio = min(theirs.values()) * len(texts) / seconds
        print(
            f"{title}: {seconds / len(texts) * 1e6:.0f} us, {ratio:.1f} times the faster of those"
        )


if __name__ == "__main__":
    main()
