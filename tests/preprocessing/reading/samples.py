"""Small files of each kind, written by other libraries where there is one."""

import io
import json
import zipfile
import zlib
from email.message import EmailMessage

import pyarrow as pa

from noisyor.preprocessing.reading.formats import input_files
from noisyor.preprocessing.reading.pieces import Piece, with_columns
from noisyor.preprocessing.reading.rows import read_rows, with_kept_names
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.progress import Progress

ENVELOPE = b"From ann@example.org Sat Jan 13 09:00:00 2024\n"


class Heard(Progress):
    def __init__(self):
        self.warnings, self.notes = [], []

    def warn(self, message):
        self.warnings.append(message)

    def note(self, message):
        self.notes.append(message)


def rows_of(source, *keep, heard=None, **options):
    """Each text, or with `keep` a tuple of it and those cells. Unless heard, nothing may warn."""
    settings, progress = DataSettings(str(source), keep=keep, **options), heard or Heard()
    files = input_files(settings.train, settings, progress)
    rows = []
    for batch in read_rows(
        with_kept_names(Piece(tuple(files), with_columns(files, settings), progress))
    ):
        rows += zip(batch.texts.to_pylist(), *batch.columns.to_pydict().values(), strict=True)
    assert heard or not progress.warnings
    return rows if keep else [text for (text,) in rows]


def written(folder, files):
    """Returns the first file."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / next(iter(files))


def zipped(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in files.items():
            archive.writestr(zipfile.ZipInfo(name), member, method)
    return content.getvalue()


def message(text, sender="Ann Lee <Ann@example.org>", day=13, **options):
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = sender, "list@example.org", "Café news"
    mail["Date"] = f"{day} Jan 2024 09:00:00 +0100"
    mail.set_content(text, **options)
    return mail


def mbox(messages):
    return b"".join(ENVELOPE + each.as_bytes() + b"\n" for each in messages)


def chat(texts):
    return "".join(
        f"{13 + n % 15}/01/2024, 09:00 - Member {n % 2}: {text}\n" for n, text in enumerate(texts)
    )


def telegram(texts):
    sent = [
        {"id": n, "type": "message", "date": "2024-01-13T09:00:00", "from": f"M{n % 2}", "text": t}
        for n, t in enumerate(texts)
    ]
    return {"name": "Club", "type": "private_group", "id": 1, "messages": sent}


def vtt(texts):
    times = (f"{n // 3600:02}:{n // 60 % 60:02}:{n % 60:02}" for n in range(len(texts)))
    cues = (f"{at}.000 --> {at}.900\n{text}\n\n" for at, text in zip(times, texts, strict=True))
    return "WEBVTT\n\n" + "".join(cues)


def word_xml(body):
    return (
        '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
        f'xmlns:mc="urn:compatibility"><w:body>{body}</w:body></w:document>'
    )


def docx(paragraphs):
    body = "".join(f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>" for text in paragraphs)
    return zipped({"word/document.xml": word_xml(body)})


def pdf_of_streams(streams, trailer=b""):
    """A page for each stream, which is packed already."""
    pages = b" ".join(b"%d 0 R" % (4 + 2 * n) for n in range(len(streams)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%s]/Count %d>>" % (pages, len(streams)),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for stream in streams:
        objects += [
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
            b"/Contents %d 0 R>>" % (len(objects) + 2),
            b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(stream), stream),
        ]
    content, offsets = bytearray(b"%PDF-1.4\n"), []
    for number, each in enumerate(objects, 1):
        offsets.append(b"%010d 00000 n \n" % len(content))
        content += b"%d 0 obj\n%s\nendobj\n" % (number, each)
    size = len(objects) + 1
    table = b"xref\n0 %d\n0000000000 65535 f \n%s" % (size, b"".join(offsets))
    ending = b"trailer\n<</Size %d/Root 1 0 R%s>>\nstartxref\n%d\n%%%%EOF\n"
    return bytes(content) + table + ending % (size, trailer, len(content))


def pdf(*pages, trailer=b""):
    """Each page is a list of lines."""
    shown = ("".join(f"({line})' " for line in lines) for lines in pages)
    streams = [zlib.compress(f"BT /F 9 Tf 11 TL 30 770 Td {each}ET".encode()) for each in shown]
    return pdf_of_streams(streams, trailer)


def arrow(table, new=pa.ipc.new_stream, compression=None):
    content = io.BytesIO()
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with new(content, table.schema, options=options) as writer:
        writer.write_table(table)
    return content.getvalue()


def collections(texts):
    """For each kind, the files of an input that holds `texts`, and a column to group them by."""
    mails = [message(text, f"m{n % 2}@example.org") for n, text in enumerate(texts)]
    table = pa.table({"text": texts, "label": [n % 2 for n in range(len(texts))]})
    named = {f"side={n % 2}/{n:04}": text for n, text in enumerate(texts)}
    return {
        "mbox": ({"a.mbox": mbox(mails)}, "sender"),
        "eml": ({f"{n:04}.eml": each.as_bytes() for n, each in enumerate(mails)}, "sender"),
        "whatsapp": ({"_chat.txt": chat(texts)}, "sender"),
        "telegram": ({"result.json": json.dumps(telegram(texts))}, "sender"),
        "vtt": ({"a.vtt": vtt([f"<v M{n % 2}>{t}" for n, t in enumerate(texts)])}, "speaker"),
        "docx": ({f"{name}.docx": docx([text]) for name, text in named.items()}, "side"),
        "pdf": ({f"{name}.pdf": pdf([text]) for name, text in named.items()}, "side"),
        "arrow": ({"data-00000-of-00001.arrow": arrow(table), "state.json": "{}"}, "label"),
    }
