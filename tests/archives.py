"""Small archives in the layouts that TFDS's real builders download."""

import hashlib
import io
import tarfile
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock


def _ag_news(splits):
    return "ag_news_csv.tar.gz", {
        f"ag_news_csv/{split}.csv": "".join(f'"1","A title of words","{t}"\n' for t in texts)
        for split, texts in splits.items()
    }


def _imdb(splits):
    files = {
        f"aclImdb/{split}/pos/{index}_9.txt": text
        for split, texts in splits.items()
        for index, text in enumerate(texts)
    }
    return "aclImdb_v1.tar.gz", files | {"aclImdb/train/unsup/0_0.txt": "no label"}


def _yelp(splits):
    return "yelp_review_polarity_csv.tgz", {
        f"yelp_review_polarity_csv/{split}.csv": "".join(f'"2","{text}"\n' for text in texts)
        for split, texts in splits.items()
    }


LAYOUTS = {"ag_news_subset": _ag_news, "imdb_reviews": _imdb, "yelp_polarity_reviews": _yelp}


@contextmanager
def homemade(name, folder, **splits):
    """Write the archive into `folder`, and have TFDS expect its checksum."""
    from tensorflow_datasets.core.download.download_manager import DownloadManager

    filename, files = LAYOUTS[name](splits)
    with tarfile.open(folder / filename, "w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    content, real_init = (folder / filename).read_bytes(), DownloadManager.__init__

    def init(manager, **options):
        real_init(manager, **options)
        ours = {
            url: replace(info, size=len(content), checksum=hashlib.sha256(content).hexdigest())
            for url, info in manager._url_infos.items()
            if info.filename == filename
        }
        assert ours, "TFDS would download the real archive"
        manager._url_infos = ours

    with mock.patch.object(DownloadManager, "__init__", init):
        yield
