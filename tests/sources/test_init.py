import duckdb
import openpyxl
import pytest

from segmill.errors import InputError
from segmill.job import load_job
from segmill.sources.init.propose import write_job
from segmill.sources.opening import open_rows


@pytest.fixture
def init(tmp_path):
    def write(content=None, source="data.csv"):
        if content:
            (tmp_path / source).write_text(content)
        return write_job(tmp_path / source, tmp_path / "job" / "segmill.toml")

    return write


@pytest.fixture
def job(tmp_path):
    return lambda: load_job(tmp_path / "job" / "segmill.toml")


@pytest.fixture
def spend(init, job, tmp_path):
    def per_customer(content):
        init(content)
        rows = open_rows(job(), tmp_path / "scratch", None)
        query = f'select "{rows.mapped["id"]}", sum({rows.amount}) from {rows.relation} group by 1'
        return dict(duckdb.execute(query).fetchall())

    return per_customer


def test_order_lines_get_quantity_times_price(spend, job):
    content = """\
InvoiceNo,Ship Date,InvoiceDate,Category,Quantity,Unit Price,Discount,CustomerID
1,2026-01-09,2026-01-05,tea,2,10.00,0.5,007
1,2026-01-09,2026-01-05,cups,1,3.00,0,007
"""
    assert spend(content) == {"007": 13}
    source = job().source
    assert (source.path, source.time, source.order) == ("../data.csv", "InvoiceDate", "InvoiceNo")
    assert (source.category, source.discount) == ("Category", "Discount")


def test_shopify(spend, job):
    content = """\
Name,Email,Financial Status,Paid at,Currency,Subtotal,Total,Discount Code,Created at,Lineitem quantity,Lineitem price,Cancelled at,Refunded Amount,Id
#1,a@example.com,paid,2026-01-06 10:00:00 -0400,USD,50,55.00,HI,2026-01-05 10:00:00 -0400,1,20,,0.00,91
#1,a@example.com,,,,,,,2026-01-05 10:00:00 -0400,1,30,,,
#2,A@example.com,partially_refunded,,USD,30,30.00,,2026-01-07 10:00:00 -0400,1,30,,10.00,92
#3,b@example.com,voided,,USD,9,9.00,,2026-01-07 10:00:00 -0400,1,9,,0.00,93
#4,b@example.com,pending,,USD,8,8.00,,2026-01-07 10:00:00 -0400,1,8,2026-01-08 10:00:00 -0400,0.00,94
#5,b@example.com,paid,,USD,7,7.00,,2026-01-09 10:00:00 -0400,1,7,,0.00,95
"""  # noqa: E501
    assert spend(content) == {"a@example.com": 75, "b@example.com": 7}
    source = job().source
    assert (source.order, source.time, source.discount) == ("Name", "Created at", "Discount Code")


def test_woocommerce_guests_are_not_one_customer(spend):
    content = """\
order_id,order_date,status,shipping_total,order_total,order_currency,customer_id,billing_email
1,2026-01-05 10:00:00,completed,1,20.00,EUR,0,a@example.com
2,2026-01-06 10:00:00,processing,1,30.00,EUR,0,b@example.com
3,2026-01-07 10:00:00,failed,1,40.00,EUR,5,c@example.com
4,2026-01-08 10:00:00,refunded,1,50.00,EUR,5,c@example.com
"""
    assert spend(content) == {"a@example.com": 20, "b@example.com": 30}


def test_woocommerce_with_the_total_on_every_line(spend):
    content = """\
Order Number,Order Status,Order Date,Email (Billing),Order Refund Amount,Order Total Amount,Line Total
1,Completed,2026-01-05 10:00,a@example.com,5,25,10
1,Completed,2026-01-05 10:00,a@example.com,5,25,15
"""  # noqa: E501
    assert spend(content) == {"a@example.com": 20}


