"""Mail, as Python's own `email` and `mailbox` write it, and as mail programs quote and sign."""

import gzip
import mailbox

import pytest

from noisyor.preprocessing.reading.pieces import plan_pieces
from noisyor.preprocessing.reading.replies import own_words
from noisyor.preprocessing.reading.rows import read_piece
from noisyor.preprocessing.reading.settings import DataSettings
from tests.preprocessing.reading.samples import (
    ENVELOPE,
    Heard,
    mbox,
    message,
    rows_of,
    written,
    zipped,
)

TEXTS = ["The café is shut.\nFrom now on we meet outside.", "Leeks need rain.", "Привет, мир"]
MAILS = [
    message(TEXTS[0], cte="quoted-printable", charset="iso-8859-1"),
    message(f"{TEXTS[1]}\n\nOn 12 Jan 2024, Bob wrote:\n> Wolves?\n\n-- \nAnn\n", day=14),
    message(TEXTS[2], "Иван <ivan@example.org>", 15, cte="base64", charset="koi8-r"),
]


@pytest.mark.parametrize("kind", [mailbox.mbox, mailbox.Maildir, mailbox.MH])
def test_a_mailbox_gives_its_messages_with_their_columns(tmp_path, kind):
    box = kind(tmp_path / "Inbox")
    for each in MAILS:
        box.add(each)
    box.close()
    rows = rows_of(tmp_path / "Inbox", "date", "Sender", "name", "subject", "to")
    assert sorted(rows, key=lambda row: row[1]) == [
        (text, f"2024-01-{day} 09:00:00+01:00", sender, name, "Café news", "list@example.org")
        for text, day, sender, name in zip(
            TEXTS,
            (13, 14, 15),
            ("ann@example.org", "ann@example.org", "ivan@example.org"),
            ("Ann Lee", "Ann Lee", "Иван"),
            strict=True,
        )
    ]


LIST, ANN = "garden@example.org", ("ann@example.org", "Ann Lee")
VIA, POST = f"From: Ann Lee via Garden <{LIST}>\n", f"List-Post: <mailto:{LIST}>\n"


def columns_of(tmp_path, headers, *names):
    (row,) = rows_of(written(tmp_path, {"a.eml": f"{headers}\nTo: {LIST}\n\nLeeks.\n"}), *names)
    return row[1:]


@pytest.mark.parametrize(
    ("headers", "writer"),
    [
        (f"{VIA}Reply-To: Ann@example.org\nX-MailFrom: prvs=1=ann@example.org", ANN),
        (f"{VIA}Reply-To: {LIST}\nCc: Bob <bob@example.org>, Ann Lee <ann@example.org>", ANN),
        (f"{VIA}Cc: bob@example.org\nX-MailFrom: ann@example.org", ANN),
        (f"From: \"'Ann Lee' via Garden\" <{LIST}>\nX-Original-From: ann@example.org", ANN),
        (f"From: Ann Lee <{LIST}>\n{POST}Reply-To: ann@example.org", ANN),
        (f"{VIA}Cc: bob@example.org", ("Ann Lee", "Ann Lee")),
        (f"From: Ann Lee <ann@example.org>\n{POST}Reply-To: bob@example.org", ANN),
        ("From: Bar di via Roma <bar@example.org>", ("bar@example.org", "Bar di via Roma")),
        (f"From: Garden <{LIST}>\n{POST}Reply-To: {LIST}", (LIST, "Garden")),
    ],
)
def test_the_sender_is_the_writer_and_not_the_list(tmp_path, headers, writer):
    assert columns_of(tmp_path, headers, "sender", "name") == writer


@pytest.mark.parametrize(
    ("headers", "thread"),
    [
        ("Subject: [Garden] RE: [EXTERNAL]AW:  Leeks: when?", "Leeks: when?"),
        (f"{POST}Subject: [Garden] Leeks: when?", "Leeks: when?"),
        ("In-Reply-To: <1@example.org>\nSubject: Rain", "Rain"),
        ("Subject: Re: [Garden]", ""),
        ("Subject: A message from the website", ""),
    ],
)
def test_a_thread_is_the_subject_of_replies_and_posts(tmp_path, headers, thread):
    assert columns_of(tmp_path, f"From: ann@example.org\n{headers}", "thread") == (thread,)


def apple(mail):
    return b"%d   \n%s<?xml version='1.0'?>\n<plist/>\n" % (len(bytes(mail)), bytes(mail))


