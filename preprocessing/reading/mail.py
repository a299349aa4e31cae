"""Mail: an mbox of messages, or a file of one, as `.eml`, Maildir and Apple Mail have it."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from email.policy import Compat32
from email.utils import getaddresses, parsedate_to_datetime

from noisyor.errors import InputError
from noisyor.preprocessing.reading import mailboxes
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.html_mail import text_of_html
from noisyor.preprocessing.reading.omissions import Omission, Omissions
from noisyor.preprocessing.reading.replies import own_words
from noisyor.preprocessing.reading.settings import DataSettings

UNIT = "message"
COLUMNS = ("text", "subject", "sender", "name", "to", "date", "thread")
_LONGEST_HEADER = 2000  # The library takes quadratic time over a header's parts.
# Mailers name the first, and write the second. Browsers read them so too.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
}
_NO_CHARSETS = ("ascii", "idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined")
_BARE_ADDRESS = re.compile(r"(?<=[^,\s]) ([^\s<>\"@,]+@[^\s<>\")]+)$")  # After a name.
_HIDDEN_ADDRESS = re.compile(r"^(\S+) (?:at|en) (\S+)(?= \(|$)")  # As Mailman's archives have it.
_VIA_A_LIST = re.compile(r"(.*\S) \(?via (\S.*?)\)?")
# "Re:" and "Fwd:", as mail programs write them in the commoner languages.
_REPLIES = "re|res|r|aw|antw|sv|vs|odp|ynt|fwd?|wg|tr|rv|enc|回复|回覆|答复|转发"
_REPLY_MARK = rf"(?:{_REPLIES})(?:\[\d+\])? ?[:\uff1a]"
_SUBJECT_MARKS = re.compile(rf"(?: ?(?:\[[^\]]*\]|external:|({_REPLY_MARK})))*", re.IGNORECASE)


class _RawHeaders(Compat32):
    """The default policy takes ten times as long, and raises on headers that real mail has."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return " ".join(value[:_LONGEST_HEADER].split())


class _Decoder:
    """Of one message. `usual` is the encoding of what states none."""

    def __init__(self, usual: str, is_recoded: bool) -> None:
        self._usual, self._is_recoded, self.has_lost = usual, is_recoded, False

    def text(self, content: bytes, charset: str | None) -> str:
        encoding = self._usual
        with suppress(LookupError, ValueError):
            if (name := codecs.lookup(charset or "ascii").name) not in _NO_CHARSETS:
                "a".encode(name)  # Some codecs, such as zlib, are not of text.
                encoding = _SUPERSETS.get(name, name)
        text = content.decode(encoding, "replace").encode(errors="replace").decode()
        self.has_lost |= "\ufffd" in text and "\ufffd".encode() not in content
        return text

    def header(self, value: str) -> str:
        plain = self.text(value.encode(errors="surrogateescape"), None)
        with suppress(HeaderParseError, ValueError):
            return "".join(self._word(*each) for each in decode_header(plain)).strip()
        return plain

    def _word(self, word: bytes | str, charset: str | None) -> str:
        if isinstance(word, str):
            return word
        return self.text(word, charset) if charset else word.decode("raw-unicode-escape", "replace")

    def body(self, part: Message) -> str:
        content, charset = part.get_payload(decode=True), part.get_param("charset")
        assert isinstance(content, bytes)
        is_raw = part.get("content-transfer-encoding", "8bit").lower() in ("8bit", "binary")
        stated = charset if isinstance(charset, str) and not (is_raw and self._is_recoded) else None
        text = self.text(content, stated)
        return text_of_html(text) if part.get_content_subtype() == "html" else text


