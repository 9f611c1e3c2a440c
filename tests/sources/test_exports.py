import pytest

from segmill.errors import InputError


@pytest.fixture
def spend(opened, select):
    def per_customer(lines, amount="Total", **settings):
        content = f"Name,Email,Day,{amount},Item\n" + "\n".join(lines.split()) + "\n"
        settings = {"order": "Name", **settings}
        rows = opened(content, id="Email", time="Day", amount=amount, **settings)
        return dict(select(rows, f"Email, sum({rows.amount})", "where Day is not null group by 1"))

    return per_customer


def test_a_total_on_the_first_line_counts_once(spend):
    assert spend("#1,ann,2026-01-01,30,a #1,ann,2026-01-01,,b #2,bo,2026-01-02,5,a") == {
        "ann": 30,
        "bo": 5,
    }


def test_following_lines_take_the_orders_customer_and_date(spend):
    assert spend("#1,ann,2026-01-01,30,a #1,,,4,b #2,,2026-01-02,5,a #2,,,1,b") == {
        "ann": 34,
        None: 6,
    }


def test_lines_that_leave_even_the_order_blank_continue_the_one_above(spend):
    lines = "#1,ann,2026-01-01,30,a ,,,4,b #2,,2026-01-02,5,a ,,,1,b #3,bo,2026-01-03,2,a ,,,7,b"
    assert spend(lines) == spend(lines, order=None) == {"ann": 34, None: 6, "bo": 9}


def test_an_unlabelled_grand_total_is_not_the_last_customers(spend):
    assert spend("#1,ann,2026-01-01,30,a #2,bo,2026-01-02,5,a ,,,35,") == {"ann": 30, "bo": 5}


@pytest.mark.parametrize("totals", [",,,35,", ",,,35, ,,,7, ,,,42,", ",,,99,"])
def test_totals_at_the_end_count_for_nobody(spend, totals):
    assert spend(f"#1,ann,2026-01-01,30,a #2,bo,2026-01-02,5,a {totals}") == {"ann": 30, "bo": 5}


def test_subtotals_are_not_further_lines_of_an_order(spend):
    lines = "#1,ann,2026-01-01,30,a #2,ann,2026-01-02,5,a ,,,35, #3,bo,2026-01-03,2,a ,,,2,"
    assert spend(lines) == {"ann": 35, "bo": 2}


def test_a_grand_total_under_continued_orders_is_left_out(spend):
    lines = "#1,ann,2026-01-01,30,a ,,,4,b #2,bo,2026-01-02,5,a ,,,1,b ,,,40,"
    assert spend(lines) == {"ann": 34, "bo": 6}


def test_a_customer_stated_once_for_several_orders_has_them_all(spend):
    lines = [
        f"#{n}{d},{f'c{n}' * (d == 1)},2026-01-0{d},{d},a" for n in range(6) for d in (1, 2, 3)
    ]
    assert spend(" ".join(lines)) == {f"c{n}": 6 for n in range(6)}


def test_guests_among_customers_who_came_once_stay_guests(spend):
    lines = [f"#{d},{f'c{d}' * (d % 2)},2026-01-{d:02},1,a" for d in range(1, 31)]
    assert spend(" ".join(lines))[None] == 15


def test_a_date_stated_once_a_day_holds_for_that_day(opened, select):
    lines = "".join(f"2026-01-{d:02},ann,1\n,bo,{d}\n" for d in range(1, 13))
    rows = opened(f"day,id,amount\n{lines}", id="id", time="day", amount="amount")
    assert select(rows, "count(*)", "where id = 'bo' and day(day) = amount") == [(12,)]


def test_an_order_number_shared_by_customers_fills_nothing(spend):
    assert spend("1,ann,2026-01-01,1,a 1,bo,2026-01-01,2,a 1,,2026-01-01,4,a") == {
        "ann": 1,
        "bo": 2,
        None: 4,
    }


REPEATED = " ".join(f"#{n},ann,2026-01-01,{n}0,{item}" for n in (1, 2, 3) for item in "ab")


def test_a_total_repeated_on_every_line_counts_once(spend):
    assert spend(REPEATED) == {"ann": 60}
    assert spend(REPEATED, amount_per="line") == {"ann": 120}
    assert spend(REPEATED, amount="Line total") == {"ann": 120}


def test_repeated_amounts_under_a_neutral_name_ask_for_the_setting(spend):
    with pytest.raises(InputError, match='amount_per = "order"'):
        spend(REPEATED, amount="Amount")
    assert spend(REPEATED, amount="Amount", amount_per="order") == {"ann": 60}


def test_equal_lines_add_up_where_other_orders_show_that_lines_differ(spend):
    assert spend(REPEATED + " #4,ann,2026-01-01,1,a #4,ann,2026-01-01,2,b") == {"ann": 123}


def test_a_refund_line_does_not_hide_that_totals_repeat(spend):
    lines = " ".join(f"#{n},ann,2026-01-01,{n},{item}" for n in range(1, 21) for item in "ab")
    assert spend(f"{lines} #1,ann,2026-01-02,-1,c", amount="Order total") == {"ann": 209}


def test_an_order_total_on_every_line_counts_once_without_order_ids(spend):
    lines = [f"#,ann,2026-01-{n:02},{n},{item}" for n in range(1, 21) for item in "ab"]
    assert spend(" ".join(lines), amount="Order total", order=None) == {"ann": 210}
    assert spend(" ".join(lines[:3]), amount="Order total", order=None) == {"ann": 4}


def test_a_few_equal_lines_add_up(spend):
    assert spend("#1,ann,2026-01-01,10,a " * 3, amount="Amount") == {"ann": 30}


def test_a_repeated_total_outlasts_a_filter_on_its_first_line(spend):
    assert spend(REPEATED, where="Item <> 'a'") == {"ann": 60}


def test_a_status_on_the_first_line_leaves_out_a_repeated_total(spend):
    lines = REPEATED.replace(",b", ",").replace("30,a", "30,void")
    assert spend(lines, cancelled="Item = 'void'") == {"ann": 30}