EMLS = {f"{n}.eml": bytes(each) for n, each in enumerate(MAILS)}
FOLDERS = {
    "eml": EMLS,
    "Windows": {"a.mbox": mbox(MAILS).replace(b"\n", b"\r\n")},
    "old Macs": {"a.mbox": mbox(MAILS).replace(b"\n", b"\r")},
    "saved as UTF-16": {"a.mbox": mbox(MAILS).decode().encode("utf-16")},
    "Mailman": {"2024-January.txt.gz": gzip.compress(mbox(MAILS))},
    "Thunderbird": {"Inbox": mbox(MAILS), "Inbox.msf": "// <mdb:mork:z>"},
    "Apple's export": {"In.mbox/mbox": mbox(MAILS), "In.mbox/table_of_contents": bytes(99)},
    "Apple's store": {f"{n}.emlx": apple(each) for n, each in enumerate(MAILS)},
    "Maildir's folders": {f".Sent/cur/{n}:2,S": bytes(each) for n, each in enumerate(MAILS)},
    "both kinds": {"a.mbox": mbox(MAILS[:2]), "b.eml": bytes(MAILS[2])},
    "a zip": {"mail.zip": zipped(EMLS | {"__MACOSX/._0.eml": bytes(9)})},
}


@pytest.mark.parametrize("case", FOLDERS)
def test_a_folder_as_each_program_leaves_it(tmp_path, case):
    written(tmp_path, FOLDERS[case])
    assert rows_of(tmp_path) == TEXTS


def test_strays_among_mail_are_named(tmp_path):
    written(tmp_path, EMLS | {"README.txt": "About this folder", "logo.png": bytes(9)})
    heard = Heard()
    assert rows_of(tmp_path, heard=heard) == TEXTS
    assert [name in " ".join(heard.warnings) for name in ("README.txt", "logo.png")] == [True] * 2


def test_the_subject_may_join_the_text(tmp_path):
    path = written(tmp_path, {"a.mbox": mbox(MAILS[1:2])})
    assert rows_of(path, text_column="subject,text") == [f"Café news\n{TEXTS[1]}"]


def test_of_a_messages_parts_only_what_is_shown_is_read(tmp_path):
    both = message("Plain words.")
    both.add_alternative("<p>Styled words.</p>", subtype="html")
    both.add_attachment(bytes(range(256)) * 99, "image", "png")
    both.add_attachment("An attached note.", filename="note.txt")
    styled = message(
        "<html><head><style>p {color: red}</style></head><p>Fish &amp; <b>ch</b>ips<br>today</p>"
        "<blockquote>Indented.</blockquote><div class='gmail_signature'>Ann, Director</div>"
        "<div>On 12 Jan 2024, Bob wrote:</div><blockquote type='cite'><p>Wolves?</p></blockquote>",
        subtype="html",
    )
    sealed = message(b"secret", maintype="application", subtype="pkcs7-mime")
    heard = Heard()
    rows = rows_of(written(tmp_path, {"a.mbox": mbox([both, styled, sealed])}), heard=heard)
    assert rows == ["Plain words.", "Fish & chips\ntoday\n\nIndented.", ""]
    assert ["encrypted" in warning and "(1)" in warning for warning in heard.warnings] == [True]


def test_a_message_that_states_no_encoding_takes_the_given_one(tmp_path):
    headers = b"From: ann at example.org (Ann)\nSubject: caf\xe9\nDate: soon\n\n"
    path, heard = written(tmp_path, {"a.txt": ENVELOPE + headers + b"Un caf\xe9"}), Heard()
    assert rows_of(path, "subject", "sender", "date", encoding="cp1252") == [
        ("Un café", "café", "ann@example.org", "2024-01-13 09:00:00")
    ]
    rows_of(path, heard=heard)
    assert "--encoding" in heard.warnings[0]


def test_a_large_mbox_is_cut_between_its_messages(tmp_path):
    texts = [f"Note {n}.\nFrom here on\nTo: the end" for n in range(50)]
    path = written(tmp_path, {"a.mbox": mbox(map(message, texts))})
    pieces = plan_pieces(str(path), DataSettings(), 1000)
    assert len(pieces) > 9
    assert [
        t for piece in pieces for batch in read_piece(piece) for t in batch.to_pylist()
    ] == texts


OUTLOOK = "From: Bob <bob@example.org>\nSent: 12 January 2024 10:00\nTo: Ann\nSubject: Elk\n\nElk?"


