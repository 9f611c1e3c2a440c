"""Exports of one made-up shop, as different systems would write them. The true totals are planted.

Each function takes the shop's sales and returns the export's rows. Every export adds rows that must
not count, or writes the sales in a way that is easily misread.
"""

import random
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

EXPORTS = {}


@dataclass(frozen=True)
class Sale:
    no: int
    who: int
    at: datetime
    total: float
    refunded: float = 0

    @property
    def day(self):
        return self.at.date()

    @property
    def mail(self):
        return f"buyer{self.who}@example.com"

    @property
    def cents(self):
        return round(100 * self.total)

    @property
    def halves(self):
        """The amounts of its lines: one, or two that add up to the total."""
        first = round(self.total * 0.4, 2)
        return [self.total] if self.no % 3 else [first, round(self.total - first, 2)]

    def later(self, days=1):
        return self.at + timedelta(days)


def sales(refunds=False, seed=0):
    rng, start = random.Random(seed), datetime(2026, 2, 1)
    made = []
    for no, minutes in enumerate(sorted(rng.sample(range(280 * 1440), 240)), 7001):
        at = start + timedelta(minutes=minutes, seconds=rng.randrange(60))
        total = round(rng.lognormvariate(3.8, 0.6), 2)
        refunded = round(total / 2, 2) if refunds and no % 10 == 0 and no < 7230 else 0
        made.append(Sale(no, rng.randrange(4100, 4150), at, total, refunded))
    return made


def export(suffix="csv", refunds=False, **options):
    def register(write):
        EXPORTS[write.__name__] = (write, suffix, refunds, options)

    return register


