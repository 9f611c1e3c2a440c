import gzip
import re

import pytest

from segmill.errors import InputError
from segmill.limits import MAX_COLUMNS, MAX_LINE_BYTES

CLEAN = "id,city,spend\n007,Köln,1.5\n7,Besançon,20\n12345678901234567890,Málaga,3\n"
MEANT = [("007", "Köln", 1.5), ("7", "Besançon", 20), ("12345678901234567890", "Málaga", 3)]
SAVED_AS = {
    "clean": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", " | "),
    "spaces": lambda text: text.replace(",", " "),
    "runs of spaces": lambda text: text.replace(",", "    "),
    "padded": lambda text: text.replace(",", " , "),
    "quoted": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 2),
    "no last line end": lambda text: text[:-1],
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n", 2) + ",,\n",
    "empty row inside": lambda text: text.replace("\n", "\n,,\n", 2),
    "row of dashes": lambda text: text.replace("\n", "\n--,----,-\n", 1),
    "trailing delimiter": lambda text: text.replace("\n", ",\n"),
    "title": lambda text: "Customers, 2026\n\n" + text,
    "padded title": lambda text: "Customers,,\nAs of:,2026-01-01,\n,,\n" + text,
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "total": lambda text: text + "Total,,24.5\n",
    "footnote": lambda text: text + "\nExported on 3 Feb 2026\n",
    "summary": lambda text: text + "\nSummary\nCustomers,3\nAverage,,8.2\nMax,1,20\n",
    "total on top": lambda text: text.replace("\n", "\nTotal,,24.5\n", 1),
    "title of two lines": lambda text: '"Customers\n2026"\r\n' + text.replace("\n", "\r\n"),
    "line of metadata": lambda text: "EXTF,700,21\n" + text,
    "table of sums": lambda text: text + "Customers,Spend\n3,24.5\n",
    "ids as formulas": lambda text: re.sub(r"\n(\d+)", r'\n="\1"', text),
    "backticks": lambda text: re.sub(r"(\n|,)(?=[\dKBM])", r"\1`", text),
    "header again": lambda text: text.replace("\n7,", "\n\ufeffid,city,spend\n7,"),
    "markdown": lambda text: f"```\n{text.replace(',', ' | ')}```\n".replace(
        "spend\n", "spend\n:-- | --- | --:\n"
    ),
    "tabs after cells": lambda text: text.replace("n,", "n\t,"),
    "ids from pandas": lambda text: text.replace("\n7,", "\n7.0,"),
    "other case": lambda text: text.replace("id,city,spend", " ID ,City,SPEND "),
    "cp1252": lambda text: text.encode("cp1252"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "utf-16 without bom": lambda text: text.encode("utf-16-le"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_saved_another_way_reads_as_the_clean_one(opened, select, monkeypatch, way, large):
    if large:
        monkeypatch.setattr("segmill.sources.readers.delimited._SMALL_FILE", 0)
    assert select(opened(SAVED_AS[way](CLEAN), id="id")) == MEANT


def test_what_was_skipped_or_guessed_is_noted(opened):
    notes = " ".join(opened(f"Customers\n{CLEAN}Total,,24.5\n".encode("cp1252"), id="id").notes)
    assert "cp1252" in notes
    assert "header is row 2" in notes
    assert "a row of totals" in notes


@pytest.mark.parametrize("last", ["bo,2,\n\nTotal,3,\n", 'bo,2,"ring\nat the back door"\n'])
def test_a_large_file_with_a_title_and_a_footer_needs_no_tidying(opened, select, monkeypatch, last):
    monkeypatch.delattr("segmill.sources.readers.grid._tidied")
    rows = opened("Sales\n\nid,spend,note\n" + "ann,1,\n" * 100_000 + last, id="id")
    assert select(rows, "count(*), sum(spend)") == [(100_001, 100_002)]


@pytest.mark.parametrize("lines", [5, 50_000])
def test_headings_and_subtotals_among_dates_are_skipped(opened, select, lines):
    month = "March 2026,,\n" + "2026-03-01,ann,1\n" * lines + f"March total,,{lines}\n"
    rows = opened("day,id,amount\n" + month * 2, id="id", time="day", amount="amount")
    assert select(rows, "sum(amount)") == [(2 * lines,)]


def test_a_last_customer_called_max_is_no_statistic(opened, select):
    assert select(opened("id,a,b\nAnn,1,2\nMax,3,4\n", id="id"), "id") == [("Ann",), ("Max",)]


def test_a_space_in_a_header_matches_an_underscore(opened):
    assert opened("Address Id,x\na,1\n", id="address_id").mapped == {"id": "Address Id"}


def test_exports_of_overlapping_periods_are_refused(opened, select, tmp_path):
    for name, days in ("a", range(1, 21)), ("b", range(9, 31)):
        lines = "".join(f"ann,2026-01-{day:02},1\n" for day in days)
        (tmp_path / f"{name}.csv").write_text(f"id,day,amount\n{lines}")
    source = {"path": "*.csv", "id": "id", "time": "day", "amount": "amount"}
    with pytest.raises(InputError, match=r"b\.csv begins with rows that are also in a\.csv"):
        opened(**source)
    assert select(opened(**source, query="select distinct * from source"), "count(*)") == [(30,)]


def test_an_accent_after_megabytes_of_ascii_is_read(opened, select):
    content = "id,spend\n" + "a-rather-long-id-for-a-customer,1\n" * 70_000 + "Zoë Müller,2\n"
    assert select(opened(content.encode("cp1252"), id="id"), "id", "where spend = 2") == [
        ("Zoë Müller",)
    ]


def test_encoding_and_delimiter_can_be_set(opened, select):
    rows = opened("id^spend\nЮля^1\n".encode("cp1251"), id="id", encoding="cp1251", delimiter="^")
    assert select(rows) == [("Юля", 1)]


def test_quoted_cells_keep_delimiters_quotes_and_line_breaks(opened, select):
    rows = opened('"a""b",order\n"x, ""y""\nz",1\n', id='a"b', path="it's [a] file.csv")
    assert select(rows) == [('x, "y"\nz', 1)]


def test_aligned_columns_may_hold_single_spaces(opened, select):
    rows = opened("full name   spend\nAnn Lee     1\nBo          22\n", id="full name")
    assert select(rows) == [("Ann Lee", 1), ("Bo", 22)]


def test_one_column_of_decimal_commas_is_not_two(opened, select):
    assert select(opened("spend\n1,5\n2,25\n3,5\n")) == [(1.5,), (2.25,), (3.5,)]


def test_words_for_no_customer_are_not_a_customer(opened, select):
    lines = "".join(f"{who},2026-01-01,1\n" for who in ["", " ", "NULL", "NA", "Guest", "ann"])
    rows = opened(f"id,day,amount\n{lines}", id="id", time="day", amount="amount")
    assert select(rows, "id") == [(None,)] * 5 + [("ann",)]


def test_codes_stay_text(opened, select):
    rows = opened("Zip,branch,spend\n51100,01,1\nWA1 1DP,12,2\n")
    assert select(rows) == [("51100", "01", 1), ("WA1 1DP", "12", 2)]


def test_a_row_without_an_id_keeps_its_place_though_its_features_are_empty(opened, select):
    rows = opened("note,spend\na,1\nb,\nc,3\n", features={"use": ["spend"], "describe": []})
    assert select(rows) == [(1,), (None,), (3,)]


def test_a_large_file_keeps_its_order_in_bounded_row_groups(opened, select):
    import pyarrow.parquet as pq

    rows = opened("x,y\n" + "".join(f"{i},1\n" for i in range(600_000)))
    assert pq.read_table(rows.files[0])["x"].to_pylist() == list(range(600_000))
    assert pq.ParquetFile(rows.files[0]).metadata.num_row_groups == 3


def test_several_files_are_one_table_whatever_their_layout(opened, select, tmp_path):
    (tmp_path / "a.csv").write_text("id,spend\n1,1.5\n")
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(b"SPEND;ID;age\n2;2;30\n"))
    assert select(opened(path=".", id="id")) == [("1", 1.5, None), ("2", 2, 30)]
    (tmp_path / "c.csv").write_text("id,spend\n\n3,much\n")
    with pytest.raises(InputError, match=r"c\.csv, row 3"):
        opened(path="*.csv*", id="id")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("id,spend\n", "no rows"),
        ("1,2.5\n2,3.5\n", "Add a header row"),
        ("idd,spend\n1,2\n", 'Did you mean "idd"'),
        ("id,a,b\n1,2,3\n2,2,50,3\n3,2,3\n", "row 3: the header has 3 cells and this row 4"),
        ("id,a,b\n1,2,3\n2,2,3\n3,2", "row 4: the header has 3 cells and this row 2"),
        ('id,a\n1,2\n2,"3\n4,5\n', "row 3: a quote"),
        ("id,a\n1.23457E+19,2\n", "rounded"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut off"),
        (bytes(range(256)) * 4, "not Parquet"),
        ('{"id": 1}', "JSON"),
        ('"id,a,b"\n"1,2,3"\n', "Text to Columns"),
        (",".join(f"c{i}" for i in range(MAX_COLUMNS + 1)), "limit is 2,000"),
        ("id,a\n1," + "x" * 2 * MAX_LINE_BYTES, "longer than the limit"),
    ],
    ids=lambda value: repr(value)[:25],
)
def test_a_bad_file_is_refused_with_its_cause(opened, content, message):
    with pytest.raises(InputError, match=message):
        opened(content, id="id")


