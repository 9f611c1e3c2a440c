from datetime import date, datetime

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segmill.errors import InputError
from segmill.runtime.database import literal
from segmill.sources.parsing.dates import read_dates
from segmill.sources.parsing.parser import Ambiguous, Misfit


@pytest.fixture
def times(opened, select):
    """The moments read from some cells, as text, in UTC if they have a zone."""

    def read(cells, column="day", **settings):
        lines = "".join(f"ann;{cell};1\n" for cell in cells)
        rows = opened(
            f"id;{column};amount\n{lines}", id="id", time=column, amount="amount", **settings
        )
        moments = select(rows, f'"{column}"::varchar')
        return [moment and moment.removesuffix(" 00:00:00") for (moment,) in moments]

    return read


def through_sql(values):
    parser = read_dates(dict.fromkeys(values, 1), "day", None)
    query = f"select ({parser.of('v')})::timestamp from unnest({literal(values)}) t(v)"
    return [moment for (moment,) in duckdb.execute(query).fetchall()]


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (["08-11-2016", "25-11-2016"], ["2016-11-08", "2016-11-25"]),
        (["8/11/2016", "11/25/2016"], ["2016-08-11", "2016-11-25"]),
        (["8.11.16", "25.11.16"], ["2016-11-08", "2016-11-25"]),
        (["19970101", "19971231"], ["1997-01-01", "1997-12-31"]),
        (
            ["3 Feb 2026", "March 1st, 2026", "04-MAY-2026"],
            ["2026-02-03", "2026-03-01", "2026-05-04"],
        ),
        (["03-Feb-26", "09-Feb-26"], ["2026-02-03", "2026-02-09"]),
        (["2026/1/2", "2026-01-03 04:05"], ["2026-01-02", "2026-01-03 04:05:00"]),
        (
            ["1/13/2026 12:05 AM", "1/2/2026 1:05 pm"],
            ["2026-01-13 00:05:00", "2026-01-02 13:05:00"],
        ),
        (["2026-03-01 23:30:00 -0400"], ["2026-03-02 03:30:00+00"]),
        (["2026-03-01T23:30:00.1234567+05:30"], ["2026-03-01 18:00:00.123456+00"]),
        (["2026-03-01T23:30:00Z", "2026-03-01 23:30 UTC"], ["2026-03-01 23:30:00+00"] * 2),
        (["Sun, 01 Mar 2026 23:30:00 GMT"], ["2026-03-01 23:30:00+00"]),
        (["3 Sept 2026", "2026年1月2日"], ["2026-09-03", "2026-01-02"]),
        (["25.01.2026 - 1:05 p.m."], ["2026-01-25 13:05:00"]),
        (["Mar 1, 2026 11:30:00 PM PST"], ["2026-03-02 07:30:00+00"]),
        (["2026/03/01 11:30:00 PM GMT+1"], ["2026-03-01 22:30:00+00"]),
        (["Sun Mar 01 2026 23:30:00 GMT+0100 (Central European Time)"], ["2026-03-01 22:30:00+00"]),
        (["2 de marzo de 2026 10:15 hs.", "3 déc. 2026"], ["2026-03-02 10:15:00", "2026-12-03"]),
        (
            ["2026. 3. 2. 오후 3:15", "2026年3月4日 9時05分"],
            ["2026-03-02 15:15:00", "2026-03-04 09:05:00"],
        ),
        (["02032026", "25032026"], ["2026-03-02", "2026-03-25"]),
        (["2026-03-14", "05.03.2026", "25.03.2026"], ["2026-03-14", "2026-03-05", "2026-03-25"]),
        (["1767225600"], ["2026-01-01 00:00:00+00"]),
        (["1767225600000"], ["2026-01-01 00:00:00+00"]),
        (["46023", "46023.5"], ["2026-01-01", "2026-01-01 12:00:00"]),
        (["2026-01-02", "NULL", "0000-00-00"], ["2026-01-02", None, None]),
    ],
)
def test_a_column_gives_the_dates_meant(times, cells, meant):
    assert times(cells) == meant


