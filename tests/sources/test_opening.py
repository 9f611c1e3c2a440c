import subprocess
import sys
import threading
from datetime import date, datetime

import duckdb
import pytest

from segmill.errors import InputError, TransientError
from segmill.job import Table, parse_job
from segmill.runtime.database import literal
from segmill.sources.opening import open_table

ORDERS = {"id": "id", "time": "day", "amount": "amount"}
TWO_ORDERS = (
    "from (values (1, date '2026-01-01', 2.5), (2, date '2026-02-01', 4)) t(id, day, amount)"
)


@pytest.fixture
def parquet(tmp_path):
    def write(query, file="data.parquet"):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        duckdb.execute(f"copy ({query}) to {literal(tmp_path / file)} (format parquet)")
        return file

    return write


@pytest.fixture
def shop(tmp_path):
    with duckdb.connect(tmp_path / "shop.db") as connection:
        connection.execute(f"create table Sales as select *, 'x' as unused {TWO_ORDERS}")
        connection.execute("create schema crm; create table crm.people as select 1 as id, 2 as x")
    return "shop.db"


def test_parquet_is_used_in_place(parquet, opened, select, tmp_path):
    file = parquet(
        'select 1 as " ID ", today() as day, 2 as "a""b", 3 as "order"', "it's [1].parquet"
    )
    rows = opened(path=file, id="id", time="DAY", order="order", amount='a"b')
    assert rows.files == (str(tmp_path / file),)
    assert rows.mapped == {"id": " ID ", "time": "day", "order": "order"}
    assert select(rows, rows.amount) == [(2,)]