def test_woocommerce_analytics_has_refunds_as_rows(spend):
    content = """\
Date,Order #,Status,Customer,Customer type,Product(s),Items sold,Coupon(s),Net Sales
2026-01-05 10:00:00,1,refunded,Ann,new,Tea,1,,20
2026-01-06 10:00:00,1,refunded,Ann,new,Tea,-1,,-20
2026-01-07 10:00:00,2,completed,Ann,returning,Tea,1,,8
"""
    assert spend(content) == {"Ann": 8}


def test_stripe_dashboard_in_the_accounts_currency(spend):
    content = """\
id,Created date (UTC),Amount,Amount Refunded,Currency,Converted Amount,Converted Amount Refunded,Converted Currency,Status,Customer ID
ch_1,2026-01-05 10:00:00,1000,0,jpy,7.00,0.00,usd,Paid,cus_1
ch_2,2026-01-06 10:00:00,20.00,5.00,usd,20.00,5.00,usd,Paid,cus_1
ch_3,2026-01-07 10:00:00,99.00,0.00,usd,99.00,0.00,usd,Failed,cus_1
"""  # noqa: E501
    assert spend(content) == {"cus_1": 22}


@pytest.mark.parametrize(("currency", "meant"), [("usd", 15), ("jpy", 1500)])
def test_stripe_api_amounts_are_in_the_smallest_unit(spend, currency, meant):
    content = f"""\
id,amount,amount_refunded,created,currency,customer,status
ch_1,2000,500,1767225600,{currency},cus_1,succeeded
ch_2,900,0,1767225700,{currency},cus_1,failed
"""
    assert spend(content) == {"cus_1": meant}


def test_a_stripe_charge_that_was_never_captured_is_worth_nothing(spend):
    content = """\
id,amount,amount_refunded,captured,created,currency,customer,status
ch_1,2000,0,true,1767225600,usd,cus_1,succeeded
ch_2,900,0,false,1767225700,usd,cus_1,succeeded
"""
    assert spend(content) == {"cus_1": 20}


@pytest.mark.parametrize(
    ("header", "first", "second", "meant"),
    [
        ("Total incl. VAT", "10", "4", 14),
        ("Total,Type", "10,Sale", "4,Refund", 6),
        ("Total,Type", "10,Sale", "-4,Refund", 6),
        ("Total,Refund", "10,", "4,3", 11),
        ("Total,Refunded", "10,0", "4,1", 10),
        ("Total,Cancelled", "10,No", "4,Yes", 10),
        ("Total,Status", "10,Not cancelled", "4,Cancelled by customer", 10),
        ("Total,Status", "10,Partially refunded", "4,Returned", 10),
        ("Total,Status,Payment status", "10,Expired,Paid", "4,Closed,Expired", 10),
        ("Qty (pcs),Price,Discount %", "2,10,25", "1,4,", 19),
        ("Qty,Price,Discount amount", "2,10,5", "1,4,0", 19),
        ("Qty,Price,Discount", "2,10,0.25", "1,4,1", 15),
        ("Amount,Unit price", "2,1.5", "3,4", 15),
        ("Hrs,Price,Billed", "2,10,20", "3,4,12", 32),
        ("order-item-id,quantity-purchased,item-price", "1,2,10", "2,3,4", 14),
        ("amount_received,amount,id,created", "900,900,a,1767225600", "400,400,b,1767225600", 13),
    ],
)
def test_the_amount_is_what_was_paid(spend, header, first, second, meant):
    content = f"Customer,Date,{header}\nann,2026-01-05,{first}\nann,2026-01-06,{second}\n"
    assert spend(content) == {"ann": meant}


@pytest.mark.parametrize(
    ("columns", "doubt"), [("Qty,Price,Discount", "percentage"), ("Tickets,Price,x", "quantity")]
)
def test_an_amount_in_doubt_is_left_to_the_user(init, job, columns, doubt):
    said = init(f"Customer,Date,{columns}\nann,2026-01-05,1,9,5\nann,2026-01-06,2,9,10\n")
    assert doubt in said[-1]
    with pytest.raises(InputError, match="needs amount"):
        job()


