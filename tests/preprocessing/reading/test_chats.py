"""WhatsApp, Telegram and subtitles."""

import json

import pytest

from noisyor import InputError
from tests.preprocessing.reading.samples import (
    Heard,
    chat,
    pdf,
    rows_of,
    telegram,
    vtt,
    written,
    zipped,
)

# Of 9:05 in the evening, on a day of March 2024.
STAMPS = [
    "{:02}/03/2024, 21:05 - ",
    "3/{}/24, 9:05\u202fPM - ",
    "{}/3/24 9:05 p.\xa0m. - ",
    "{:02}.03.24, 21:05 - ",
    "{:02}-03-2024 21:05 - ",
    "{:02}/03/24 21.05 - ",
    "2024-03-{:02}, 9:05 p.m. - ",
    "2024/3/{} 晚上9:05 - ",
    "2024. 3. {}. 오후 9:05 - ",
    "{}/3/2567 BE, 21:05 - ",
    "[{:02}/03/2024, 21:05:00] ",
    "[3/{}/24, 9:05:00 PM] ",
    "[21:05, {}/3/2024] ",
    "[{}\u200f/٣\u200f/٢٠٢٤، ٩:٠٥:٠٠ م] ",
    "3/{}/24, 21:05:00: ",
]


@pytest.mark.parametrize("days", [(2, 3, 25), (2, 3, 5)], ids=["late", "early"])
@pytest.mark.parametrize("stamp", STAMPS)
def test_each_phones_way_of_writing_dates(tmp_path, stamp, days):
    texts = ["Leeks: they grow\nand so does kale", "At 10:30 - or later", "Elk"]
    lines = [f"{stamp.format(day)}Ann Lee: {text}\n" for day, text in zip(days, texts, strict=True)]
    assert rows_of(written(tmp_path, {"a.txt": "".join(lines)}), "sender", "date") == [
        (text, "Ann Lee", f"2024-03-{day:02} 21:05:00")
        for day, text in zip(days, texts, strict=True)
    ]


def test_a_date_that_the_chat_does_not_settle_stays_as_it_was(tmp_path):
    path = written(tmp_path, {"a.txt": "02/03/2024, 21:05 - Ann: Leeks\n"})
    assert rows_of(path, "date") == [("Leeks", "02/03/2024 21:05:00")]


def test_chats_that_were_joined_under_a_title_lose_nothing_in_silence(tmp_path):
    content, heard = f"Our chats\n{chat(['Elk'])}[1/2/24, 09:00:00] Bob: Kale \n", Heard()
    assert rows_of(written(tmp_path, {"a.txt": content}), "date", heard=heard) == [
        ("Elk", "2024-01-13 09:00:00"),
        ("Kale", "1/2/24 09:00:00"),
    ]
    assert "above a chat's first message" in heard.warnings[0]


def test_androids_notices_and_placeholders_have_no_words(tmp_path):
    placeholders = [
        *("<Media omitted>", "<Без медиафайлов>", "This message was deleted", "null"),
        *("Se eliminó este mensaje.", "IMG-20240113-WA0001.jpg (file attached)"),
    ]
    notices = '13/01/2024, 08:00 - Ann added Bob\n13/01/2024, 08:00 - Ann created group "Us: all"\n'
    said = ["<Media omitted>\nOur leeks", "Kale <This message was edited>", "@\u2068Bob\u2069 see"]
    heard = Heard()
    path = written(tmp_path, {"a.txt": notices + chat([*placeholders, *said])})
    assert rows_of(path, heard=heard) == [""] * 6 + ["Our leeks", "Kale", "see"]
    assert (heard.warnings, "(2)" in heard.notes[0]) == ([], True)


def test_an_iphones_zip_is_read_without_its_attachments(tmp_path):
    stamp = "[13/01/2024, 09:00:00] ~\u202fAnn: "
    lines = [
        f"{stamp}\u200eViestit on salattu.",
        f"\u200e{stamp}Our leeks \u200eimage omitted",
        f"\u200e{stamp}Plan.pdf • \u200e2 pages \u200e<attached: 01-Plan.pdf>",
        f"{stamp}Kale",
        f"{stamp}\u200eAnd elk?",
    ]
    files = {"_chat.txt": "\r\n".join(lines), "01-Plan.pdf": pdf(["Plan"]), "02.opus": bytes(9)}
    heard = Heard()
    rows = rows_of(written(tmp_path, {"Chat.zip": zipped(files)}), "sender", heard=heard)
    assert rows == [(text, "Ann") for text in ("", "Our leeks", "", "Kale", "\u200eAnd elk?")]
    assert ["count as empty (2)" in note for note in heard.notes] == [True]
    assert "01-Plan.pdf" in " ".join(heard.warnings)


