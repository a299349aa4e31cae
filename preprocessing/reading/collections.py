"""Files of messages or cues. Each has a text and a few fixed columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from noisyor.preprocessing.reading import mail, subtitles, telegram, whatsapp
from noisyor.preprocessing.reading.columns import find_column, find_columns, texts_joined
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.omissions import Omissions
from noisyor.preprocessing.reading.settings import DataSettings

READERS = {"mail": mail, "whatsapp": whatsapp, "telegram": telegram, "subtitles": subtitles}
THREAD = "thread"


def with_threads(files: Sequence[SourceFile], settings: DataSettings) -> DataSettings:
    """The mails of a thread are no independent witnesses, so by default they are one document."""
    is_mail = all(file.format == "mail" for file in files)
    is_open = settings.document is None and settings.split is None
    return replace(settings, document=THREAD) if is_mail and is_open else settings


def read(file: SourceFile, settings: DataSettings, omissions: Omissions) -> Iterator[list[str]]:
    """Each text, and then its kept cells."""
    reader = READERS[file.format]
    places = find_columns(reader.COLUMNS, settings.text_columns, file.path)
    places += [find_column(reader.COLUMNS, name, file.path, None) for name in settings.keep]
    names = [reader.COLUMNS[place] for place in places]
    rows = ([each[name] for name in names] for each in reader.records(file, settings, omissions))
    return texts_joined(rows, len(settings.keep))