def test_a_time_without_a_zone_is_local_beside_one_that_has(times):
    cells = ["2026-03-01 23:30:00+00:00", "2026-03-01 05:30:00"]
    assert times(cells, timezone="Asia/Kolkata") == [
        "2026-03-01 23:30:00+00",
        "2026-03-01 00:00:00+00",
    ]


def test_a_header_can_state_the_zone(times):
    read = times(["2026-03-01 23:30"], column="Created (UTC)", timezone="Asia/Kolkata")
    assert read == ["2026-03-01 23:30:00+00"]


@pytest.mark.parametrize("cells", [["01/02/2024", "03/04/2024"], ["24-03-15", "24-03-28"]])
def test_dates_that_fit_two_orders_ask_for_the_setting(times, cells):
    with pytest.raises(InputError, match=r'"day" could be day-first or .*date_format'):
        times(cells)


def test_the_setting_decides_the_order_also_of_dates_with_a_time(times):
    cells = ["01/02/2024", "03/04/2024 10:00"]
    assert times(cells, date_format="%d/%m/%Y") == ["2024-02-01", "2024-04-03 10:00:00"]
    assert times(cells, date_format="%m/%d/%Y") == ["2024-01-02", "2024-03-04 10:00:00"]


def test_the_setting_reads_a_format_that_is_not_guessed(times):
    assert times(["2024_045"], date_format="%Y_%j") == ["2024-02-14"]


@pytest.mark.parametrize("cells", [["01/02/2024", "01/25/2024"], ["02/01/2024", "25/25/2024"]])
def test_a_date_against_the_setting_is_refused(times, cells):
    with pytest.raises(InputError, match="row 3"):
        times(cells, date_format="%d/%m/%Y")


def test_one_row_far_down_decides_the_order(times):
    assert times(["01/02/2024"] * 5000 + ["01/13/2024"])[0] == "2024-01-02"


def test_a_time_that_first_shows_far_down_is_read(times):
    assert times(["2024-01-02"] * 5000 + ["2024-01-02 10:00 +0100"])[-1] == "2024-01-02 09:00:00+00"


@pytest.mark.parametrize("good_rows", [2, 3000])
@pytest.mark.parametrize("odd", ["11/25/2016", "31/02/2016", "2016-08-11", "soon", "25/11/201"])
def test_a_date_that_does_not_fit_the_column_is_refused_with_its_row(times, odd, good_rows):
    with pytest.raises(InputError, match=f"row {good_rows + 2}") as refusal:
        times(["25/11/2016"] * good_rows + [odd])
    assert odd in refusal.value.private


def test_nobody_is_born_in_the_future(opened, select):
    rows = opened("Date of birth,spend\n25/11/55,1\n26/11/01,2\n", date_format="%d/%m/%y")
    assert select(rows, '"Date of birth"::date') == [(date(1955, 11, 25),), (date(2001, 11, 26),)]


@given(
    st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)), max_size=6),
    st.sampled_from(
        ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y%m%d"]
    ),
    st.sampled_from([" %H:%M:%S", "T%H:%M:%S.000", " %I:%M:%S %p"]),
)
def test_moments_in_any_format_come_back(moments, day, time):
    moments = [moment.replace(microsecond=0) for moment in [*moments, datetime(2016, 11, 25)]]
    assert through_sql([moment.strftime(day + time) for moment in moments]) == moments


PIECES = ["1", "02", "13", "31", "2024", "0001", "Feb", "sept"]
JOINS = ["/", "-", ".", " ", ", ", "th ", "%"]
ENDS = [
    "",
    " 1:02",
    " 25:00",
    "T01:02:03Z",
    " 1:02 pm",
    " 01:02+01",
    " 1:02 GMT+0100",
    "Z",
    " 13:00 am",
]


@given(
    st.lists(
        st.tuples(*map(st.sampled_from, [PIECES, JOINS, PIECES, JOINS, PIECES, ENDS])).map("".join),
        min_size=1,
        max_size=2,
    )
)
def test_fuzzed_text_is_refused_or_read_in_full(values):
    try:
        read = through_sql(values)
    except Misfit, Ambiguous:
        return
    assert None not in read