@pytest.mark.parametrize(
    "line", ["[2024-01-13 09:00:00] app.ERROR: disk full", "13/01/2024 09:00 - the pump failed"]
)
def test_a_log_is_no_chat(tmp_path, line):
    assert rows_of(written(tmp_path, {"a.txt": f"{line}\n" * 3})) == [line] * 3


SPANS = ["Leeks and ", {"type": "bold", "text": "ka"}, "le", ""]


def test_telegrams_spans_are_joined(tmp_path):
    export = telegram(["Elk", SPANS, None])
    export["messages"].insert(0, {"id": 9, "type": "service", "actor": "Ann", "text": ""})
    path = written(tmp_path, {"result.json": json.dumps(export, indent=1)})
    assert rows_of(path, "sender", "date", "chat") == [
        (text, sender, "2024-01-13T09:00:00", "Club")
        for text, sender in [("Elk", "M0"), ("Leeks and kale", "M1"), ("", "M0")]
    ]
    rows = rows_of(path, "messages.id", text_column="messages.text")
    assert rows == [("", "9"), ("Elk", "0"), ("Leeks and kale", "1"), ("", "2")]


def test_a_whole_accounts_export_names_each_chat(tmp_path):
    chats = [telegram(["Elk"]), telegram([SPANS]) | {"name": "Garden"}]
    export = {"about": "Your data, from Telegram.", "chats": {"about": "", "list": chats}}
    written(tmp_path, {"result.json": json.dumps(export), "files/a.csv": "a,b\n"})
    assert rows_of(tmp_path, "chat", heard=Heard()) == [
        ("Elk", "Club"),
        ("Leeks and kale", "Garden"),
    ]


CUES = [
    ("Leeks: they grow", "Ann Lee", "0"),
    ("Fish & chips\ntoday", "Bob", "1"),
    ("Elk", "Ann Lee", "2"),
]
LABELLED = [f"{speaker}: {text}" for text, speaker, _ in CUES]
SRT = "".join(
    f"{n + 1}\r\n00:00:0{n},000 --> 00:00:0{n},900\r\n{{\\an8}}<i>{text}</i>\r\n\r\n"
    for n, text in enumerate(LABELLED)
)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("zoom.vtt", vtt(LABELLED)),
        ("teams.vtt", vtt([f"<v {s}>{text.replace('&', '&amp;')}</v>" for text, s, _ in CUES])),
        ("whisper.txt", vtt([f"[{speaker}]: {text}" for text, speaker, _ in CUES])),
        ("film.srt", f"\ufeff{SRT}"),
    ],
)
def test_cues_have_their_speakers_and_times(tmp_path, name, content):
    assert rows_of(written(tmp_path, {name: content}), "speaker", "time") == CUES


def test_a_colon_alone_makes_no_speaker(tmp_path):
    texts = ["About the soil: dig", "About the soil: rake", "Elk", "Kale", "Note: rain"]
    assert rows_of(written(tmp_path, {"a.vtt": vtt(texts)})) == texts


def test_rolling_captions_give_each_line_once(tmp_path):
    cues = [" \nleeks<00:00:00.500><c> grow</c>", "leeks grow\n ", "leeks grow\nin<c> rain</c>"]
    assert rows_of(written(tmp_path, {"a.vtt": vtt(cues)})) == ["leeks grow", "", "in rain"]


def test_broken_subtitles_are_named(tmp_path):
    heard, content = Heard(), vtt(["Elk", "Kale"]).replace("01.000 ", "01 ")
    assert rows_of(written(tmp_path, {"a.vtt": content}), heard=heard) == ["Elk"]
    assert "a.vtt" in heard.warnings[0]
    with pytest.raises(InputError, match="cannot be read as WebVTT"):
        rows_of(written(tmp_path, {"a.srt": "Only words\n"}))