def mixed(shop, good, *bad):
    """Each sale with the label `good`, and after every seventh another row with a `bad` one."""
    for sale in shop:
        yield sale, good if isinstance(good, str) else good[sale.no % len(good)]
        if sale.no % 7 == 0:
            other = replace(sale, no=sale.no + 1000, total=round(sale.total + 11.5, 2), refunded=0)
            yield other, bad[sale.no // 7 % len(bad)]


@export()
def prestashop(shop):
    for s, status in mixed(
        shop,
        ["Payment accepted", "Delivered"],
        "Canceled",
        "Payment error",
        "Awaiting bank wire payment",
    ):
        yield {
            "ID": s.no,
            "Reference": f"XK{s.no * 7919 % 99991:05}Q",
            "New client": s.no % 2,
            "Delivery": "France",
            "Customer": f"B. Buyer{s.who}",
            "Total": f"€{s.total:.2f}",
            "Payment": "Card",
            "Status": status,
            "Date": s.at,
        }


@export()
def bigcommerce(shop):
    for s, status in mixed(
        shop,
        ["Shipped", "Awaiting Fulfillment"],
        "Incomplete",
        "Declined",
        "Refunded",
        "Awaiting Payment",
    ):
        yield {
            "Order ID": s.no,
            "Customer ID": s.who,
            "Order Date": f"{s.at:%m/%d/%Y}",
            "Order Status": status,
            "Subtotal (ex tax)": round(s.total / 1.2, 2),
            "Order Total (ex tax)": round(s.total / 1.2, 2),
            "Order Total (inc tax)": s.total,
            "Total Quantity": 2,
            "Order Currency Code": "USD",
        }


@export(refunds=True)
def square(shop):
    for s in shop:
        for event, money, at in ("Payment", s.total, s.at), ("Refund", -s.refunded, s.later()):
            if money:
                yield {
                    "Date": at.date(),
                    "Time": at.time(),
                    "Time Zone": "Eastern Time (US & Canada)",
                    "Gross Sales": f"${money:.2f}",
                    "Net Sales": f"${money:.2f}",
                    "Total Collected": f"${money:.2f}",
                    "Fees": "-$0.50",
                    "Transaction ID": f"T{s.no}{event[0]}",
                    "Event Type": event,
                    "Customer ID": f"SQ{s.who}",
                    "Transaction Status": "Complete",
                }


@export(refunds=True)
def paypal(shop):
    def row(s, at, kind, gross, sender, status="Completed", ref=""):
        return {
            "Date": f"{at:%d/%m/%Y}",
            "Time": at.time(),
            "Name": sender.partition("@")[0],
            "Type": kind,
            "Status": status,
            "Currency": "GBP",
            "Gross": gross,
            "Fee": -0.3,
            "Net": round(gross - 0.3, 2),
            "From Email Address": sender,
            "Transaction ID": f"{kind[0]}{s.no}",
            "Reference Txn ID": ref,
        }

    for s, status in mixed(shop, "Completed", "Denied"):
        yield row(s, s.at, "Express Checkout Payment", s.total, s.mail, status)
        if s.refunded:
            yield row(
                s, s.later(), "Payment Refund", -s.refunded, "shop@example.com", ref=f"E{s.no}"
            )
        if s.no % 25 == 0:
            yield row(s, s.at, "General Withdrawal", -500.0, "shop@example.com")


@export(refunds=True)
def xero(shop):
    for s, status in mixed(shop, ["Paid", "Awaiting Payment"], "Voided", "Draft", "Deleted"):
        base = {
            "ContactName": f"Buyer {s.who} Ltd",
            "InvoiceDate": f"{s.at:%d %b %Y}",
            "DueDate": f"{s.later(30):%d %b %Y}",
            "Currency": "NZD",
            "Status": status,
        }
        for n, money in enumerate(s.halves):
            yield base | {
                "InvoiceNumber": f"INV-{s.no}",
                "Total": s.total,
                "Description": f"Work {n}",
                "Quantity": 1,
                "UnitAmount": money,
                "LineAmount": money,
                "Type": "Sales invoice",
            }
        if s.refunded:
            yield base | {
                "InvoiceNumber": f"CN-{s.no}",
                "Total": s.refunded,
                "Description": "Back",
                "Quantity": 1,
                "UnitAmount": s.refunded,
                "LineAmount": s.refunded,
                "Type": "Sales credit note",
            }


@export(refunds=True)
def quickbooks(shop):
    for s in shop:
        rows = [
            ("Invoice", s.no, s.total),
            ("Payment", "", s.total),
            ("Credit Memo", s.no + 2000, -s.refunded),
            ("Estimate", s.no + 4000, 99.0 * (s.no % 9 == 0)),
        ]
        for kind, number, money in rows:
            if money:
                yield {
                    "Date": f"{s.at:%m/%d/%Y}",
                    "Transaction Type": kind,
                    "Num": number,
                    "Name": f"Buyer {s.who}",
                    "Memo/Description": "",
                    "Account": "Accounts Receivable",
                    "Amount": money,
                }


@export()
def salesforce(shop):
    for s, stage in mixed(shop, "Closed Won", "Closed Lost", "Prospecting", "Negotiation/Review"):
        yield {
            "Id": f"0065g{s.no}AAB",
            "IsDeleted": False,
            "AccountId": f"0015g{s.who}QAZ",
            "StageName": stage,
            "Amount": s.total,
            "CloseDate": s.day,
            "IsWon": stage == "Closed Won",
            "SystemModstamp": s.later(2),
        }


@export(refunds=True)
def sap_billing(shop):
    for s, cancelled in mixed(shop, [""], "X"):
        for kind, number, money in ("F2", s.no, s.total), ("G2", s.no + 2000, s.refunded):
            if money:
                yield {
                    "VBELN": f"00900{number}",
                    "FKART": kind,
                    "FKDAT": f"{s.at:%Y%m%d}",
                    "KUNAG": f"000010{s.who}",
                    "NETWR": money,
                    "WAERK": "EUR",
                    "FKSTO": cancelled,
                }


@export("parquet")
def debezium(shop):
    for s, last in mixed(shop, "u", "d"):
        for step, (op, money) in enumerate([("c", s.total + 5), (last, s.total)]):
            yield {
                "id": s.no,
                "customer_id": s.who,
                "order_date": s.at,
                "amount": money,
                "__op": op,
                "__source_ts_ms": int(s.at.timestamp()) * 1000 + step,
                "__deleted": str(op == "d").lower(),
            }


@export("parquet")
def dbt_snapshot(shop):
    for s, status in mixed(shop, "shipped", "cancelled"):
        for state, since, until in ("placed", s.at, s.later()), (status, s.later(), None):
            yield {
                "order_id": s.no,
                "user_id": s.who,
                "ordered_at": s.at,
                "status": state,
                "amount": s.total,
                "dbt_scd_id": f"{s.no}{state}",
                "dbt_updated_at": since,
                "dbt_valid_from": since,
                "dbt_valid_to": until,
            }


@export("parquet")
def daily_dumps(shop):
    for back in (2, 1, 0):
        for s in shop[: len(shop) - 5 * back]:
            yield {
                "order_id": s.no,
                "customer_id": s.who,
                "order_ts": s.at,
                "order_value": s.total + back * (s.no % 5 == 0),
                "ds": shop[-1].later(3 - back).date(),
            }


@export(sep=";", decimal=",", encoding="cp1252")
def german_erp(shop):
    for s, status in mixed(
        shop, ["Versendet", "Abgeschlossen"], "Storniert", "Zahlung fehlgeschlagen"
    ):
        for n, money in enumerate(s.halves, 1):
            yield {
                "Auftrags-Nr.": f"AU-{s.no}",
                "Pos.": n,
                "Auftragsdatum": f"{s.at:%d.%m.%Y}",
                "Kd.-Nr.": s.who,
                "Bezeichnung": f"Stück {n}",
                "Menge": 1,
                "VK-Preis": money,
                "Auftragsstatus": status,
            }


@export(sep=";", decimal=",", refunds=True)
def french_ledger(shop):
    for s in shop:
        for kind, money in (
            ("Facture", s.total),
            ("Avoir", s.refunded),
            ("Devis", 80.0 * (s.no % 8 == 0)),
        ):
            if money:
                yield {
                    "Type de pièce": kind,
                    "N° pièce": f"{kind[0]}{s.no}",
                    "Date pièce": f"{s.at:%d/%m/%Y}",
                    "Code tiers": f"CL{s.who}",
                    "Total HT": round(money / 1.2, 2),
                    "Total TVA": round(money / 6, 2),
                    "Total TTC": money,
                }


@export()
def mercado_libre(shop):
    for s, status in mixed(
        shop,
        ["Entregado", "En camino"],
        "Cancelada por el comprador",
        "Devolución finalizada con reembolso al comprador",
    ):
        yield {
            "# de venta": 2000000000 + s.no,
            "Fecha de venta": s.at,
            "Estado": status,
            "Unidades": 1,
            "Ingresos por productos (MXN)": s.total,
            "Total (MXN)": s.total,
            "Comprador": f"Comprador {s.who}",
        }


@export(sep=";", decimal=",", refunds=True)
def italian_invoices(shop):
    for s in shop:
        for kind, money in ("TD01", s.total), ("TD04", s.refunded):
            if money:
                yield {
                    "Tipo documento": kind,
                    "Numero": f"{s.no}/{kind[-1]}",
                    "Data emissione": f"{s.at:%d/%m/%Y}",
                    "Ragione sociale": f"Ditta {s.who} srl",
                    "Imponibile": round(money / 1.22, 2),
                    "Totale documento": money,
                }


@export()
def dutch_webshop(shop):
    for s, status in mixed(shop, "Verzonden", "Geannuleerd", "Wacht op betaling"):
        yield {
            "Bestelnummer": s.no,
            "Besteldatum": f"{s.at:%d-%m-%Y %H:%M}",
            "E-mailadres": s.mail,
            "Verzendkosten": 4.95,
            "Totaalbedrag": s.total,
            "Status": status,
        }


@export(sep=";", decimal=",")
def polish_marketplace(shop):
    for s, status in mixed(shop, ["Wysłane", "Odebrane"], "Anulowane", "Zwrócone"):
        yield {
            "Nr zamówienia": s.no,
            "Data złożenia": s.at,
            "Login kupującego": f"kupiec_{s.who}",
            "Wartość zamówienia": s.total,
            "Waluta": "PLN",
            "Status zamówienia": status,
        }


@export()
def turkish_shop(shop):
    for s, status in mixed(shop, "Teslim Edildi", "İptal Edildi", "İade Edildi"):
        yield {
            "Sipariş No": s.no,
            "Sipariş Tarihi": s.at,
            "Müşteri Kodu": f"M{s.who}",
            "Tutar": s.total,
            "Durum": status,
        }


@export()
def hungarian_shop(shop):
    for s in shop:
        yield {
            "Sorszám": s.no,
            "Kelt": s.day,
            "Vevőkód": f"V{s.who}",
            "Település": ["Pécs", "Győr"][s.who % 2],
            "Végösszeg": s.total,
        }


@export()
def greek_lines(shop):
    for s in shop:
        for n, money in enumerate(s.halves):
            yield {
                "Παραστατικό": f"A{s.no}",
                "Ημερομηνία": s.day,
                "Πελάτης": f"P{s.who}",
                "Είδος": f"E{(s.no * 7 + n) % 31}",
                "Αξία": money,
            }


@export()
def taobao(shop):
    for s, status in mixed(shop, ["交易成功", "卖家已发货"], "交易关闭", "等待买家付款"):
        yield {
            "订单编号": f"2026{s.no}88",
            "买家会员名": f"tb{s.who}",
            "买家应付货款": s.total + 3,
            "总金额": s.total + 3,
            "买家实际支付金额": s.total,
            "订单状态": status,
            "订单创建时间": s.at,
            "订单付款时间": s.at,
        }


@export()
def rakuten(shop):
    for s, status in mixed(shop, "発送済", "キャンセル確定"):
        for n, money in enumerate(s.halves, 1):
            yield {
                "注文番号": f"3001-{s.no}",
                "ステータス": status,
                "注文日時": s.at,
                "注文者メールアドレス": s.mail,
                "商品名": f"茶{n}",
                "単価": money,
                "個数": 1,
                "請求金額": s.total,
            }


@export()
def korean_shop(shop):
    for s, status in mixed(shop, "배송완료", "주문취소"):
        yield {
            "주문번호": f"O{s.no}",
            "주문일시": s.at,
            "회원ID": f"m{s.who}",
            "결제금액": s.total,
            "주문상태": status,
        }


@export(refunds=True)
def chargebee(shop):
    for s, status in mixed(shop, "success", "failure", "timeout"):
        for kind, cents in ("payment", s.cents), ("refund", round(100 * s.refunded)):
            if cents:
                yield {
                    "id": f"txn_{kind[0]}{s.no}",
                    "customer_id": f"cb_{s.who}",
                    "type": kind,
                    "date": int(s.at.timestamp()),
                    "amount": cents,
                    "currency_code": "USD",
                    "status": status,
                    "deleted": False,
                }


@export(refunds=True)
def adyen(shop):
    for s in shop:
        events = [
            ("Received", s.total),
            ("Authorised", s.total),
            ("SentForSettle", s.total),
            ("Settled", s.total),
            ("Refunded", s.refunded),
        ]
        for step, (kind, money) in enumerate(events):
            if money:
                yield {
                    "Psp Reference": f"88{s.no}X",
                    "Shopper Reference": f"sh{s.who}",
                    "Booking Date": s.at + timedelta(minutes=step),
                    "Record Type": kind,
                    "Main Currency": "EUR",
                    "Main Amount": money,
                }


@export()
def hotel(shop):
    for s, status in mixed(shop, "Checked out", "No-show", "Cancelled by guest"):
        yield {
            "Reservation ID": s.no,
            "Guest ID": s.who,
            "Booked on": s.day,
            "Check-in": s.later(2).date(),
            "Nights": 1 + s.no % 4,
            "Status": status,
            "Total price": s.total,
        }


@export()
def opencart(shop):
    for s, status in mixed(shop, ["5", "3"], "0", "7"):
        yield {
            "order_id": s.no,
            "store_id": 0,
            "customer_id": s.who,
            "email": s.mail,
            "total": s.total,
            "order_status_id": int(status),
            "currency_code": "USD",
            "date_added": s.at,
            "date_modified": s.later(),
        }


@export()
def analytics_events(shop):
    for s in shop:
        for event in [
            "add_to_cart",
            "begin_checkout",
            "purchase",
            *["purchase"] * (s.no % 12 == 0),
        ]:
            yield {
                "event_timestamp": s.at,
                "event_name": event,
                "user_id": f"u{s.who}",
                "transaction_id": s.no if event == "purchase" else "",
                "value": s.total,
                "currency": "USD",
            }


@export()
def exchange_rates(shop):
    for s in shop:
        code, rate = [("EUR", 1.0), ("SEK", 0.08), ("GBP", 1.25)][s.who % 3]
        yield {
            "invoice_no": s.no,
            "client_code": f"K{s.who}",
            "invoice_date": s.day,
            "amount": round(s.total / rate, 6),
            "currency": code,
            "exchange_rate": rate,
        }


@export(refunds=True)
def till(shop):
    for s, void in mixed(shop, "N", "Y"):
        lines = [(money, "N") for money in s.halves] + [(s.refunded, "Y")] * bool(s.refunded)
        for n, (money, back) in enumerate(lines):
            yield {
                "RECEIPT_NO": s.no + 2000 * (back == "Y"),
                "TRANS_DT": s.at,
                "LOYALTY_CARD_NO": 6340000000 + s.who,
                "CASHIER_ID": 10 + s.no % 12,
                "ITEM_CD": 500 + (s.no + n) % 40,
                "EXT_PRICE": money,
                "VOID_IND": void,
                "RETURN_IND": back,
            }


@export(refunds=True)
def etsy(shop):
    for s, status in mixed(shop, "Completed", "Canceled"):
        yield {
            "Sale Date": f"{s.at:%m/%d/%y}",
            "Order ID": s.no,
            "Buyer User ID": f"etsy{s.who}",
            "Full Name": f"B {s.who}",
            "Number of Items": 1,
            "Currency": "USD",
            "Order Value": s.total,
            "Order Total": s.total,
            "Status": status,
            "Card Processing Fees": 1.1,
            "Order Net": round(s.total - 1.1, 2),
            "Refund Amount": s.refunded,
        }


@export()
def ebay(shop):
    for s in shop:
        for n, money in enumerate(s.halves):
            yield {
                "Sales Record Number": s.no,
                "Order Number": f"12-{s.no}-55",
                "Buyer Username": f"eb{s.who}",
                "Item Number": 9000 + (s.no + n) % 23,
                "Quantity": 1,
                "Sold For": f"${money:.2f}",
                "Total Price": f"${s.total:.2f}" if n == 0 else "",
                "Sale Date": f"{s.at:%b-%d-%y}",
            }


@export(refunds=True)
def magento(shop):
    for s, status in mixed(
        shop, ["complete", "processing"], "canceled", "closed", "pending_payment"
    ):
        code, rate = [("EUR", 1), ("PLN", 4)][s.who % 2]
        yield {
            "entity_id": s.no - 7000,
            "state": status,
            "status": status,
            "store_id": 1,
            "customer_id": s.who,
            "base_grand_total": s.total,
            "base_total_refunded": s.refunded or None,
            "grand_total": s.total * rate,
            "total_refunded": s.refunded * rate or None,
            "increment_id": f"00000{s.no}",
            "base_currency_code": "EUR",
            "order_currency_code": code,
            "created_at": s.at,
            "updated_at": s.later(),
        }


@export(refunds=True)
def wc_orders(shop):
    for s, status in mixed(shop, "wc-completed", "wc-failed", "wc-refunded", "wc-checkout-draft"):
        row = {
            "id": s.no,
            "status": status,
            "currency": "EUR",
            "type": "shop_order",
            "tax_amount": 0,
            "total_amount": s.total,
            "customer_id": s.who,
            "billing_email": s.mail,
            "date_created_gmt": s.at,
            "date_updated_gmt": s.later(),
            "parent_order_id": 0,
        }
        yield row
        if back := s.total if status == "wc-refunded" else s.refunded:
            yield row | {
                "id": s.no + 2000,
                "status": "wc-completed",
                "type": "shop_order_refund",
                "total_amount": -back,
                "customer_id": None,
                "billing_email": None,
                "date_created_gmt": s.later(),
                "parent_order_id": s.no,
            }


@export(refunds=True)
def stripe_balance(shop):
    for s in shop:
        for kind, cents, who in (
            ("charge", s.cents, s.who),
            ("refund", -round(100 * s.refunded), s.who),
            ("payout", -9000 * (s.no % 9 == 0), None),
            ("transfer", -700 * (s.no % 11 == 0), s.who),
        ):
            if cents:
                yield {
                    "id": f"txn_{kind[0]}{s.no}",
                    "type": kind,
                    "amount": cents,
                    "fee": 30,
                    "net": cents - 30,
                    "currency": "usd",
                    "created": int(s.at.timestamp()),
                    "customer": who and f"cus_{who}",
                    "status": "available",
                }


@export("parquet")
def stripe_partial_capture(shop):
    for s, status in mixed(shop, "succeeded", "failed"):
        yield {
            "id": f"ch_{s.no}",
            "amount": s.cents + 500 * (s.no % 4 == 0),
            "amount_captured": s.cents * (status != "failed"),
            "amount_refunded": 0,
            "created": s.at,
            "currency": "eur",
            "customer_id": f"cus_{s.who}",
            "status": status,
            "livemode": True,
        }


@export(refunds=True)
def netsuite(shop):
    for s in shop:
        for kind, money in (
            ("Sales Order", s.total),
            ("Invoice", s.total),
            ("Credit Memo", -s.refunded),
        ):
            if money:
                yield {
                    "Internal ID": f"{len(kind)}{s.no}",
                    "Date": f"{s.at.month}/{s.at.day}/{s.at.year}",
                    "Type": kind,
                    "Document Number": f"{kind[:2].upper()}{s.no}",
                    "Name": f"C{s.who} Buyer Inc",
                    "Amount": money,
                }


@export(refunds=True)
def business_central(shop):
    for s in shop:
        for kind, money in (
            ("Invoice", s.total),
            ("Payment", -s.total),
            ("Credit Memo", -s.refunded),
        ):
            if money:
                yield {
                    "Posting Date": s.day,
                    "Document Type": kind,
                    "Document No.": f"{kind[0]}{s.no}",
                    "Customer No.": f"C{s.who}",
                    "Currency Code": ["", "USD"][s.who % 2],
                    "Amount": money * (1 + s.who % 2),
                    "Amount (LCY)": money,
                    "Remaining Amount": 0,
                    "Open": "No",
                }


@export(refunds=True)
def debit_and_credit(shop):
    for s in shop:
        yield {
            "Date": s.day,
            "Customer": f"Buyer {s.who}",
            "Ref": f"I{s.no}",
            "Debit": s.total,
            "Credit": None,
        }
        if s.refunded:
            yield {
                "Date": s.day,
                "Customer": f"Buyer {s.who}",
                "Ref": f"R{s.no}",
                "Debit": None,
                "Credit": s.refunded,
            }


@export()
def zoho_invoices(shop):
    for s, status in mixed(shop, ["Closed", "Overdue"], "Void", "Draft"):
        for n, money in enumerate(s.halves):
            yield {
                "Invoice Date": s.day,
                "Invoice ID": 460000000 + s.no,
                "Invoice Number": f"INV-{s.no}",
                "Invoice Status": status,
                "Customer Name": f"Buyer {s.who}",
                "Customer ID": 46000 + s.who,
                "Item Name": f"Thing {n}",
                "Quantity": 1,
                "Item Price": money,
                "Item Total": money,
                "Total": s.total,
                "Balance": 0,
            }


@export()
def hubspot_deals(shop):
    for s, stage in mixed(shop, "closedwon", "closedlost", "appointmentscheduled"):
        yield {
            "Record ID": s.no,
            "Deal Name": f"Deal {s.no}",
            "Deal Stage": stage,
            "Close Date": s.at,
            "Amount": s.total,
            "Associated Company ID": s.who,
            "Deal owner": f"Rep {s.no % 4}",
        }


@export()
def eventbrite(shop):
    for s, status in mixed(shop, "Eventbrite Completed", "Refunded"):
        for n, money in enumerate(s.halves):
            yield {
                "Order #": s.no,
                "Order Date": s.at,
                "Email": s.mail,
                "Quantity": 1,
                "Ticket Type": ["Adult", "Child"][n],
                "Attendee #": s.no * 10 + n,
                "Order Type": status,
                "Total Paid": money,
                "Attendee Status": "Attending",
            }


@export()
def donations(shop):
    for s, kind in mixed(shop, ["Cash", "Recurring gift payment"], "Pledge"):
        yield {
            "Gift ID": s.no,
            "Constituent ID": s.who,
            "Gift Date": s.day,
            "Gift Type": kind,
            "Gift Amount": s.total,
            "Fund": "General",
        }


@export()
def restaurant(shop):
    for s, voided in mixed(shop, "False", "True"):
        yield {
            "Location": "Main St",
            "Order Id": 900000 + s.no,
            "Order #": s.no % 20,
            "Opened": s.at,
            "# of Guests": 1 + s.no % 4,
            "Server": f"S{s.no % 5}",
            "Customer Phone": f"555010{s.who}",
            "Amount": round(s.total * 0.8, 2),
            "Tip": 0,
            "Total": s.total,
            "Voided": voided,
        }


@export()
def app_store(shop):
    for s, sandbox in mixed(shop, "false", "true"):
        code, rate = [("USD", 1), ("JPY", 150)][s.who % 2]
        yield {
            "app_user_id": f"$anon:{s.who}",
            "store_transaction_id": s.no,
            "start_time": s.at,
            "is_sandbox": sandbox,
            "price_in_usd": s.total,
            "purchased_currency": code,
            "price_in_purchased_currency": round(s.total * rate, 2),
            "refunded_at": None,
        }


@export()
def ride_hailing(shop):
    for s, status in mixed(shop, "completed", "rider_canceled", "driver_canceled"):
        yield {
            "trip_id": f"t{s.no}",
            "rider_id": f"r{s.who}",
            "driver_id": f"d{s.no % 37}",
            "request_time": s.at,
            "pickup_lat": 52 + s.no % 9 / 100,
            "pickup_lng": 13 + s.no % 7 / 100,
            "fare_amount": s.total,
            "trip_status": status,
        }


@export("parquet")
def stitch_append(shop):
    for s, gone in mixed(shop, [None], True):
        for step in range(1 + (s.no % 4 == 0 or bool(gone))):
            last = step == (s.no % 4 == 0 or bool(gone))
            yield {
                "id": s.no,
                "buyer_id": s.who,
                "placed_at": s.at,
                "total_price": s.total + 9 * (not last),
                "_sdc_sequence": s.no * 10 + step,
                "_sdc_batched_at": s.later(step),
                "_sdc_deleted_at": s.later() if gone and last else None,
            }


@export("parquet")
def delta_change_feed(shop):
    for s, last in mixed(shop, "update_postimage", "delete"):
        steps = [
            ("insert", s.total + 2, 1),
            *[("update_preimage", s.total + 2, 2)] * (last != "delete"),
            (last, s.total, 2),
        ]
        for kind, money, version in steps:
            yield {
                "order_id": s.no,
                "customer_id": s.who,
                "order_date": s.day,
                "amount": money,
                "_change_type": kind,
                "_commit_version": version,
            }


@export()
def overlapping_exports(shop):
    for s in [*shop[:150], *shop[120:]]:
        for n, money in enumerate(s.halves):
            yield {
                "OrderNo": s.no,
                "CustID": s.who,
                "OrderDate": s.day,
                "SKU": f"S{(s.no + n) % 17}",
                "Qty": 1,
                "UnitPrice": money,
            }


@export()
def status_history(shop):
    for s, last in mixed(shop, "delivered", "cancelled"):
        for step, status in enumerate(["pending", "paid", last]):
            yield {
                "order_id": s.no,
                "customer_id": s.who,
                "timestamp": s.at + timedelta(hours=step),
                "status": status,
                "amount": s.total,
            }


@export()
def joined_with_payments(shop):
    for s in shop:
        for n, money in enumerate(s.halves, 1):
            yield {
                "order_id": f"o{s.no}",
                "customer_id": f"x{s.no}",
                "customer_unique_id": f"u{s.who}",
                "order_status": "delivered",
                "order_purchase_timestamp": s.at,
                "payment_sequential": n,
                "payment_type": ["voucher", "credit_card"][n % 2],
                "payment_value": money,
            }


@export(sep=";", decimal=",", refunds=True)
def swedish_invoices(shop):
    for s, void in mixed(shop, "Nej", "Ja"):
        for number, money in (s.no, s.total), (s.no + 2000, -s.refunded):
            if money:
                yield {
                    "Fakturanr": number,
                    "Kundnr": s.who,
                    "Fakturadatum": s.day,
                    "Förfallodatum": s.later(30).date(),
                    "Totalt": money,
                    "Makulerad": void,
                }


@export(sep=";", decimal=",")
def russian_crm(shop):
    for s, status in mixed(shop, ["Выполнен", "Передан в доставку"], "Отменён", "Недозвон"):
        yield {
            "Номер заказа": s.no,
            "Дата заказа": f"{s.at:%d.%m.%Y}",
            "Телефон клиента": f"+7900555{s.who}",
            "Сумма заказа": s.total,
            "Статус заказа": status,
        }


@export(sep=";", decimal=",")
def brazilian_erp(shop):
    for s, status in mixed(shop, "Atendido", "Cancelado"):
        for n, money in enumerate(s.halves):
            yield {
                "Nº do Pedido": s.no,
                "Data": f"{s.at:%d/%m/%Y}",
                "CPF/CNPJ": f"123.456.{s.who}-00",
                "Situação": status,
                "Código": f"P{(s.no + n) % 19}",
                "Quantidade": 1,
                "Valor Unitário": money,
            }


@export()
def vietnamese_shop(shop):
    for s, status in mixed(shop, "Hoàn thành", "Đã hủy"):
        yield {
            "Mã đơn hàng": f"DH{s.no}",
            "Ngày đặt hàng": s.at,
            "Người mua": f"kh{s.who}",
            "Trạng thái": status,
            "Tổng tiền": s.total,
        }


@export()
def indonesian_shop(shop):
    for s in shop:
        yield {
            "Tanggal": s.day,
            "Pelanggan": f"PLG-{s.who}",
            "Kota": ["Bandung", "Medan"][s.who % 2],
            "Jumlah Bayar": s.total,
        }


@export(refunds=True)
def chinese_members(shop):
    for s in shop:
        for kind, money in (
            ("消费", s.total),
            ("退款", s.refunded),
            ("充值", 200.0 * (s.no % 6 == 0)),
        ):
            if money:
                yield {
                    "流水号": f"{len(kind)}{ord(kind[0])}{s.no}",
                    "会员卡号": 880000 + s.who,
                    "交易时间": s.at,
                    "交易类型": kind,
                    "交易金额": money,
                }


@export()
def japanese_till(shop):
    for s, void in mixed(shop, "0", "1"):
        yield {
            "取引ID": s.no,
            "取引日時": f"{s.at:%Y/%m/%d %H:%M}",
            "取消区分": void,
            "会員コード": f"M{s.who}",
            "小計": s.total,
            "合計": s.total,
            "店舗ID": 1,
        }


@export()
def staff_and_samples(shop):
    for s, flag in mixed(shop, "0", "1"):
        yield {
            "sale_id": s.no,
            "client": f"Buyer {s.who}",
            "sold_on": s.day,
            "revenue": s.total,
            "is_internal": flag,
            "archived": 0,
        }


@export()
def micros_and_subtotals(shop):
    for s in shop:
        yield {
            "transaction_id": s.no,
            "account_id": f"a{s.who}",
            "transaction_time": s.at,
            "amount_micros": s.cents * 10_000,
            "currency_code": "EUR",
        }


@export()
def random_order_codes(shop):
    for s in shop:
        code = "".join(random.Random(s.no).choices("ABCDEFGHJKLMNPQRSTUVWXYZ3789", k=5))
        code = f"CN7{code[:2]}" if s.no % 80 == 0 else code
        yield {"Order number": code, "Email": s.mail, "Date": s.at, "Total": s.total}


@export()
def walk_ins_by_name(shop):
    for s, name in mixed(shop, "Buyer, B.", "Walk-In, Client"):
        who = s.who if name == "Buyer, B." else 1
        yield {"Sale ID": s.no, "Client ID": who, "Client": name, "Date": s.at, "Total": s.total}


@export()
def net_and_gross_totals(shop):
    for s in shop:
        totals = {"total_net_amount": round(s.total / 1.2, 2), "total_gross_amount": s.total}
        yield {"order_id": s.no, "user_email": s.mail, "created_at": s.at, **totals}


@export()
def close_currencies_and_shipping(shop):
    for s in shop:
        code, factor = ("CHF", 0.95) if s.no % 5 == 0 else ("EUR", 1)
        total = s.total * factor
        yield {
            "order_number": s.no,
            "customer_number": s.who,
            "order_date": s.at,
            "amount_total": round(total, 4),
            "position_price": round(total - 4.9 * (s.no % 3 == 0), 4),
            "currency_iso_code": code,
            "currency_factor": factor,
        }
