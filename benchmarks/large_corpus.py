"""A default run from the file to the report, beside an earlier commit's, on one thread."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import commands, workloads
from noisyor import Network
from noisyor.inference.batched import infer_rows
from noisyor.inference.engines import EngineChoice
from noisyor.network.documents import Documents
from noisyor.preprocessing.copies.in_stream import witnesses
from noisyor.preprocessing.graph.build import DEFAULT_GRAPH
from noisyor.preprocessing.shards import Shards, write_shard
from noisyor.topics.model import load

_ROWS_AT_ONCE = 32_768


def _no_copies(known: pa.Array, unseen: pa.Array) -> pa.Array:
    """The unseen texts that copy no known one, nor each other."""
    texts = pa.concat_arrays([known, unseen])
    batches = (texts[at : at + _ROWS_AT_ONCE] for at in range(0, len(texts), _ROWS_AT_ONCE))
    firsts = np.unique(witnesses(batches, np.arange(len(texts))), return_index=True)[1]
    return texts.take(firsts[firsts >= len(known)])


def _on_vocabulary_of(theirs: Shards, ours: Shards, texts: pa.Array, folder: Path) -> Network:
    """Today's fit of the texts that taught our run, read into the earlier run's words."""
    paths = tuple(folder / path.name for path in ours.train.paths)
    n_words, counts = theirs.train.n_words, np.zeros(theirs.train.n_words, np.int64)
    for path, shard in zip(paths, ours.train, strict=True):
        rows = replace(theirs.vocabulary.encode(texts.take(shard.ids)), ids=shard.ids)
        counts += np.bincount(rows.words, minlength=n_words)
        write_shard(path, rows)
    split = replace(ours.train, paths=paths, n_words=n_words)
    return workloads.fitted(Shards(theirs.vocabulary, counts, split, split, {}), DEFAULT_GRAPH)


def _elbo(network: Network, rows: Documents) -> float:
    found = infer_rows(EngineChoice("numba").make(network.structure), network, rows, threshold=1)
    return float(np.asarray(found.bound).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a folder under $NOISYOR_DATA")
    parser.add_argument("--commit", default="3c4b3ae")
    options = parser.parse_args()
    folder = commands.data_folder(options.corpus)
    known, unseen = (
        pq.read_table(folder / f"{name}.parquet")["text"].combine_chunks()
        for name in ("train", "test")
    )
    with tempfile.TemporaryDirectory() as name:
        scratch, costs = Path(name), {}
        pq.write_table(pa.table({"text": known[:5000]}), small := scratch / "small.parquet")
        earlier = commands.check_out(options.commit, scratch / "source")
        for title, version in (("theirs", earlier), ("ours", commands.ROOT)):
            commands.run(small, f"--out={scratch / title}-warm-up", version=version)
            arguments = folder / "train.parquet", "--text-column=text", f"--out={scratch / title}"
            cost = costs[title] = commands.run(*arguments, version=version)
            print(
                f"{title}: {cost.cpu_seconds:.0f} CPU s, {cost.peak_bytes / 1e9:.2f} GB", flush=True
            )
        print(
            f"{costs['ours'].cpu_seconds / costs['theirs'].cpu_seconds:.3f} of its time", flush=True
        )
        theirs, ours = (Shards.open(scratch / title / "shards") for title in costs)
        rows = theirs.vocabulary.encode(_no_copies(known, unseen))
        now = _elbo(_on_vocabulary_of(theirs, ours, known, scratch / "encoded"), rows)
        before = _elbo(load(scratch / "theirs").network_, rows)
    print(f"On its vocabulary, {len(rows):,} unseen texts score {now:.2f}, and {before:.2f} there")


if __name__ == "__main__":
    main()
