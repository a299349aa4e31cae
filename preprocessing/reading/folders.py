"""Which of a folder's files are the input."""

import re
from collections import Counter
from pathlib import PurePosixPath

from noisyor.errors import InputError
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.omissions import Omission, Omissions
from noisyor.preprocessing.reading.settings import COLLECTION_FORMATS, DOCUMENT_FORMATS

_MEDIA = re.compile(
    r"\.(?:jpe?g|png|gif|webp|bmp|tiff?|heic|ico|tgs|mp[34]|m4[av]|opus|ogg|wav|aac|flac|amr|mov"
    r"|avi|mkv|webm|3gp|wmv)\Z",
    re.IGNORECASE,
)
# What programs keep beside their data: Hugging Face's `datasets`, and mail clients and servers.
_BESIDE_ARROW = re.compile(r"(?:state|dataset_info|dataset_dict)\.json|cache-\w+\.arrow")
_BESIDE_MAIL = re.compile(
    r".*\.(?:msf|emlxpart)|table_of_contents|Info\.plist|dovecot[.-].*|maildir(?:folder|size)"
)
CHAT_FORMATS = ("whatsapp", "telegram")


def _name(file: SourceFile) -> str:
    return PurePosixPath(file.path).name


def without_companions(files: list[SourceFile], omissions: Omissions) -> list[SourceFile]:
    """Without the files that their names show to hold no documents, unless there are no others."""
    has_arrow = any(file.format == "arrow" for file in files)
    own = [
        file
        for file in files
        if not _BESIDE_MAIL.fullmatch(_name(file))
        and not (has_arrow and _BESIDE_ARROW.fullmatch(_name(file)))
    ]
    readable = [file for file in own if not _MEDIA.search(file.path)]
    for file in own if readable else ():
        if _MEDIA.search(file.path):
            omissions.add(Omission.MEDIA, file.path)
    return readable or files


def _kind(file: SourceFile) -> str:
    if file.format in COLLECTION_FORMATS:
        return file.format
    return "documents" if file.format in DOCUMENT_FORMATS else "tables"


def of_one_kind(files: list[SourceFile], source: str, omissions: Omissions) -> list[SourceFile]:
    """A chat's attachments are left out, and so are a few strays among mail or subtitles."""
    counts = Counter(map(_kind, files))
    if len(counts) == 1:
        return files
    chosen = [kind for kind in counts if kind in CHAT_FORMATS] or [
        kind for kind in counts if kind in COLLECTION_FORMATS and 2 * counts[kind] >= len(files)
    ]
    if len(chosen) != 1:
        kinds = sorted(counts, key=lambda kind: kind == "documents")
        first, other = (next(file for file in files if _kind(file) == kind) for kind in kinds[:2])
        advice = "unpack it, and choose among them" if first.archive else "choose among them"
        raise InputError(
            f"{source} mixes {kinds[0]} ({first.path}) with other files ({other.path}); {advice} "
            f"with a quoted glob, such as 'folder/**/*{PurePosixPath(first.path).suffix}'."
        )
    for file in files:
        if _kind(file) != chosen[0]:
            omissions.add(Omission.OTHER_FILES, file.path)
    return [file for file in files if _kind(file) == chosen[0]]