def test_a_status_on_an_orders_first_line_holds_for_the_rest(spend):
    content = """\
Order ID,Date,Customer,Status,Qty,Price
1,2026-01-05,ann,Cancelled,1,5
1,,,,1,7
2,2026-01-06,ann,Paid,2,3
2,,,,1,4
"""
    assert spend(content) == {"ann": 10}


def test_a_typists_ledger_is_orders_with_one_customer_for_each_name(spend):
    names = ["Ann Lee", "Ann Lee", "ann  lee", "Bo Kim", "Bo Kim"]
    lines = "".join(f"2026-01-05,{name},{n}\n" for n, name in enumerate(names, 1))
    assert spend(f"Date,Name,Amount\n{lines}") == {"ann lee": 6, "bo kim": 9}


def test_the_guests_id_is_no_customer(spend):
    lines = "".join(f"2026-01-05,{customer},1\n" for customer in (0, 0, 17))
    assert spend(f"Date,Customer ID,Total\n{lines}") == {"17": 1}


def test_a_column_called_id_numbers_the_orders(spend):
    lines = "1,2026-01-05,ann,10\n" * 2 + "2,2026-01-06,ann,4\n"
    assert spend(f"ID,Date,Customer,Order Total\n{lines}") == {"ann": 14}


def test_dates_in_an_unknown_format_ask_for_the_setting(init):
    assert "date_format" in init("customer,date,total\na,01Mar2026,1\na,02Mar2026,2\n")[-1]


