"""Arrow's files, partitions, lists of tokens, and a sheet's errors."""

import gzip
import json

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from odf import opendocument, table, text

from noisyor import InputError
from noisyor.preprocessing.tokenizers import joined_tokens
from tests.preprocessing.reading.samples import Heard, arrow, rows_of, written
from tests.preprocessing.reading.test_reading import as_parquet

TEXTS = [f"the leeks of bed {n} grow" for n in range(2500)]
TABLE = pa.table({"label": [n % 2 for n in range(2500)], "body": TEXTS})
ROWS = [(each, n % 2) for n, each in enumerate(TEXTS)]


def test_arrow_as_hugging_face_polars_and_feather_save_it(tmp_path):
    saved = {
        "train/data-00000-of-00002.arrow": arrow(TABLE[:9]),
        "train/data-00001-of-00002.arrow": arrow(TABLE[9:]),
        "train/cache-0f3a.arrow": arrow(TABLE[:1]),
        **dict.fromkeys(["dataset_dict.json", "train/state.json", "train/dataset_info.json"], "{}"),
    }
    written(tmp_path / "saved", saved)
    pl.from_arrow(TABLE).write_ipc(tmp_path / "views.ipc", compression="zstd")
    coded = TABLE.set_column(1, "body", TABLE["body"].dictionary_encode())
    written(tmp_path, {"a.feather.gz": gzip.compress(arrow(coded, pa.ipc.new_file, "lz4"))})
    for name in ("saved", "views.ipc", "a.feather.gz"):
        assert rows_of(tmp_path / name, "label") == ROWS


def test_an_arrow_file_that_is_cut_short_is_refused(tmp_path):
    content = arrow(pa.Table.from_batches(TABLE.to_batches(1000)))
    with pytest.raises(InputError, match="cannot be read as Arrow"):
        rows_of(written(tmp_path, {"a.arrow": content[:-500]}))


@pytest.mark.parametrize("kind", ["parquet", "csv", "feather"])
def test_partitions_are_columns(tmp_path, kind):
    parts = TABLE[:3].append_column("year", [[2020, 2021, None]])
    parts = parts.append_column("shop", [["a/b c"] * 3])
    ds.write_dataset(
        parts, tmp_path, format=kind, partitioning=["year", "shop"], partitioning_flavor="hive"
    )
    rows = rows_of(tmp_path, "Year", "label", "shop")
    assert [(each, year or None, int(label), shop) for each, year, label, shop in rows] == [
        (TEXTS[n], year, n % 2, "a/b c") for n, year in enumerate(["2020", "2021", None])
    ]
    with pytest.raises(InputError, match=r"no column 'month'.*'year', 'shop'"):
        rows_of(tmp_path, "month")


def test_a_files_own_column_goes_before_its_folders(tmp_path):
    written(tmp_path, {"label=9/a.parquet": as_parquet(label=[1], text=TEXTS[:1])})
    assert rows_of(tmp_path, "label") == [(TEXTS[0], 1)]


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.jsonl"])
def test_lists_are_tokens_unless_they_are_sentences(tmp_path, name):
    lists = [["New York", "leeks", "C++"], None, [], ["elk", "kale", "fish"], TEXTS[:2]]
    columns = {"kind": ["news"] * 5, "tokens": lists}
    contents = {
        "a.parquet": as_parquet(**columns),
        "a.arrow": arrow(pa.table(columns)),
        "a.jsonl": "\n".join(map(json.dumps, pa.table(columns).to_pylist())),
    }
    expected = [joined_tokens(lists[0]), "", "", joined_tokens(lists[3]), "\n".join(TEXTS[:2])]
    assert rows_of(written(tmp_path, {name: contents[name]})) == expected


def test_a_line_may_be_a_bare_list_and_tags_are_not_the_text(tmp_path):
    path = written(tmp_path, {"a.jsonl": '["elk", "kale"]\n["fish"]\n'})
    assert rows_of(path) == [joined_tokens(["elk", "kale"]), joined_tokens(["fish"])]
    tagged = as_parquet(tags=[["a", "b", "c"]] * 20, said=TEXTS[:20])
    assert rows_of(written(tmp_path, {"a.parquet": tagged})) == TEXTS[:20]


def test_error_cells_are_counted_in_the_columns_that_are_read(tmp_path):
    cells = [["id", "text"], ["#REF!", TEXTS[0]], ["2", "#NAME?"], ["3", "#N/A"], ["4", TEXTS[1]]]
    book = openpyxl.Workbook()
    for number, row in enumerate(cells, 3):
        for column, cell in enumerate(row, 2):
            book.active.cell(number, column, cell)
    book.save(tmp_path / "a.xlsx")
    sheet, calc = table.Table(name="One"), "urn:org:documentfoundation:names:experimental:calc"
    for row in cells:
        sheet.addElement(line := table.TableRow())
        for cell in row:
            line.addElement(element := table.TableCell(valuetype="string"))
            element.addElement(text.P(text=cell))
            if cell.startswith("#"):
                element.setAttribute("stringvalue", "")
                element.setAttrNS(calc, "value-type", "error")
    document = opendocument.OpenDocumentSpreadsheet()
    document.spreadsheet.addElement(sheet)
    document.save(tmp_path / "a.ods")
    for name in ("a.xlsx", "a.ods"):
        heard = Heard()
        assert rows_of(tmp_path / name, heard=heard) == [TEXTS[0], "", "", TEXTS[1]]
        assert rows_of(tmp_path / name, "id", heard=heard)[0] == (TEXTS[0], "")
        assert [warning.partition("blank ")[2][:3] for warning in heard.warnings] == ["(2)", "(3)"]
