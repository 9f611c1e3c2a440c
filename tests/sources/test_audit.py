"""`init` understands each column of a table of orders, finds it harmless, or asks about it."""

import pandas as pd
import pytest

from segmill.errors import InputError
from segmill.job import load_job
from segmill.sources import expressions
from segmill.sources.init import vocabulary
from segmill.sources.init.propose import write_job
from segmill.sources.opening import open_rows
from tests.sources.vendor_exports import mixed, sales

SHOP, REFUNDING_SHOP = sales(), sales(refunds=True)


def order(sale, **columns):
    usual = {"order_id": sale.no, "customer_id": sale.who, "order_date": sale.at}
    return {**usual, "total": sale.total, **columns}


def planted(shop):
    return len({s.who for s in shop}), pytest.approx(sum(s.total - s.refunded for s in shop))


@pytest.fixture
def totals(tmp_path, select):
    def after_init(rows, encoding="utf-8"):
        pd.DataFrame(rows).to_csv(tmp_path / "orders.csv", index=False, encoding=encoding)
        write_job(tmp_path / "orders.csv", tmp_path / "segmill.toml")
        table = open_rows(load_job(tmp_path / "segmill.toml"), tmp_path / "scratch", None)
        customer, amount = expressions.customer(table), expressions.amount(table)
        return select(table, f"count(distinct {customer}), sum({amount})")[0]

    return after_init


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("CXL_FLG", "cancelled"),
        ("ISVOIDED", "cancelled"),
        ("Stornodatum", "cancelled"),
        ("受注キャンセル日", "cancelled"),
        ("training_mode", "test"),
        ("is_refundable", "nothing"),
        ("ab_test_group", "nothing"),
        ("contest", None),
    ],
)
def test_a_name_is_read_by_its_words(name, mark):
    assert vocabulary.mark(vocabulary.spelled_out(vocabulary.phrase(name))) == mark


@pytest.mark.parametrize(
    ("status", "treatment"),
    [
        ("returning", None),
        ("not approved", "unpaid"),
        ("not delivered", None),
        ("Aguardando envio", "counts"),
        ("Aguardando pagamento", "waiting"),
        ("(删除)等待出库", "cancelled"),
        ("未作废", "counts"),
    ],
)
def test_a_status_is_read_by_its_words(status, treatment):
    assert vocabulary.treatment(status) == treatment


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("voided_by", None, 17),
        ("cancelled_date", "1900-01-01", "2026-05-01"),
        ("paid_at", "2026-05-01", None),
        ("fulfillment_status", "pending", "cancelled"),
        ("tags", "vip", "test"),
    ],
)
def test_marked_rows_are_left_out(totals, column, good, bad):
    rows = [order(sale, **{column: value}) for sale, value in mixed(SHOP, [good], bad)]
    assert totals(rows) == planted(SHOP)


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [("xq", 0, 1), ("busena", "Įvykdytas", "Atšauktas"), ("rescued", None, "2026-05-01")],
)
def test_a_rare_value_in_a_column_that_is_not_known_is_a_question(totals, column, good, bad):
    with pytest.raises(InputError, match=f"no sale by {column}"):
        totals([order(sale, **{column: value}) for sale, value in mixed(SHOP, [good], bad)])


@pytest.mark.parametrize(
    ("column", "usual", "new"),
    [
        ("status", "bezahlt", "storniert"),
        ("transaction_type", "Sale", "Refund"),
        ("status", "paid", "disputed"),
        ("status", 3, 9),
    ],
)
def test_a_value_that_first_appears_after_init_stops_the_run(totals, tmp_path, column, usual, new):
    assert totals([order(sale, **{column: usual}) for sale in SHOP]) == planted(SHOP)
    later = [order(sale, **{column: value}) for sale, value in mixed(SHOP, [usual], new)]
    pd.DataFrame(later).to_csv(tmp_path / "orders.csv", index=False)
    with pytest.raises(InputError, match=f'34 rows have a value in "{column}"'):
        open_rows(load_job(tmp_path / "segmill.toml"), tmp_path / "later", None)


@pytest.mark.parametrize("is_set", [lambda s: s.who % 10 == 0, lambda s: s.no % 5 < 2])
def test_an_unknown_flag_on_some_customers_or_many_orders_is_a_question(totals, is_set):
    with pytest.raises(InputError, match="no sale by xq"):
        totals([order(sale, xq=is_set(sale)) for sale in SHOP])


