import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from segmill.errors import InputError


@pytest.fixture
def workbook(tmp_path):
    def save(file="book.xlsx", **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / file)
        return file

    return save


def test_the_first_sheet_is_read_unless_table_names_another(workbook, opened, select):
    file = workbook("book.csv", Orders=[["id", "x"], [1, 2]], People=[["id", "y"], ["007", 3]])
    assert select(opened(path=file, id="id")) == [("1", 2)]
    assert select(opened(path=file, id="id", table="people")) == [("007", 3)]
    with pytest.raises(InputError, match='Did you mean "People"'):
        opened(path=file, table="Peeple")


def test_cells_keep_their_meaning_under_a_title_and_above_a_total(workbook, opened, select):
    sheet = [
        [],
        [None, "Sales"],
        [None, "id", "day", "amount"],
        [None, 17850, date(2026, 1, 2), 1.234],
        [None, "ann", datetime(2026, 1, 3, 4, 5), "12"],
        [None, "Total", None, 13.234],
    ]
    rows = opened(path=workbook(Sheet=sheet), id="id", time="day", amount="amount", decimal=",")
    assert select(rows) == [
        ("17850", datetime(2026, 1, 2), 1.234),
        ("ann", datetime(2026, 1, 3, 4, 5), 12),
    ]


def test_remarks_beside_the_table_do_not_hide_its_header(workbook, opened, select):
    sheet = [["id", "x"], *([f"c{i}", i, *["call back", "urgent"] * (i > 3)] for i in range(6))]
    assert select(opened(path=workbook(Sheet=sheet), id="id"), "count(*), sum(x)") == [(6, 15)]


def test_an_error_cell_is_refused_with_its_row(workbook, opened):
    with pytest.raises(InputError, match='row 5: the value in "x"'):
        opened(path=workbook(Sheet=[[], ["x"], [1], [2], ["#DIV/0!"]]))


def test_dates_that_a_spreadsheet_converted_by_half_are_refused(workbook, opened):
    sheet = [["joined", "x"], [date(2016, 8, 11), 1], ["25/11/2016", 2], ["26/11/2016", 3]]
    with pytest.raises(InputError, match=r"row 2.*another order"):
        opened(path=workbook(Sheet=sheet))


def test_an_empty_or_cut_off_workbook_is_refused(workbook, opened, tmp_path):
    with pytest.raises(InputError, match="no rows"):
        opened(path=workbook(Sheet=[]))
    with pytest.raises(InputError, match="cut off"):
        opened((tmp_path / "book.xlsx").read_bytes()[:-200], path="cut.xlsx")


def test_a_far_cell_is_refused_before_the_sheet_is_held_in_memory(opened, tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ1000000"] = "x", 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="stray cell"):
        opened(path="far.xlsx")


def test_a_workbook_that_unpacks_past_the_limit_is_refused(workbook, opened, tmp_path, monkeypatch):
    monkeypatch.setattr("segmill.sources.readers.workbook.MAX_WORKBOOK_BYTES", 10**6)
    file = workbook(Sheet=[["x"], [1]])
    with zipfile.ZipFile(tmp_path / file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 10**6)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        opened(path=file)
