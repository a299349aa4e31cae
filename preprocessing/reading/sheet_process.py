"""A script that turns a spreadsheet on standard input into a line of JSON for each row.

calamine holds a whole sheet, with every empty cell before the last, and aborts if it cannot. So it
runs in a process of its own, with bounded memory. The first line lists the sheets to choose from.
"""

import datetime
import io
import json
import resource
import sys

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum


def _spelt(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ")
    return str(cell)


def main(most_bytes: int, wanted: str) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (most_bytes, resource.getrlimit(resource.RLIMIT_AS)[1]))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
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
        for row in sheet.iter_rows():
            print(json.dumps(list(map(_spelt, row))))


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]), sys.argv[2])
    except CalamineError as error:
        sys.exit(f"damaged: {error}")