def test_an_unknown_status_of_invoices_is_a_question_if_it_could_mean_draft(totals):
    labelled = mixed(SHOP, ["Paid", "Paid", "Unpaid"], "Void", "Mustand")
    with pytest.raises(InputError, match="no sale by status"):
        totals([order(s, status=status, due_date=s.later(30).date()) for s, status in labelled])


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("Számlaszám|Vevő neve|Kelt|Bruttó összeg|Típus", ["Számla"], ["Díjbekérő"]),
        ("Factura|Client|Data emiterii|Valoare Totala|Status", ["Incasata", "Emisa"], ["Ciorna"]),
        (
            "주문번호|구매자ID|결제일|총 결제금액|주문상태",
            ["구매확정", "발송대기"],
            ["취소", "입금전"],
        ),
        ("DO_Piece|DO_Tiers|DO_Date|DO_TotalTTC|DO_Type", [7, 7, 6], [0, 3]),
        ("id|email|created|amount|Dispute Status", [None, None, None, "won"], ["lost"]),
    ],
)
def test_columns_and_statuses_are_known_in_many_languages(totals, header, good, bad):
    rows = [(s.no, f"K{s.who}", s.day, s.total, label) for s, label in mixed(SHOP, good, *bad)]
    assert totals(pd.DataFrame(rows, columns=header.split("|"), dtype=object)) == planted(SHOP)


def test_an_order_with_a_row_of_its_own_and_one_for_each_line_counts_once(totals):
    rows = [order(sale, level="H") for sale in SHOP]
    rows += [order(sale, level="L", total=half) for sale in SHOP for half in sale.halves]
    assert totals(rows) == planted(SHOP)


def test_a_journal_counts_only_the_lines_on_the_account_of_a_customer(totals):
    rows = []
    for sale in SHOP:
        rows.append((sale.no, sale.day, f"C{sale.who}", sale.total, 0))
        rows += [(sale.no, sale.day, None, 0, half) for half in sale.halves]
    header = ["PieceRef", "PieceDate", "CompAuxNum", "Debit", "Credit"]
    assert totals(pd.DataFrame(rows, columns=header)) == planted(SHOP)


def test_a_gross_price_is_no_total(totals):
    rows = [(s.no, s.mail, s.day, 1 + s.no % 2, s.total / (1 + s.no % 2)) for s in SHOP]
    header = ["Numer zamówienia", "E-mail", "Data", "Ilość", "Cena brutto"]
    assert totals(pd.DataFrame(rows, columns=header)) == planted(SHOP)


def test_harmless_columns_ask_nothing(totals):
    def details(sale):
        rare = sale.no % 9 == 0
        return {
            "is_gift": rare,
            "country": "NZ" if rare else "AU",
            "cuisine": "Thai" if rare else "Pizza",
            "of_the_customer": "K" if sale.who % 10 == 0 else "L",
            "xq": sale.no % 11 == 0,  # Cancelled orders have it too.
        }

    labelled = mixed(SHOP, "paid", "cancelled")
    rows = [order(sale, status=status, **details(sale)) for sale, status in labelled]
    assert totals(rows) == planted(SHOP)


def test_a_void_that_mirrors_a_sale_undoes_it(totals):
    rows = []
    for sale, is_undone in mixed(SHOP, [False], True):
        rows.append(order(sale, type="Sale"))
        undoing = order(sale, type="Void", order_id=sale.no + 5000, order_date=sale.later())
        rows += [undoing] * is_undone
    assert totals(rows) == planted(SHOP)


@pytest.mark.parametrize(("sold", "back", "sign"), [("S", "R", 1), ("ZF2", "ZRE", -1)])
def test_codes_are_refunds_if_their_amounts_bear_it_out(totals, sold, back, sign):
    rows = [order(sale, doc_type=sold) for sale in REFUNDING_SHOP]
    for sale in filter(lambda sale: sale.refunded, REFUNDING_SHOP):
        later = {"order_id": sale.no + 5000, "order_date": sale.later()}
        rows.append(order(sale, doc_type=back, total=sign * sale.refunded, **later))
    assert totals(rows) == planted(REFUNDING_SHOP)


def test_the_amount_is_the_column_that_the_others_add_up_to(totals):
    def row(sale):
        net = round(sale.total / 1.21, 2)
        parts = {"Be PVM": net, "PVM": round(sale.total - net, 2), "Viso": sale.total}
        return {"Pirkėjas": f"K{sale.who}", "Data": sale.day, **parts}

    assert totals(map(row, SHOP)) == planted(SHOP)


def test_a_total_that_is_net_of_refunds_is_not_lowered_again(totals):
    rows = [
        order(s, total=round(s.total - s.refunded, 2), gross=s.total, refunds=s.refunded)
        for s in REFUNDING_SHOP
    ]
    assert totals(rows) == planted(REFUNDING_SHOP)


def test_a_refund_may_have_its_worth_only_in_a_column_of_refunds(totals):
    rows = [order(sale, status="SUCCESS", refund_amount=0) for sale in REFUNDING_SHOP]
    for sale in filter(lambda sale: sale.refunded, REFUNDING_SHOP):
        rows.append(order(sale, total=0, status="REFUND", refund_amount=sale.refunded))
    assert totals(rows) == planted(REFUNDING_SHOP)


def test_a_converted_amount_is_known_by_its_rates(totals):
    def row(sale):
        code, rate = [("EUR", 1), ("GBP", 0.86), ("USD", 1.09)][sale.no % 3]
        return order(sale, total=round(sale.total * rate, 2), iso=code, booked=sale.total)

    assert totals(map(row, SHOP)) == planted(SHOP)


