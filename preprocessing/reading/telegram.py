"""Telegram's export as JSON, of one chat or of a whole account."""

import re
from collections.abc import Iterator

from noisyor.errors import InputError
from noisyor.preprocessing.reading import json_documents
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.json_texts import joined_spans
from noisyor.preprocessing.reading.omissions import Omission, Omissions
from noisyor.preprocessing.reading.settings import DataSettings

UNIT = "message"
COLUMNS = ("text", "sender", "date", "chat")
_LISTS_OF_CHATS = ("chats.list", "left_chats.list")
_SIGNS = re.compile(
    r'"date_unixtime"\s*:|"about"\s*:\s*"[^"]{0,300}Telegram|"type"\s*:\s*"(?:saved_messages'
    r'|(?:personal|bot)_chat|(?:private|public)_(?:group|supergroup|channel))"'
)
_HOLDER = re.compile(r'"(?:messages|chats|personal_information|contacts)"\s*:\s*[\[{]')
_MESSAGE = re.compile(r'"type"\s*:\s*"(?:message|service)"|"about"\s*:')


def is_export(start: str) -> bool:
    is_object = start.lstrip().startswith("{")
    return is_object and all(sign.search(start) for sign in (_SIGNS, _HOLDER, _MESSAGE))


def records(
    file: SourceFile, settings: DataSettings, omissions: Omissions
) -> Iterator[dict[str, str]]:
    for item in json_documents.items(file, settings.encoding, _LISTS_OF_CHATS):
        if (item.array or "").rpartition(".")[2] != "messages":
            continue
        message = item.value if isinstance(item.value, dict) else {"text": item.value}
        if message.get("type") == "service":
            omissions.add(Omission.NOTICES, file.path)
            continue
        text = message.get("text") or ""
        if not isinstance(text := joined_spans(text) if isinstance(text, list) else text, str):
            raise InputError(
                f"{file.path}, line {item.line}, is no message of Telegram's; export the chat "
                "again, or add --set data.format=jsonl."
            )
        cells = text, message.get("from"), message.get("date"), item.holder.get("name")
        spelt = (str(cell or "").encode(errors="replace").decode() for cell in cells)
        yield dict(zip(COLUMNS, spelt, strict=True))
