"""WhatsApp's "Export chat", as Android and iOS write it in any language.

The format has no specification, and the libraries for it are under the GPL or know few phones.
"""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain
from pathlib import PurePosixPath

from noisyor.errors import InputError
from noisyor.preprocessing.reading.chat_stamps import (
    DIRECTION_MARKS,
    Stamp,
    order_of_dates,
    read_stamp,
)
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.omissions import Omission, Omissions
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, DataSettings, too_long
from noisyor.preprocessing.reading.streams import read_lines

UNIT = "message"
COLUMNS = ("text", "sender", "date")
_MOST_LINES = 100_000  # Of one message. WhatsApp itself allows 65,536 characters.
_MOST_LINES_BEFORE = 5
# A notice may quote a group's name that has a colon.
_SENDER = re.compile(r'((?:[^"“«„:]|:(?!\s)|"[^":]*"|“[^”:]*”){1,100}):(?:\s|$)')
_EXPORT_NAME = re.compile(r"(?:.*whatsapp.*|_chat(?: \d+)?)\.txt", re.IGNORECASE)
_LOGGED = re.compile(r"\[?\d{4}[-/]\d\d[-/]\d\d \d\d:\d\d:\d\d")
# iOS marks what it has written itself. Android does not, so its phrases are listed.
_PHRASES = (
    "null|this message was deleted|you deleted this message|missed (?:group )?(?:voice|video) call"
    "|waiting for this message|live location shared|live-standort wird geteilt|poll:"
    "|view once .{0,20} omitted"
    "|(?:image|video|audio|sticker|gif|document|contact card) omitted"
    "|se eliminó este mensaje|este mensaje fue eliminado|eliminaste este mensaje"
    "|(?:video)?llamada (?:de voz )?perdida|mensagem apagada|es[st]a mensagem foi apagada"
    "|você apagou es[st]a mensagem|chamada de (?:voz|vídeo) perdida|diese nachricht wurde gelöscht"
    "|du hast diese nachricht gelöscht|verpasster (?:sprach|video)anruf|ce message a été supprimé"
    "|vous avez supprimé ce message|appel (?:vocal|vidéo) manqué"
    "|questo messaggio è stato eliminato|hai eliminato questo messaggio|dit bericht is verwijderd"
    "|(?:u hebt|je hebt) dit bericht verwijderd|pesan ini (?:telah )?dihapus"
    "|anda (?:telah )?menghapus pesan ini|bu mesaj silindi|bu mesajı sildiniz"
    "|данное сообщение удалено|вы удалили данное сообщение|пропущенный (?:аудио|видео)звонок"
    "|tato zpráva byla odstraněna|tuto zprávu jste odstranil/?a?|ta wiadomość została usunięta"
    "|تم حذف هذه الرسالة|הודעה זו נמחקה|यह मैसेज (?:मिटाया|डिलीट कर दिया) गया(?: है)?"
)
_PLACEHOLDER = re.compile(
    rf"(?:{_PHRASES})\.?|<[^<>]{{1,120}}>|[^:]{{1,120}}\.\w{{2,5}} \([^()\d]{{4,40}}\)"
    r"|[^:]{1,30}: https://maps\.google\.com/\S*",
    re.IGNORECASE,
)
# The mark also comes before some of what people write. No notice asks or exclaims at its end.
_PERSONAL = re.compile(r"[?!]\Z")
_FILE_NAME = re.compile(r".{1,150}\.[a-z]\w{1,4}(?: •)?")
_EDITED = re.compile(r" \u200e?<[^<>]{10,60}>\Z")
_MENTION = re.compile(r"@\u2068[^\u2068\u2069]{0,100}\u2069")
_LONGEST_PLACEHOLDER = 400


def is_named(path: str) -> bool:
    return bool(_EXPORT_NAME.fullmatch(PurePosixPath(path).name))


def is_chat(start: str, path: str) -> bool:
    """A program's log has its times and colons too, so one that may be a log needs more proof."""
    lines = [line for line in start.split("\n") if line.strip()]
    if not any(map(read_stamp, lines[:_MOST_LINES_BEFORE])):
        return False
    if is_named(path) or (read_stamp(lines[0]) and re.search("WhatsApp|\u200e", lines[0])):
        return True
    stamps = list(filter(None, map(read_stamp, lines)))
    n_sent = sum(bool(_SENDER.match(stamp.rest)) for stamp in stamps)
    is_mostly_stamped = read_stamp(lines[0]) or 2 * len(stamps) > len(lines)
    return bool(is_mostly_stamped) and 2 * n_sent > len(stamps) and not _LOGGED.match(lines[0])


def records(
    file: SourceFile, settings: DataSettings, omissions: Omissions
) -> Iterator[dict[str, str]]:
    with closing(_entries(file, settings.encoding, Omissions())) as entries:
        stamps = (stamp for stamp, _ in entries)
        if (first := next(stamps, None)) is None:
            return
        # Lines that were pasted from another phone's chat have an order of their own.
        order = order_of_dates(s for s in chain([first], stamps) if s.layout == first.layout)
    for stamp, lines in _entries(file, settings.encoding, omissions):
        if not (sent := _SENDER.match(stamp.rest)):
            omissions.add(Omission.NOTICES, file.path)
            continue
        written = stamp.rest[sent.end() :]
        text = "\n".join([_without_placeholder(written, stamp), *lines]).strip()
        if written and not text:
            omissions.add(Omission.PLACEHOLDERS, file.path)
        ending = _EDITED.search(text, max(0, len(text) - 70))
        yield {
            "text": _MENTION.sub("", text[: ending.start()] if ending else text).strip(),
            "sender": " ".join(sent[1].translate(DIRECTION_MARKS).lstrip("~").split()),
            "date": stamp.spelt(order if stamp.layout == first.layout else None),
        }


def _entries(
    file: SourceFile, encoding: str, omissions: Omissions
) -> Generator[tuple[Stamp, list[str]], None, None]:
    """Each first line, with the further ones."""
    stamp, lines, length = None, list[str](), 0
    for number, ended in enumerate(read_lines(file, encoding), 1):
        line = ended.rstrip().lstrip("\ufeff")
        if found := read_stamp(line):
            if stamp:
                yield stamp, lines
            elif any(lines):
                omissions.add(Omission.PREAMBLE, file.path, count=sum(map(bool, lines)))
            stamp, lines, length = found, [], len(line)
            continue
        lines.append(line)
        if (length := length + len(line) + 1) > MAX_DOCUMENT_LENGTH:
            raise too_long(f"{file.path}, line {number},")
        if len(lines) > _MOST_LINES:
            raise InputError(
                f"{file.path}, line {number}, is past the limit of {_MOST_LINES:,} lines for one "
                "message; check that the file is a chat."
            )
    if stamp:
        yield stamp, lines
    elif any(lines):
        raise InputError(f"{file.path} holds no WhatsApp message; check it, or set data.format.")


def _without_placeholder(line: str, stamp: Stamp) -> str:
    """A caption stays."""
    is_its_own = line.startswith(stamp.mark) and not _PERSONAL.search(line)
    if stamp.mark and (is_its_own or (stamp.is_marked and stamp.mark in line)):
        line = line.partition(stamp.mark)[0].strip()
        return "" if len(line) <= _LONGEST_PLACEHOLDER and _FILE_NAME.fullmatch(line) else line
    is_short = len(line) <= _LONGEST_PLACEHOLDER
    return (
        "" if is_short and _PLACEHOLDER.fullmatch(line.translate(DIRECTION_MARKS).strip()) else line
    )