def test_a_bad_row_deep_in_a_large_file_is_named(opened):
    with pytest.raises(InputError, match="row 100002: the header has 2 cells"):
        opened("id,spend\n" + "ann,1.5\n" * 100_000 + "bo,2,5\n" + "ann,1.5\n" * 10, id="id")


@pytest.mark.parametrize("ascii_rows", [0, 300_000])
def test_a_stray_byte_does_not_turn_utf8_into_a_legacy_encoding(opened, ascii_rows):
    content = b"id,note\nann,it\x92s\n" + b"someone,x\n" * ascii_rows + "Zoë,x\nJosé,x\n".encode()
    with pytest.raises(InputError, match="line 2: a byte is not valid utf-8"):
        opened(content, id="id")


def test_the_encoding_is_reported_and_a_given_one_is_checked(opened):
    assert opened(CLEAN.encode("cp1252"), id="id").encoding == "cp1252"
    assert opened(CLEAN, id="id", query="from source").encoding == "utf-8"
    with pytest.raises(InputError, match='is UTF-8, but encoding is "cp1252"'):
        opened(CLEAN, id="id", encoding="cp1252")
    with pytest.raises(InputError, match="not valid utf-8"):
        opened(CLEAN.encode("cp1252"), id="id", encoding="utf-8")


