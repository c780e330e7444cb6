import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.samples import rows
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.reading.tables import has_columns, read_table, write_table


def read(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "t.csv", ("id", "x"))
    return [row["id"] for row in table.rows], table.numbers("x").tolist()


@pytest.mark.parametrize(
    "text",
    [
        "id,x\n007,1.5\nb,-2",
        "\ufeff#ID;X:\r\n007;1,5\r\n;\r\n\r\nb;-2\r\n",
        "Lesions, March\n\nId\t x \tnote\n007\t1.5\tround\nb\t−2\n",
        "id,x\r007,1.5\rb,-2\rTotal,-0.5",
        "```csv\nid,x\n007,１.５\nb,–2\n```",
        'sep=,\n,x,id,\n,"1,5",007,\n,-2E0, "b",\n',
    ],
)
def test_spreadsheet_forms_give_the_clean_result(text, tmp_path):
    assert read(tmp_path, text) == (["007", "b"], [1.5, -2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,x\na,1,5", "row 2 has more cells"),
        ("id;x\na;1.5\n\nb;1,234", "row 4: x mixes commas and points"),
        ('id,x\na,"1,234"', "row 2: x is '1,234'; write 1234 if"),
        ("id;x;y\na;1.500;2,5", "row 2: x is '1.500'; write 1500 if"),
        ("id,x\na,nan", "row 2: x is 'nan'"),
        ("id,x\na,", "row 2: x is ''"),
        ("id,x,X\na,1,2", "appears twice"),
        ("name,x\na,1", "no header row"),
    ],
)
def test_doubtful_tables_name_the_cause(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@given(st.text("'=+-@a1,;\"é", min_size=1, max_size=5))
def test_text_is_no_formula_and_reads_back(tmp_path, name):
    write_table(tmp_path / "t.csv", ("id", "x"), [{"id": name, "x": -1.5}])
    assert rows(tmp_path / "t.csv")[0]["id"][0] not in "=+-@" and rows(tmp_path / "t.csv")[0]["x"] == "-1.5"
    assert read_table(tmp_path / "t.csv", ("id", "x")).rows[0]["id"] == name


@given(st.text('id,x;\n\r"1.\0', max_size=30))
def test_any_text_is_a_table_or_one_line(tmp_path, text):
    try:
        ids, values = read(tmp_path, "id,x\n" + text)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert len(ids) == len(values)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('id,x\na,"1,234.5"', 1234.5),
        ("id;x\na;1.234,5", 1234.5),
        ("id;x\na;1\u202f234,5", 1234.5),
        ("id;x\na;1'234.5", 1234.5),
        ("id,x\na,1.234", 1.234),
        ("id;x\na;1,234", 1.234),
        ("id;x;y\na;1.234;0.5", 1.234),
    ],
)
def test_thousands_are_told_from_decimals(text, value, tmp_path):
    assert read(tmp_path, text)[1] == [value]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(("cp1252", name) for name in ("Rücken", "épaule", "nævus – 2", "lesión", "à", "Größe 3 µm", "braço")),
        ("utf-16", "Rücken"),
        ("utf-16-le", "Rücken"),
        ("cp932", "背中のほくろ"),
        ("gbk", "背部的痣"),
    ],
)
def test_excels_encodings(encoding, name, tmp_path):
    (tmp_path / "t.csv").write_bytes(f"id\tx\r\n{name}\t1\r\n".encode(encoding))
    assert read_table(tmp_path / "t.csv", ("id", "x")).rows == [{"id": name, "x": "1"}]


def test_accents_are_composed(tmp_path):
    assert read(tmp_path, "id,x\ne\u0301,1")[0] == ["é"]


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("March")
    for row in (["Lesions"], [], ["ID", "X", "Diameter (mm)"], [7, 1.234, "n/a"], ["b", -2, 4]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", ("id", "x"))
    assert [row["id"] for row in table.rows] == ["007", "b"]
    assert table.lines == [4, 5]
    assert table.numbers("x").tolist() == [1.234, -2]
    np.testing.assert_array_equal(table.numbers("diameter_mm", optional=True), [np.nan, 4])
    assert not has_columns(tmp_path / "t.xlsx", ["filename"])

    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="both hold such a table"):
        read_table(tmp_path / "t.xlsx", ("id", "x"))


def test_workbooks_that_cannot_be_read_say_why(tmp_path):
    (tmp_path / "t.xls").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(100))
    with pytest.raises(InputError, match=r"save it as \.xlsx"):
        read_table(tmp_path / "t.xls", ("id",))
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/workbook.xml", bytes(65 << 20))
    with pytest.raises(InputError, match="over the limit"):
        read_table(tmp_path / "t.xlsx", ("id",))