def test_opening_parquet_imports_nothing_heavy(parquet, tmp_path):
    script = f"""
import sys, pathlib
from segmill.job import parse_job
from segmill.sources.opening import open_rows
job = parse_job({{"source": {{"path": {parquet(TWO_ORDERS)!r}, **{ORDERS}}}}})
open_rows(job, pathlib.Path("scratch"), None)
assert not {{"pandas", "charset_normalizer", "python_calamine"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_folder_gives_its_hive_columns_and_skips_a_loaders_own_files(parquet, opened, select):
    parquet("select 1 as id, 5 as amount", "lake/day=2026-01-01/a.parquet")
    parquet("select 2 as id, 6 as amount", "lake/day=2026-01-02/a.parquet")
    parquet("select 3 as id, 7 as amount", "lake/_temporary/a.parquet")
    assert select(opened(path="lake", **ORDERS)) == [
        (1, 5, date(2026, 1, 1)),
        (2, 6, date(2026, 1, 2)),
    ]


def test_the_store_is_never_part_of_the_source(parquet, opened):
    parquet(TWO_ORDERS)
    parquet("select 1 as entity_id", "segments/current/assignments.parquet")
    assert len(opened(path="**/*.parquet", **ORDERS).files) == 1


def test_files_whose_columns_differ_are_matched_by_name(parquet, opened, select):
    parquet("select 1 as id, 20 as x", "a.parquet")
    parquet("select 19.99::double as x, 2 as id, 3 as y", "b.parquet")
    assert select(opened(path="*.parquet", id="id")) == [(1, 20, None), (2, 19.99, 3)]
    with pytest.raises(InputError, match=r'a\.parquet: there is no column "y"'):
        opened(path="*.parquet", id="y")


def test_a_thousand_small_files_are_read(parquet, opened, select, tmp_path):
    content = (tmp_path / parquet("select 1 as x")).read_bytes()
    for number in range(999):
        (tmp_path / f"{number}.parquet").write_bytes(content)
    assert select(opened(path="."), "sum(x)") == [(1000,)]


def test_text_and_packed_dates_in_parquet_are_typed(parquet, opened, select):
    file = parquet("select 7 as id, 19970101 as day, '$1,234.50' as amount, 'false' as coupon")
    rows = opened(path=file, discount="coupon", **ORDERS)
    assert select(rows) == [(7, datetime(1997, 1, 1), 1234.5, None)]


def test_a_word_in_parquet_text_is_refused_with_its_row(parquet, opened):
    file = parquet("select 7 as id, today() as day, unnest(['1', '2', 'x']) as amount")
    with pytest.raises(InputError, match="row 3"):
        opened(path=file, **ORDERS)


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (["0.2", "0"], [0.2, 0]),
        (["SAVE10", "none"], ["SAVE10", None]),
        (["yes", "No"], ["yes", None]),
    ],
)
def test_a_discount_is_a_number_or_a_code(opened, select, cells, meant):
    lines = "".join(f"1,2026-01-01,5,{cell}\n" for cell in cells)
    rows = opened(f"id,day,amount,coupon\n{lines}", discount="coupon", **ORDERS)
    assert [coupon for (coupon,) in select(rows, "coupon")] == meant


def test_bad_parquet_is_refused(parquet, opened, tmp_path):
    with pytest.raises(InputError, match="no rows"):
        opened(path=parquet(f"{TWO_ORDERS} limit 0"), **ORDERS)
    whole = (tmp_path / parquet(TWO_ORDERS)).read_bytes()
    (tmp_path / "cut.parquet").write_bytes(whole[:-20])
    for path in ("cut.parquet", "*.parquet"):
        with pytest.raises(InputError, match=r"cut\.parquet: .*cut off"):
            opened(path=path, **ORDERS)
    with pytest.raises(InputError, match=r'no such file\. Did you mean "data\.parquet"'):
        opened(path="date.parquet")


def test_the_fingerprint_follows_the_source(parquet, opened, shop):
    before = opened(path=parquet(TWO_ORDERS)).fingerprint
    assert opened(path="data.parquet").fingerprint == before
    assert opened(path=parquet(f"{TWO_ORDERS} limit 1")).fingerprint != before
    one, same, other = (
        opened(path=shop, query=f"from sales limit {n}").fingerprint for n in (1, 1, 2)
    )
    assert one == same != other


LINES = "id,day,Unit Price,qty,code,note\n1,2026-01-01,$2.50,4,10,x\n1,2026-01-01,$9.00,1,POST,y\n"


def test_amount_is_an_expression_whose_columns_alone_are_copied(opened, select):
    amount = """case when code = 'POST' then 0 else "unit price" * QTY end -- note"""
    rows = opened(LINES, id="id", time="day", amount=amount)
    assert select(rows, rows.amount) == [(10,), (0,)]
    assert "note" not in rows.types


def test_columns_of_the_users_aggregates_are_copied_too(opened, select):
    rows = opened(
        LINES, id="id", time="day", amount="qty", features={"sql": {"dearest": 'max("Unit Price")'}}
    )
    assert select(rows, 'max("Unit Price")') == [(9,)]


@pytest.mark.parametrize(
    ("amount", "message"),
    [
        ("Unit Prize", 'Did you mean "Unit Price"'),
        ('qtty * "Unit Price"', 'no column "qtty". Did you mean "qty"'),
        ("qty *", "neither a column nor a SQL expression"),
        ("upper(note)", "must be a number"),
        ("qty * code", 'row 3: the value in "code"'),
        ("sum(qty)", "one line"),
    ],
)
def test_a_bad_amount_is_refused(opened, amount, message):
    with pytest.raises(InputError, match=message):
        opened(LINES, id="id", time="day", amount=amount)


def test_a_feature_may_be_named_for_what_it_becomes(opened, select):
    features = {"use": ["days_since_joined", "age"], "describe": []}
    rows = opened("Joined,Year_Birth,x\n20260102,1980,1\n", features=features)
    assert select(rows) == [(datetime(2026, 1, 2), 1980)]


def test_a_duckdb_table_is_copied_without_its_unused_columns(shop, opened, select):
    assert list(opened(path=shop, table="sales", **ORDERS).types) == ["id", "day", "amount"]
    assert select(opened(path=shop, table="crm.people")) == [(1, 2)]
    with pytest.raises(InputError, match='Did you mean "Sales"'):
        opened(path=shop, table="sale")
    with pytest.raises(InputError, match="set table or query"):
        opened(path=shop)


def test_a_query_sees_the_night(shop, opened, select):
    query = "select * from sales where day <= $as_of and unused <> '$as_of'; -- tonight"
    assert select(opened(path=shop, query=query, as_of=date(2026, 1, 15), **ORDERS), "id") == [(1,)]
    assert len(select(opened(path=shop, query=query, **ORDERS))) == 2


def test_a_query_cannot_write_and_its_errors_keep_values_private(shop, opened, select):
    with pytest.raises(InputError):
        opened(path=shop, query="delete from sales")
    with pytest.raises(InputError, match="the query failed") as refusal:
        opened(path=shop, query="select (unused || 'secret')::int as x from sales")
    assert "secret" not in str(refusal.value)
    assert "xsecret" in refusal.value.private
    assert len(select(opened(path=shop, table="sales"))) == 2


def test_a_locked_database_is_waited_for_but_not_for_ever(shop, opened, select, tmp_path):
    hold = "import duckdb, sys; c = duckdb.connect('shop.db'); print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold], cwd=tmp_path, **pipes) as loader:
        loader.stdout.readline()
        with pytest.raises(TransientError, match="locked"):
            opened(path=shop, table="sales")
        threading.Timer(0.05, loader.stdin.close).start()
        assert len(select(opened(path=shop, table="sales"))) == 2


@pytest.mark.parametrize(
    "source",
    [
        {
            "path": "*.csv",
            "query": "select id, day, price * qty as amount from heads join lines using (n)",
        },
        {
            "path": None,
            "query": "select *, price * qty as amount "
            "from 'heads.csv' join read_csv('lines.csv') using (n)",
        },
    ],
)
def test_a_query_joins_files_that_are_read_by_our_rules(opened, select, tmp_path, source):
    (tmp_path / "heads.csv").write_text("n,id,day\n1,007,25/11/2016\n")
    (tmp_path / "lines.csv").write_text("n;price;qty\n1;1.000,50;2\n")
    assert select(opened(**source, **ORDERS)) == [("007", datetime(2016, 11, 25), 2001)]


def test_a_query_finds_parquet_from_the_jobs_folder(parquet, opened, select):
    parquet(TWO_ORDERS, "lake/a.parquet")
    assert len(select(opened(path=None, query="from read_parquet(['lake/*.parquet'])"))) == 2
    assert len(select(opened(path="lake", query="from source where id = 1"))) == 1


def test_a_table_keeps_every_column_and_types_those_named(tmp_path, select):
    (tmp_path / "new.csv").write_text("id,x,joined,note\n01,007,20260102,hi\n")
    job = parse_job({"source": {"path": "other.csv"}, "folder": tmp_path})
    rows = open_table(job, Table(path="new.csv", id="ID"), tmp_path, None, ["x"], ["joined"])
    assert select(rows) == [("01", 7, datetime(2026, 1, 2), "hi")]


@pytest.mark.parametrize(
    ("file", "customer"),
    [
        ("superstore_comma_utf8bom_mdy.csv", "Customer ID"),
        ("superstore_comma_cp1252_dmy.csv", "CustomerID"),
        ("superstore.xlsx", "Customer ID"),
    ],
)
def test_superstore_is_the_same_in_each_form(public_data, opened, select, file, customer):
    path = str(public_data / "orders" / file)
    rows = opened(path=path, id=customer, time="Order Date", order="Order ID", amount="Sales")
    facts = (
        f'count(distinct "{customer}"), count(distinct "Order ID"), round(sum({rows.amount}), 2)'
    )
    assert select(rows, facts) == [(793, 5009, 2_297_200.86)]


def test_files_without_an_extension_are_read_and_skipped_files_named(
    parquet, opened, select, tmp_path
):
    parquet(TWO_ORDERS, "athena/20260101_120000_00001_abcde_bucket-00000")
    parquet(TWO_ORDERS, "athena/part-0.c000")
    parquet(TWO_ORDERS, "athena/_old.parquet")
    for name in "more.json", "README", "_SUCCESS", ".a.crc":
        (tmp_path / "athena" / name).write_text("x")
    rows = opened(path="athena", **ORDERS)
    assert len(select(rows)) == 4
    assert rows.notes == ("athena: skipped README, _old.parquet, more.json.",)


@pytest.mark.parametrize("above", ["env=prod", "amount=9", "day=1999-01-01"])
def test_a_key_value_folder_above_the_source_is_no_column(parquet, opened, select, above):
    parquet("select 1 as id, 5 as amount", f"{above}/lake/day=2026-01-01/a.parquet")
    rows = opened(path=f"{above}/lake", **ORDERS)
    assert set(rows.types) == {"id", "amount", "day"}
    assert select(rows, "id, amount, day::date") == [(1, 5, date(2026, 1, 1))]


def test_long_text_is_not_read_unless_the_job_names_it(parquet, opened):
    file = parquet(
        "select range as id, id % 7 as x, repeat(md5(id::text), 9) as notes, "
        "repeat('a', 200) || id % 2 as plan from range(100)"
    )
    rows = opened(path=file, id="id")
    assert list(rows.types) == ["id", "x", "plan"]
    assert rows.notes == ('Left out "notes": free text.',)
    assert "notes" in opened(path=file, id="id", features={"describe": ["notes"]}).types