@pytest.mark.parametrize("rows", [3, 60_000])
@pytest.mark.parametrize("names", [('"12 inch pan', 'pan 12"'), ('"Big" pan', '"a ""b"""')])
def test_quotes_are_characters_in_a_tab_file_without_quoting(opened, select, rows, names):
    lines = ["id\tname\tspend", f"a\t{names[0]}\t1", *["b\tpot\t1"] * rows, f"c\t{names[1]}\t1"]
    read = opened("\r\n".join(lines), id="id")
    assert select(read, "sum(spend), first(name)") == [(rows + 2, names[0])]


def test_a_tab_file_may_still_quote_a_line_break(opened, select):
    rows = opened('id\tspend\tnote\na\t1\t"x\ny"\nb\t2\t"z\tz"\n', id="id")
    assert select(rows) == [("a", 1, "x\ny"), ("b", 2, "z\tz")]


def test_ids_that_differ_in_the_kind_of_space_are_one(opened, select):
    ids = "Ann Lee", "Ann\u00a0Lee", "1 a", "1\u202fa", "山田\u3000太郎"
    rows = opened("id,x\n" + "".join(f"{each},1\n" for each in ids), id="id")
    assert select(rows, "distinct id", "order by 1") == [("1 a",), ("Ann Lee",), ("山田 太郎",)]


@pytest.mark.parametrize("start", ["\n\n<!DOCTYPE html>", "\ufeff <HTML>", "<table><tr>"])
def test_a_web_page_is_refused_as_one(opened, start):
    with pytest.raises(InputError, match="a web page"):
        opened(f"{start}\n<p>Sign in, then try again</p>\n")