def test_a_quantity_is_no_exchange_rate(totals):
    def row(sale):
        n, code = 1 + sale.no % 3, "EUR" if sale.no % 50 else "USD"
        return order(sale, total=round(n * sale.total, 2), currency=code, n=n)

    with pytest.raises(InputError, match="needs amount"):
        totals(map(row, SHOP))


def test_a_version_is_known_by_its_values(totals):
    older = [order(s, total=s.total + s.no % 2, received=s.later()) for s in SHOP[::5]]
    assert totals([*(order(s, received=s.later(2)) for s in SHOP), *older]) == planted(SHOP)


def test_an_unpaid_invoice_counts_whatever_it_is_called(totals):
    labelled = mixed(SHOP, ["Paid", "Paid", "Unpaid", "With the lawyers"], "Void", "Draft")
    rows = [order(s, status=status, due_date=s.later(30).date()) for s, status in labelled]
    assert totals(rows) == planted(SHOP)


@pytest.mark.parametrize(
    ("encoding", "header", "footer"),
    [
        ("cp932", "顧客コード 注文日 合計金額", "合計"),
        ("gbk", "客户编码 日期 金额", "合计"),
        ("cp1251", "Клиент Дата Сумма", "Итого"),
    ],
)
def test_an_encoding_is_known_by_its_words(totals, encoding, header, footer):
    rows = [*((f"K{s.who}", s.day, s.total) for s in SHOP), (footer, None, 1)]
    assert totals(pd.DataFrame(rows, columns=header.split()), encoding) == planted(SHOP)


def test_a_date_money_and_a_repeating_id_are_never_customers_unasked(totals):
    rows = [
        {"zq": f"K{s.who}", "agent id": s.no % 20, "zd": s.day, "balance": s.total} for s in SHOP
    ]
    with pytest.raises(InputError, match="needs id"):
        totals(rows)


def test_guests_are_known_by_their_names(totals):
    guests = sorted({s.who for s in SHOP})[:5]
    rows = [
        order(s, customer_id=f"K{s.who}" * (s.who not in guests), buyer=f"B {s.who}") for s in SHOP
    ]
    assert totals(rows) == planted(SHOP)


def test_a_few_orders_without_a_status_are_a_question(totals):
    with pytest.raises(InputError, match="no sale by status"):
        totals(order(s, status="Complete" if s.no % 20 else None) for s in SHOP)


def test_a_rate_under_an_unknown_name_is_not_applied_unasked(totals):
    rates = [("GBP", 1.0), ("GBP", 1.0), ("EUR", 1.16), ("USD", 1.27)]
    with pytest.raises(InputError, match="needs amount"):
        totals(order(s, currency=rates[s.no % 4][0], zq=rates[s.no % 4][1]) for s in SHOP)


def test_an_expired_invoice_is_a_question(totals):
    rows = [order(s, status="Paid" if s.no % 9 else "Expired", due_date=s.later(30)) for s in SHOP]
    with pytest.raises(InputError, match="no sale by status"):
        totals(rows)


def test_codes_of_status_are_read_by_their_payments(totals):
    unpaid = [order(s, order_id=s.no + 10**6, status=4, paid_at=None) for s in SHOP[::9]]
    assert totals([*(order(s, status=3, paid_at=s.at) for s in SHOP), *unpaid]) == planted(SHOP)


def test_microseconds_are_times(totals):
    rows = [order(s, order_date=int(s.at.timestamp()) * 10**6) for s in SHOP]
    assert totals(rows) == planted(SHOP)


def cash_book(refund_account):
    rows = [("収入", s.day, f"K{s.who}", "売上高", s.total) for s in SHOP]
    rows += [("支出", s.day, "運輸", "荷造運賃", 7 + s.no) for s in SHOP[::9]]
    rows += [("支出", s.day, f"K{s.who}", refund_account, 2) for s in SHOP[:5]]
    return pd.DataFrame(rows, columns=["収支区分", "発生日", "取引先", "勘定科目", "金額"])


def test_an_expense_on_an_account_of_sales_is_a_refund(totals):
    spend = pytest.approx(sum(s.total for s in SHOP) - 10)
    assert totals(cash_book("売上戻り高")) == (planted(SHOP)[0], spend)


def test_other_expenses_that_go_to_customers_are_a_question(totals):
    with pytest.raises(InputError, match="refunds by 勘定科目"):
        totals(cash_book("雑損失"))


def test_quoted_cells_and_a_count_of_records_are_tidied(opened, select):
    rows = "".join(f"'0{n}';2026-01-0{n};'00{n},50';a;b;c\n" for n in (1, 2, 3))
    content = f"id;day;total;x;y;z\n{rows}3;records downloaded\nSeller: shop\n"
    table = opened(content, id="id", time="day", amount="total")
    assert select(table, f"min(id), sum({table.amount})") == [("01", 7.5)]
