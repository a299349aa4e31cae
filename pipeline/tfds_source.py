"""`tfds:NAME` as the files of a prepared data set, which is prepared first if it must be."""

import glob
import os
import sys
import tempfile
import time
from contextlib import ExitStack, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyarrow import fs

from noisyor import paths
from noisyor.errors import InputError, require
from noisyor.paths import AnyPath, StorePath
from noisyor.pipeline import environment
from noisyor.pipeline.run import locks
from noisyor.preprocessing.extras import import_tensorflow, require_tfds_extra
from noisyor.preprocessing.reading.files import find_files
from noisyor.preprocessing.reading.settings import DataSettings, TfdsSettings
from noisyor.progress import Progress

PREFIX = "tfds:"
_INFO = "dataset_info.json"
_PAPERS_FIELDS = {
    "ag_news_subset": "description",
    "big_patent": "description",
    "scientific_papers": "abstract",
}


def as_files(data: DataSettings, progress: Progress) -> DataSettings:
    """The same documents, with each `tfds:` source replaced by a glob of its shards."""
    if not any(source.startswith(PREFIX) for source in data.sources):
        return data
    require_tfds_extra("A tfds: input", "tensorflow_datasets")
    options, train, test = data.tfds, data.train, data.test
    if train.startswith(PREFIX):
        splits = _prepared_splits(train, options, progress)
        train = _chosen(splits, options.train_split, "train_split", train)
        usual = options.test_split == TfdsSettings.test_split
        if test is None and options.test_split and (options.test_split in splits or not usual):
            test = _chosen(splits, options.test_split, "test_split", data.train)
    if test and test.startswith(PREFIX):
        splits = _prepared_splits(test, options, progress)
        test = _chosen(splits, options.test_split, "test_split", test)
    names = {source.removeprefix(PREFIX).split("/")[0].split(":")[0] for source in data.sources}
    column = data.text_column or (_PAPERS_FIELDS.get(names.pop()) if len(names) == 1 else None)
    return replace(data, train=train, test=test, text_column=column)


def _chosen(splits: dict[str, str], split: str | None, setting: str, source: str) -> str:
    require(
        split in splits,
        f"{source} has no split {split!r}; set data.tfds.{setting} to one of {', '.join(splits)}.",
    )
    return splits[str(split)]


def _prepared_splits(source: str, options: TfdsSettings, progress: Progress) -> dict[str, str]:
    environment.apply_defaults()
    default = os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"
    root = paths.absolute(paths.as_path(options.data_dir or default))
    with tempfile.TemporaryDirectory() as scratch:
        # TFDS cannot open PyArrow's stores, so it works on a disk, and the result is copied.
        workplace = root if isinstance(root, Path) else Path(scratch)
        builder = _builder(source, workplace)
        folder = root / str(Path(builder.data_dir).relative_to(workplace))
        if not (folder / _INFO).is_file():
            with ExitStack() as stack:
                _wait_for_lock(stack, root, builder.name, progress)
                if not (folder / _INFO).is_file():
                    _prepare(builder, source, options, folder, progress)
        return _splits(folder, Path(scratch), builder.name)


def _builder(source: str, data_dir: Path) -> Any:
    import tensorflow_datasets as tfds

    name = source.removeprefix(PREFIX)
    try:
        return tfds.builder(name, data_dir=str(data_dir))
    except (ValueError, KeyError, AssertionError) as error:
        raise InputError(
            f"{source} is not in TFDS or in its data folder ({_first_line(error)}); check the "
            "name, and data.tfds.data_dir."
        ) from error


def _wait_for_lock(stack: ExitStack, root: AnyPath, name: str, progress: Progress) -> None:
    root.mkdir(parents=True, exist_ok=True)
    with ExitStack() as waiting:
        announced = False
        while True:
            try:
                return stack.enter_context(locks.hold(root / f".{name}.lock", progress))
            except locks.BusyError:
                if not announced:
                    waiting.enter_context(progress.task(f"Waiting for another run's {name}"))
                    announced = True
                time.sleep(1)


def _prepare(
    builder: Any, source: str, options: TfdsSettings, folder: AnyPath, progress: Progress
) -> None:
    import tensorflow_datasets as tfds

    manual_dir = options.manual_dir and str(paths.local_path(options.manual_dir))
    config = tfds.download.DownloadConfig(manual_dir=manual_dir, try_download_gcs=False)
    tfds.disable_progress_bar()
    with progress.task(f"Preparing {source} in {folder}, once"), redirect_stdout(sys.stderr):
        import_tensorflow()
        try:
            builder.download_and_prepare(download_config=config, file_format=options.file_format)
        except Exception as error:  # Each builder fails in its own way.
            raise InputError(
                f"{source} could not be prepared ({_first_line(error)}); without a network, put "
                "its archive in a folder, and name that in data.tfds.manual_dir."
            ) from error
        if isinstance(folder, StorePath):
            for path in sorted(Path(builder.data_dir).iterdir(), key=lambda p: p.name == _INFO):
                target = str((folder / path.name).key)
                fs.copy_files(str(path), target, destination_filesystem=folder.filesystem)


def _splits(folder: AnyPath, scratch: Path, name: str) -> dict[str, str]:
    """Each split's glob, which must match as many shards as TFDS wrote."""
    import tensorflow_datasets as tfds

    (scratch / _INFO).write_bytes((folder / _INFO).read_bytes())
    info = tfds.core.dataset_info.read_from_json(scratch / _INFO)
    file_format = info.file_format or "tfrecord"
    base = Path(glob.escape(str(folder))) if isinstance(folder, Path) else folder
    splits = {}
    for split in info.splits:
        splits[split.name] = pattern = str(base / f"{name}-{split.name}.{file_format}-*")
        expected = len(split.shard_lengths)
        found = len(find_files(pattern, None)) if expected else 0
        require(
            found == expected,
            f"{folder} has {found} of the {expected} shards of {split.name}; delete the folder, "
            "and it will be prepared again.",
        )
    return splits


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]