@pytest.mark.parametrize(
    "text",
    [
        "On Fri, 12 Jan 2024 at 10:00, Bob <\nbob@example.org> wrote:\n\n> Elk?\n\nLeeks grow.",
        "Leeks grow.\n\nAm 12.01.2024 um 10:00 schrieb Bob:\n> Elk?\n>> Why?",
        "Leeks grow.\n\nLe 12 janv. 2024, Bob a écrit :\n\nElk?",
        "On 12 Jan 2024, Bob wrote:\n\nLeeks grow.",
        "    Bob> Elk?\n\nLeeks grow.",
        f"Leeks grow.\n\n-----Original Message-----\n{OUTLOOK}",
        f"Leeks grow.\n\n________________________________\n{OUTLOOK}",
        f"Leeks grow.\n\n{OUTLOOK.replace('From', 'Von').replace('Sent', 'Gesendet')}",
        f"---------- Forwarded message ---------\n{OUTLOOK.replace('Elk?', 'Leeks grow.')}",
        "Leeks grow.\n\nKind regards,\nA. Lee\nHead of Sales\n+44 20 0000 0000",
        "Leeks grow.\n\n- Ann",
        "Leeks grow.\ndata:image/png;base64,iVBORw0KGgo+AAAA/NSU==",
        "Leeks grow. -- Ann B. Lee\nUniversity of Example",
        "Leeks grow.\n12.01.2024 10:00 Bob <\nbob@example.org> написал:\n\n> Elk?",
        "Leeks grow.\n\nAnn Lee\nExample Ltd",
        "Leeks grow.\n\nSent from my iPhone",
        "Leeks grow.\n\n    On Friday, 12 January 2024, 10:00, Bob wrote:\n\n Elk?",
        '?On 1/12/24, 10:00 AM, "Garden\nfor Bob" <bob at\nexample.org> wrote:\n>Elk?\nLeeks grow.',
        f"Leeks grow.\n\n{OUTLOOK.replace('From', 'De ').replace('Sent', 'Envoy? ')}",
        f"> {'Elk and kale, ' * 5}and\nthe wolves\n> too?\n\nLeeks grow.",
        "Dear list,\n\nLeeks grow.\n\nCheers, Annie.\n\n[[alternative HTML version deleted]]",
        "Bob,\nLeeks grow.[cid:image001.png]\n\nHope this clarifies,\nAnn",
        "Hi, Bob\nLeeks grow.\\\n\\\nRegards,\\\nAnn",
        "Leeks grow.\n\n______________________\nProf. Ann B. Lee PhD\n\nUniversity of Example",
        "Leeks grow.\n\nFor you only. If you have received\nthis e-mail in error, say so.",
        "Leeks grow.\n\nThis e-mail and any attachments are confidential, and for you alone.",
        "Leeks grow.\n____________________\nGarden mailing list\ngarden@example.org",
        "Leeks grow.\n-------------- next part --------------\nAn HTML attachment was scrubbed",
    ],
)
def test_quotations_and_signatures_go(text):
    assert own_words(text, "Ann Lee") == "Leeks grow."


@pytest.mark.parametrize(
    "text",
    [
        "Thanks!",
        "It works.\nThanks!\nBut the second pump still leaks at night.",
        "Hi my pump leaks\nat night.",
        "Hello, does it leak?\nMine does.",
        "Two things.\nThanks, Bob.\nPumps\nleak.",
        "My notes.\n\nBest Practices\n\nWater daily.",
        "Try this.\nprune --ann",
        "My plan.\n\nAnn will bring the seeds.",
        "The manual said:\n\nWater them daily.",
        "Our trip.\nFrom: Leeds\nTo: York\nCost: ten pounds\nWho is coming?",
        "Prices\n--------------------\n| leek | 2 |\n| kale | 3 |",
    ],
)
def test_what_only_looks_like_them_stays(text):
    assert own_words(text, "Ann Lee") == text


def test_answers_between_the_quoted_lines_stay_and_so_does_a_postscript():
    text = "Bob writes:\n> Elk?\nNo.\n> Leeks?\nYes.\n\nCheers,\nAnn\n\nPS: bring kale"
    assert own_words(text) == "No.\n\nYes.\n\nPS: bring kale"


def test_what_is_added_below_a_signature_stays():
    added = "the log says that the second pump stopped twice in the night"
    text = f"It leaks.\n\nBest,\nAnn\n\nHead of Sales\nwww.example.org/a/b/c/d/e/f/g\n\n{added}"
    assert own_words(text, "Ann Lee") == f"It leaks.\n\n{added}"


def test_an_answer_just_below_a_long_quoted_line_stays():
    text = f"> {'Elk and kale, ' * 5}and\nNo, only the leeks.\n> Why?"
    assert own_words(text) == "No, only the leeks."
