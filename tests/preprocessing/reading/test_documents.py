"""Word files and PDFs, and text files that do not hold a document on each line."""

import io
import json
import tarfile
import textwrap
import zipfile

import docx as python_docx
import pytest
from matplotlib.figure import Figure

from noisyor import InputError
from noisyor.preprocessing.reading.documents import _is_garbled
from tests.preprocessing.reading.samples import (
    Heard,
    docx,
    pdf,
    rows_of,
    word_xml,
    written,
    zipped,
)


def test_a_folder_may_hold_word_files_pdfs_and_text(tmp_path):
    document = python_docx.Document()
    document.add_heading("Leeks")
    paragraph = document.add_paragraph("They gr")
    paragraph.add_run("ow\tslowly.").bold = True
    document.add_table(1, 2).cell(0, 1).text = "Café"
    document.sections[0].footer.paragraphs[0].text = "Page 1"
    document.save(tmp_path / "a.docx")
    figure = Figure()
    figure.text(0.1, 0.5, "Wolves hunt elk")
    figure.savefig(tmp_path / "b.PDF", format="pdf")
    written(tmp_path, {"c.txt": "Kale", "~$a.docx": "Word's lock"})
    texts = ["Leeks\n\nThey grow\tslowly.\n\nCafé", "Wolves hunt elk", "Kale"]
    paths = [str(tmp_path / name) for name in ("a.docx", "b.PDF", "c.txt")]
    assert rows_of(tmp_path, "file") == list(zip(texts, paths, strict=True))
    assert rows_of(tmp_path, format="documents") == texts


def test_a_word_file_is_read_with_its_changes_accepted(tmp_path):
    run = "<w:r><w:t>{}</w:t></w:r>".format
    box = f"<w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent>"
    body = (
        f"<w:p>{run('Leeks ')}<w:del><w:r><w:delText>rot</w:delText></w:r></w:del>"
        f"<w:ins>{run('grow')}</w:ins><w:r><w:instrText>PAGE</w:instrText></w:r></w:p>"
        f"<w:p><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></w:p>"
    )
    parts = {"word/footnotes.xml": f"<w:p>{run('A note')}</w:p>", "word/document.xml": body}
    content = zipped({name: word_xml(xml) for name, xml in parts.items()})
    assert rows_of(written(tmp_path, {"a.docx": content})) == ["Leeks grow\n\nBoxed\n\nA note"]


def test_a_pdf_has_paragraphs_and_whole_words(tmp_path):
    full = "The leeks grow in rows beside the wall of the old"
    pages = [f"{full} green-", "house.", full, "shed."], ["Elk."]
    assert rows_of(written(tmp_path, {"a.pdf": pdf(*pages)}), split="paragraphs") == [
        f"{full} greenhouse.",
        f"{full}\nshed.",
        "Elk.",
    ]


def test_a_pdf_with_no_text_or_with_a_password_is_named(tmp_path):
    key = b"<%s>" % (b"00" * 32)
    lock = b"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O %s/U %s>>" % (key, key)
    files = {"a.pdf": pdf(["Elk"]), "locked.pdf": pdf(["Elk"], trailer=lock), "scan.pdf": pdf([])}
    written(tmp_path, files)
    heard = Heard()
    assert rows_of(tmp_path, heard=heard) == ["Elk", "", ""]
    locked, scan = heard.warnings
    assert ("password" in locked, "locked.pdf" in locked, "scan.pdf" in scan) == (True,) * 3


def test_a_pdf_whose_words_are_in_pieces_is_named(tmp_path):
    written(tmp_path, {"a.pdf": pdf(["Elk and kale"] * 12), "b.pdf": pdf(["Le", "ek"] * 6)})
    rows_of(tmp_path, heard=(heard := Heard()))
    (warning,) = heard.warnings
    assert ("in pieces" in warning, "a.pdf" in warning, "b.pdf" in warning) == (True, False, True)


@pytest.mark.parametrize("text", ["ذهب الولد إلى المدرسة", "שלום עולם"])
def test_words_that_are_backwards_are_told_from_words_that_are_not(text):
    assert (_is_garbled(text), _is_garbled(text[::-1])) == (False, True)


def tar():
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    return content.getvalue()


