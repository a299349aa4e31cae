"""Turns a spreadsheet on standard input into a line of JSON for each row.

calamine holds a whole sheet, with every empty cell before the last, and aborts if it cannot. So it
runs in a process of its own, with bounded memory. The first line lists the sheets to choose from.
A cell that shows an error is null.
"""

import datetime
import io
import json
import re
import resource
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

_SIGNS_OF_ERRORS = re.compile(rb"""(?: t|value-type)=["']e(?:rror)?["']""")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def _error_cells(content: IO[bytes], sheet: str) -> dict[int, list[int]]:
    """Their columns in each row, from 0. calamine gives them as empty, so the XML is searched."""
    found = defaultdict[int, list[int]](list)
    if not zipfile.is_zipfile(content):
        return found
    with zipfile.ZipFile(content) as package:
        is_open_document = "content.xml" in package.namelist()
        part = "content.xml" if is_open_document else _part_of(package, sheet)
        if part in package.namelist() and _may_have_errors(package, part):
            with package.open(part) as xml:
                for row, column in _in_a_table(xml, sheet) if is_open_document else _in_a_part(xml):
                    found[row].append(column)
    return found


def _part_of(package: zipfile.ZipFile, sheet: str) -> str:
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(package.namelist()):
        return ""
    sheets = ElementTree.fromstring(package.read("xl/workbook.xml")).findall(".//{*}sheet")
    ids = [v for s in sheets if s.get("name") == sheet for k, v in s.items() if k.endswith("}id")]
    links = ElementTree.fromstring(package.read("xl/_rels/workbook.xml.rels"))
    target = next((link.get("Target", "") for link in links if link.get("Id") in ids), "")
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _may_have_errors(package: zipfile.ZipFile, part: str) -> bool:
    """Most sheets have none, and to parse one again would take longer than all else."""
    with package.open(part) as xml:
        end = b""
        while block := xml.read(2**20):
            if _SIGNS_OF_ERRORS.search(end + block):
                return True
            end = block[-30:]
    return False


def _in_a_part(xml: IO[bytes]) -> Iterator[tuple[int, int]]:
    """Of Excel's. A row or a cell that does not state its place follows the last."""
    number = 0
    for _, row in ElementTree.iterparse(xml):
        if row.tag.endswith("}row"):
            number, column = int(row.get("r", number + 1)), 0
            for cell in row:
                letters = cell.get("r", "").rstrip("0123456789")[::-1]
                stated = sum((ord(letter) - 64) * 26**at for at, letter in enumerate(letters))
                column = stated or column + 1
                if cell.get("t") == "e":
                    yield number - 1, column - 1
            row.clear()


def _in_a_table(xml: IO[bytes], sheet: str) -> Iterator[tuple[int, int]]:
    """Of OpenDocument's, where a row or a cell may stand for several that are alike."""
    name, number = None, 0
    for event, element in ElementTree.iterparse(xml, ("start", "end")):
        if (event, element.tag) == ("start", f"{_TABLE}table"):
            name, number = element.get(f"{_TABLE}name"), 0
        elif (event, element.tag) == ("end", f"{_TABLE}table-row"):
            rows = range(number, number + int(element.get(f"{_TABLE}number-rows-repeated", 1)))
            number, first = rows.stop, 0
            for cell in element if name == sheet else ():
                stop = first + int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                if any(k.endswith("}value-type") and v == "error" for k, v in cell.items()):
                    yield from ((row, column) for row in rows for column in range(first, stop))
                first = stop
            element.clear()


def _spelt(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ")
    return str(cell)


def main(most_bytes: int, wanted: str) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (most_bytes, resource.getrlimit(resource.RLIMIT_AS)[1]))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    content = io.BytesIO(sys.stdin.buffer.read(int.from_bytes(sys.stdin.buffer.read(8))))
    book = CalamineWorkbook.from_filelike(content)
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    if wanted:
        chosen = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        chosen = chosen or [name for at, name in enumerate(names, 1) if str(at) == wanted]
    else:
        chosen = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
        if len(chosen) > 1:
            chosen = [name for name in chosen if book.get_sheet_by_name(name).height] or chosen[:1]
    print(json.dumps(None if len(chosen) == 1 else chosen or names))
    if len(chosen) == 1 and (sheet := book.get_sheet_by_name(chosen[0])).height:
        errors, left = _error_cells(content, chosen[0]), (sheet.start or (0, 0))[1]
        for number, row in enumerate(sheet.iter_rows()):
            cells: list[str | None] = list(map(_spelt, row))
            for column in errors.get(number, ()):
                if 0 <= column - left < len(cells):
                    cells[column - left] = None
            print(json.dumps(cells))


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]), sys.argv[2])
    except CalamineError as error:
        sys.exit(str(error))