def records(
    file: SourceFile, settings: DataSettings, omissions: Omissions
) -> Iterator[dict[str, str]]:
    parser = BytesParser(policy=_RawHeaders())
    for raw in mailboxes.messages(file, omissions):
        decoder = _Decoder("utf-8" if raw.is_recoded else settings.encoding, raw.is_recoded)
        try:
            message = parser.parsebytes(raw.content)
            bodies = _bodies(message, decoder)
        except RecursionError as error:
            raise InputError(
                f"The message in {raw.place} is nested past the limit; take it out."
            ) from error
        name, address = _writer(message, decoder)
        name, subject = name or address, decoder.header(message.get("subject", ""))
        record = {
            "text": "\n\n".join(
                filter(None, (own_words(body, name.partition("@")[0]) for body in bodies))
            ),
            "subject": subject,
            "sender": address,
            "name": name,
            "to": ", ".join(decoder.header(to) for _, to in _addresses(message.get("to", ""))),
            "date": _date(message, decoder),
            "thread": _thread(message, subject),
        }
        if not bodies:
            omissions.add(Omission.NO_BODY, raw.place)
        if decoder.has_lost:
            omissions.add(Omission.UNDECODED, raw.place)
        yield record


def _bodies(part: Message, decoder: _Decoder) -> list[str]:
    """The texts that a mail program would show. Of alternatives, the plainest that is not blank."""
    kind = part.get_content_type()
    if part.get_content_disposition() == "attachment":
        return []
    if not part.is_multipart():
        is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
        return [decoder.body(part)] if is_text else []
    inner = (_bodies(each, decoder) for each in part.get_payload() if isinstance(each, Message))
    if kind == "multipart/alternative":
        return next((texts for texts in inner if any(map(str.strip, texts))), [""])
    return [text for texts in inner for text in texts]


def _writer(message: Message, decoder: _Decoder) -> tuple[str, str]:
    """The name and the address, even where a list has put its own in From, to pass DMARC."""

    def people(header: str) -> list[tuple[str, str]]:
        found = _addresses(message.get(header, ""))
        return [(decoder.header(name), decoder.header(address)) for name, address in found]

    name, address = (people("from") or [("", "")])[0]
    via, lists = _VIA_A_LIST.fullmatch(name), message.get("list-post", "").lower()
    is_named_list = via and address.startswith(f"{via[2].lower()}@")  # Archives drop List-Post.
    if not is_named_list and f"<mailto:{address}>" not in lists:
        return name, address
    name = via[1].strip("'").removesuffix("---") if via else name
    # Cc also holds other people, and X-MailFrom may be an address for bounces.
    found = people("x-original-from") + people("x-original-sender")
    found += [each for each in people("reply-to") + people("cc") if each[0] == name]
    found += people("reply-to") + people("x-mailfrom")
    for _, own in found:
        if "@" in own and own != address and f"<mailto:{own}>" not in lists:
            return name, own
    return name, name if via else address


def _thread(message: Message, subject: str) -> str:
    """By the subject, since many programs write no References, and a reply may begin a new matter.

    Forms and programs give unrelated messages one subject, so it joins only replies and posts.
    """
    marks = _SUBJECT_MARKS.match(subject)
    assert marks is not None
    is_talk = marks[1] or any(name in message for name in ("in-reply-to", "list-post"))
    return " ".join(subject[marks.end() :].split()) if is_talk else ""


def _addresses(header: str) -> list[tuple[str, str]]:
    """Each name and address. A sender who gives only a name is known by that."""
    header = _HIDDEN_ADDRESS.sub(r"\1@\2", header)
    if "@" in header:
        with suppress(RecursionError):  # Comments may be nested.
            pairs = getaddresses([_BARE_ADDRESS.sub(r" <\1>", header)])
            if found := [(name, address.lower()) for name, address in pairs if "@" in address]:
                return found
    return [("", header)] if header else []


def _date(message: Message, decoder: _Decoder) -> str:
    """On the sender's clock. One that cannot be read stays as it is written."""
    written = message.get("date", "")
    for text in (written, (message.get_unixfrom() or "")[:200].split(None, 2)[-1:]):
        with suppress(ValueError, OverflowError, IndexError):
            return parsedate_to_datetime("".join(text)).isoformat(" ")
    return decoder.header(written)