SENTENCES = [f"The leeks of bed {n} were lifted after the first hard frost." for n in range(40)]
BOOK = "\n\n".join(textwrap.fill(" ".join(SENTENCES[n : n + 5]), 72) for n in range(0, 40, 5))
ENTITIES = '<!DOCTYPE a [<!ENTITY b "elk">]>' + word_xml("<w:p><w:t>&b;</w:t></w:p>")
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 123456\n"
REFUSED = {
    **dict.fromkeys(["lfs.arrow", "lfs.csv", "lfs.txt"], (POINTER, "git lfs pull")),
    "ragged.txt": (
        "".join(f"Id: {n}\nShop: a\nNote {n}: b\nText: Elk\n\n" for n in range(9)),
        "a list of records",
    ),
    "words.arrow": ("vegetables grow", "cannot be read as Arrow"),
    "cut.docx": (docx(["Elk"])[:-30], "cannot be read as docx"),
    "sheet.docx": (zipped({"xl/workbook.xml": ""}), "no Word file"),
    "torn.docx": (zipped({"word/document.xml": word_xml("<w:p>")}), "is damaged"),
    "entities.docx": (zipped({"word/document.xml": ENTITIES}), "declares entities"),
    "cut.pdf": (pdf(["Elk"])[:60], "cannot be read as a PDF"),
    "old.doc": (b"\xd0\xcf\x11\xe0" + bytes(9), r"save it as \.docx"),
    "cut.zip": (zipped({"a.txt": "Elk"})[:-9], "cannot be unpacked"),
    "bzip2.zip": (zipped({"a.txt": "Elk"}, zipfile.ZIP_BZIP2), "unpack it first"),
    "a.tar.gz": (tar(), "tar archive; unpack it"),
    "book.txt": (BOOK, "running text.*--split paragraphs"),
    "page.html": ("<!DOCTYPE html>\n<html>\n<p>Elk</p>", "a web page"),
    "posts.xml": ("<posts>\n  <row text='Elk'/>\n</posts>", "XML"),
    "list.txt": (json.dumps([{"text": each} for each in SENTENCES], indent=1), "JSON"),
    "days.ics": ("BEGIN:VCALENDAR\r\nVERSION:2.0\r\n", "a calendar"),
    "paper.tex": ("% A draft\n\\documentclass{article}\n", "LaTeX"),
    "foods.txt": ("".join(f"id: 1\nscore: 5\ntext: {each}\n\n" for each in SENTENCES), "records"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_is_refused_by_what_it_is(tmp_path, name):
    content, message = REFUSED[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        rows_of(written(tmp_path, {name: content}))


def test_wrapped_text_is_read_in_either_way_that_its_refusal_names(tmp_path):
    path = written(tmp_path, {"book.txt": BOOK})
    assert rows_of(path, split="paragraphs") == BOOK.split("\n\n")
    assert rows_of(path, format="lines") == BOOK.split("\n")


@pytest.mark.parametrize(
    "lines",
    [
        SENTENCES,
        [each.lower()[:50] for each in SENTENCES],
        [f"{each} {each}"[:80] for each in SENTENCES],
        [f"<p>{each}</p>" for each in SENTENCES],
        [f"From: {each}" for each in SENTENCES],
    ],
    ids=["sentences", "lower case", "cut short", "markup", "a label"],
)
def test_lines_that_are_documents_are_read_without_a_word(tmp_path, lines):
    assert rows_of(written(tmp_path, {"a.txt": "\n".join(lines)})) == lines


def test_a_table_in_a_text_file_is_read_by_its_header_or_warned_of(tmp_path):
    rows, heard = "".join(f"ham\t{each}\n" for each in SENTENCES), Heard()
    assert rows_of(written(tmp_path, {"a.txt": f"label\ttext\n{rows}"})) == SENTENCES
    rows_of(written(tmp_path, {"b.txt": rows}), heard=heard)
    assert "--text-column" in heard.warnings[0]
    assert rows_of(tmp_path / "b.txt", text_column="2") == SENTENCES


def test_texts_between_blank_lines_bring_advice_that_works(tmp_path):
    texts, heard = [f"A title\n{each}" for each in SENTENCES], Heard()
    path = written(tmp_path, {"a.txt": "\n\n".join(texts)})
    rows_of(path, heard=heard)
    assert heard.warnings[0].endswith("data.format=documents --split paragraphs.")
    assert rows_of(path, format="documents", split="paragraphs") == texts


def test_a_zip_of_one_file_is_that_file(tmp_path):
    assert rows_of(written(tmp_path, {"a.zip": zipped({"a.txt": "Elk\nKale"})})) == ["Elk", "Kale"]
    table = zipped({"data/a.csv": "id,text\n1,Elk\n"})
    assert rows_of(written(tmp_path, {"b.zip": table}), "id") == [("Elk", "1")]