def test_a_cover_sheet_is_passed_over(init, job, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Sales, prepared by finance"])
    sheet = book.create_sheet("Lines")
    for row in [["Date", "Customer", "Total"], *[["2026-01-05", "Ann Lee", 1]] * 30]:
        sheet.append(row)
    sheet.append(["2026-01-06", "ann lee", 1])
    book.save(tmp_path / "sales.xlsx")
    init(source="sales.xlsx")
    rows = open_rows(job(), tmp_path / "scratch", None)
    counts = duckdb.execute(f"select Customer, count(*) from {rows.relation} group by 1")
    assert counts.fetchall() == [("ann lee", 31)]


def test_several_currencies_are_never_added_up(init, job):
    said = init("customer,date,total,currency\na,2026-01-05,1,USD\na,2026-01-06,900,JPY\n")
    assert "2 currencies" in said[-1]
    with pytest.raises(InputError, match="needs amount"):
        job()


def test_an_ambiguous_date_still_gives_a_job_and_names_the_setting(init, job):
    said = init("customer,date,total\na,01/02/2026,1\na,03/04/2026,2\n")
    assert job().source.time == "date"
    assert "date_format" in said[-1]


def test_a_customer_table_is_not_taken_for_orders(init, job):
    lines = "".join(f"{i},2026-01-{i + 1:02},{i * i},{i % 2},{10000 + i}\n" for i in range(20))
    said = init('''Customer ID,signup date,"it's ""spend""",member,zip\n''' + lines)
    assert (job().source.kind, job().source.id) == ("customers", "Customer ID")
    assert job().features.use == ("days_since_signup date", '''it's "spend"''')
    assert job().features.describe == ("member",)
    assert 'Left out "zip": a postcode.' in said


def test_monthly_snapshots_are_customers_with_a_time(init, job):
    init("customer_id,snapshot_date,spend\n1,2026-01-31,5\n1,2026-02-28,6\n")
    assert (job().source.kind, job().source.time) == ("customers", "snapshot_date")


def test_locations(init, job):
    init("stop id;lng;lat;demand\n1;11,5;48,1;3\n2;11,6;48,2;4\n")
    source = job().source
    assert (source.id, source.latitude, source.longitude, source.weight) == (
        "stop id",
        "lat",
        "lng",
        "demand",
    )


def test_a_header_with_an_accent_after_its_capital_is_one_word(init, job):
    init("Breitengrad;Längengrad\n48,1;11,5\n48,2;11,6\n")
    assert job().source.longitude == "Längengrad"


def test_the_orders_table_of_a_database_is_found(init, job, tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.execute("create table customers as select range as customer_id from range(9)")
        connection.execute(
            "create table sales as select 1 customer_id, 19970101 date, 2 amount from range(2)"
        )
    init(source="shop.duckdb")
    assert (job().source.table, job().source.kind) == ("sales", "orders")


def test_a_job_file_is_never_overwritten(init, job):
    init("a,b\n1,2\n3,5\n")
    with pytest.raises(InputError, match="exists already"):
        init("c,d\n1,2\n3,5\n")
    assert job().features.use == ("a", "b")


def test_an_unreadable_source_leaves_no_job(init, tmp_path):
    with pytest.raises(InputError, match="no rows"):
        init("a,b\n")
    assert not (tmp_path / "job").exists()


def test_a_blank_quantity_is_one(spend):
    content = "Customer,Date,Qty,Price\nann,2026-01-05,2,10\nann,2026-01-06,,4\n"
    assert spend(content) == {"ann": 24}


@pytest.mark.parametrize("who", ["Customer", "Name"])
def test_a_ledger_with_no_repeat_buyer_is_orders(spend, who):
    lines = "".join(f"2026-01-{n:02},buyer {n},{n}.5\n" for n in range(1, 21))
    assert spend(f"Date,{who},Amount\n{lines}") == {f"buyer {n}": n + 0.5 for n in range(1, 21)}


def test_a_customer_table_that_was_synced_twice_keeps_the_latest_rows(init, job):
    lines = "".join(
        f"{n % 20},2025-01-{n % 20 + 1:02},{n * n},2026-01-{n + 1:02}\n" for n in range(25)
    )
    init(f"customer_id,created_at,total_spent,updated_at\n{lines}")
    source = job().source
    assert (source.kind, source.key, source.version) == (
        "customers",
        ("customer_id",),
        ("updated_at",),
    )
    assert job().features.use == ("days_since_created_at", "total_spent")


@pytest.mark.parametrize(
    ("winter", "summer", "zone"),
    [
        ("-0500", "-0400", "America/New_York"),
        ("+05:30", "+05:30", "Asia/Kolkata"),
        ("-0300", "+0900", "UTC"),
    ],
)
def test_the_zone_is_the_one_that_fits_the_offsets(init, job, winter, summer, zone):
    init(
        f"customer,date,total\na,2026-01-05 10:00:00 {winter},1\na,2026-07-05 10:00:00 {summer},2\n"
    )
    assert job().source.timezone == zone


def test_the_encoding_is_written_into_the_job(init, job, tmp_path):
    (tmp_path / "data.csv").write_text("Größe,Länge\n1,2\n3,5\n", encoding="cp1252")
    init()
    assert job().source.encoding == "cp1252"


def test_a_second_job_in_a_folder_gets_its_own_name_and_store(init, job, tmp_path):
    init("a,b\n1,2\n3,5\n")
    write_job(tmp_path / "data.csv", second := tmp_path / "job" / "second.toml")
    assert (job().name, job().store) == ("data", "segments")
    assert (load_job(second).name, load_job(second).store) == ("data-2", "segments-data-2")


def test_a_state_that_is_a_place_is_no_status(spend, job):
    lines = "ann,2026-01-05,1,New York\nann,2026-01-06,2,Texas\nann,2026-01-07,4,Ohio\n"
    assert spend(f"Customer,Date,Total,State\n{lines}") == {"ann": 7}
    assert not job().source.exclude


@pytest.mark.parametrize(("degrees_apart", "by"), [(20, "Town"), (0.1, None)])
def test_distant_cities_get_their_own_zones(init, job, degrees_apart, by):
    norths = [10 + n % 2 * degrees_apart + n % 7 / 100 for n in range(60)]
    lines = (
        f"{n},{'AB'[n % 3 > 0]},{'XY'[n % 2]},{at},{n % 5 / 100}\n" for n, at in enumerate(norths)
    )
    init("id,Size,Town,lat,lon\n" + "".join(lines))
    assert job().by == by
