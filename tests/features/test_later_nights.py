"""A night that builds on earlier ones equals a full computation, and reads only what changed."""

import os
import random
import shutil
import uuid
from datetime import date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from segmill.sources import lines
from segmill.sources.lines import day_number
from tests.features.nights import DecayedSums, Nights, orders_of, shrink, worked_out

START, HISTORY_DAYS = datetime(2026, 1, 1), 40
IDS = {
    "dense": (pa.int32(), lambda n: n - 5),
    "sparse": (pa.int64(), lambda n: (n - 20) * 10**16),
    "text": (pa.string(), lambda n: ["", "c", "customer-eu-000", "customer-é"][n % 4] + str(n)),
    "float": (pa.float64(), lambda n: n / 2),
    "decimal": (pa.decimal128(25, 0), lambda n: Decimal(n**3)),
    "uuid": (pa.uuid(), lambda n: uuid.UUID(int=n * 3**76 % 2**128)),
}


class Lake:
    """A folder of order lines, and a plain list of what each file holds."""

    def __init__(self, project, seed=0, ids="dense", text_orders=False, window=20):
        self.project, self.random, self.window = project, random.Random(seed), window
        (self.id_type, self.id_of), self.text_orders = IDS[ids], text_orders
        self.files, self.orders, self.writes, self.day = {}, 0, 0, -1
        for _ in range(HISTORY_DAYS):
            self.next_day()
        mapping = {"id": "customer", "time": "time", "amount": "amount", "order": "number"}
        project.set(source={"path": "lake", **mapping}, features={"window_days": window})
        self.nights = Nights(project, DecayedSums())

    @property
    def as_of(self):
        return START.date() + timedelta(self.day)

    @property
    def rows(self):
        return [row for rows in self.files.values() for row in rows]

    def order(self, day):
        self.orders += 1
        number = f"{self.orders * 7919 % 10007:x}-o" if self.text_orders else self.orders
        customer = self.id_of(self.random.randrange(30 + self.day // 2))
        amounts = [self.random.randint(-3000, 9000) / 100 for _ in range(self.random.randint(1, 3))]
        return [(customer, START + timedelta(day, 3600), amount, number) for amount in amounts]

    def write(self, name, rows):
        self.files[name], self.writes = rows, self.writes + 1
        customers, *others = zip(*rows, strict=True) if rows else [()] * 4
        if self.id_type == pa.uuid():
            customers = [customer and customer.bytes for customer in customers]
        types = self.id_type, pa.timestamp("us"), pa.float64()
        types += (pa.string() if self.text_orders else pa.int64(),)
        columns = list(map(pa.array, (customers, *others), types, strict=True))
        (folder := self.project.folder / "lake").mkdir(parents=True, exist_ok=True)
        table = pa.table(columns, ["customer", "time", "amount", "number"])
        pq.write_table(table, folder / name, row_group_size=self.random.choice([30, 1000]))
        os.utime(folder / name, (self.writes, self.writes))

    def next_day(self):
        self.day += 1
        self.write(self.file_of(self.day), [row for _ in range(5) for row in self.order(self.day)])

    def file_of(self, day):
        return f"{day:03}.parquet"

    def add(self, rows):
        self.write(f"late-{self.writes}.parquet", rows)

    def remove(self, name):
        (self.project.folder / "lake" / name).unlink()
        return self.files.pop(name)

    def compact(self, names):
        rows = [row for name in names for row in self.remove(name)]
        self.add(self.random.sample(rows, len(rows)))

    def disturb(self):
        pick = self.random
        recent = sorted(
            self.files,
            key=lambda name: max((r[1] or START for r in self.files[name]), default=START),
        )
        name = pick.choice(recent[-4:] if pick.random() < 0.8 else recent)
        rows = self.files[name] or self.order(self.day)
        customer, time, amount, number = rows[place := pick.randrange(len(rows))]
        others, now = rows[:place] + rows[place + 1 :], START + timedelta(self.day)
        new = self.order(pick.randrange(self.day + 3))
        faulty = [(None, now, 1.0, None), (customer, None, 2.0, None), (customer, now, None, None)]
        pick.choice(
            [
                lambda: self.add(new),
                lambda: self.add(faulty + [(customer, time, 5.0, None)] * 2),
                lambda: self.add([(customer, now, -(amount or 0), number)]),
                lambda: self.add(rows),
                lambda: self.write(name, rows + new),
                lambda: self.write(name, others),
                lambda: self.write(name, []),
                lambda: self.write(name, [*others, (customer, time, 70_000.5, number)]),
                lambda: self.write(name, [*others, (new[0][0], time, amount, number)]),
                lambda: self.write(name, [*others, (customer, new[0][1], amount, number)]),
                lambda: self.write(name, [*others, (customer, time, amount, new[0][3])]),
                lambda: self.remove(name),
                lambda: self.compact(pick.sample(recent, min(8, len(recent)))),
            ]
        )()

    def check_night(self):
        assert self.nights.run(self.as_of) == worked_out(self.rows, self.as_of, self.window)


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    shrink(monkeypatch)


@pytest.fixture
def opened(monkeypatch):
    """The names of the source's files whose rows are read."""
    names, query = set(), lines._query

    def watched(table, parts, *others):
        names.update(table.files[part.file].rsplit("/")[-1] for part in parts)
        return query(table, parts, *others)

    monkeypatch.setattr(lines, "_query", watched)
    return names


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEGMILL_TEST_SEEDS", len(IDS)))))
def test_every_night_equals_a_full_computation_whatever_happens_to_the_files(project, seed):
    window = [20, 1000, 2, 33, 9][seed % 5]
    lake = Lake(project, seed, list(IDS)[seed % len(IDS)], seed % 4 > 1, window)
    checkpoints = []
    for _ in range(14):
        lake.check_night()
        checkpoints.append(lake.nights.wrote_checkpoint)
        for _ in range(lake.random.choice([0, 1, 1, 1, 2])):
            lake.next_day()
        for _ in range(lake.random.choice([0, 1, 1, 2])):
            lake.disturb()
    assert checkpoints[0]
    assert not all(checkpoints)


CHANGES = {
    "nothing": lambda lake: None,
    "late rows of a closed day": lambda lake: lake.add(lake.order(25) + lake.order(3)),
    "a late order with an old number": lambda lake: lake.add(
        [(lake.id_of(7), START, 5.0, None), (lake.id_of(99), START, 1.0, lake.rows[0][3])]
    ),
    "a corrected open day": lambda lake: lake.write("038.parquet", lake.files["038.parquet"][1:]),
    "a refund of an open order": lambda lake: lake.add(
        [(*lake.rows[-1][:2], -9.0, lake.rows[-1][3])]
    ),
    "a compaction": lambda lake: lake.compact(list(lake.files)[:30]),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("ids", ["dense", "text"])
def test_only_new_and_changed_files_are_read(project, opened, ids, change):
    lake = Lake(project, ids=ids, text_orders=ids == "text")
    lake.check_night()
    before = dict(lake.files)
    change(lake)
    lake.next_day()
    opened.clear()
    lake.check_night()
    assert opened == {name for name, rows in lake.files.items() if rows != before.get(name)}


def test_a_source_whose_older_rows_keep_changing_stops_costing_a_full_read(project):
    lake, checkpoints = Lake(project), []
    for _ in range(4):
        lake.check_night()
        checkpoints.append(lake.nights.wrote_checkpoint)
        name = lake.file_of(lake.day - 8)
        lake.write(name, lake.files[name][1:])
        lake.next_day()
    assert checkpoints == [True, True, False, False]


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[60] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        shutil.rmtree,
        lambda folder: flip_a_bit(folder / "totals-0001.parquet"),
        lambda folder: (folder / "recent-0000.parquet").write_bytes(b""),
    ],
    ids=["pruned", "one bit", "emptied"],
)
def test_the_source_stands_in_for_history_that_is_lost(project, damage):
    lake = Lake(project)
    for night in range(4):
        lake.check_night()
        assert lake.nights.wrote_checkpoint == (night in (0, 2))
        lake.next_day()
        if night == 1:
            damage(project.store / "1" / "history")


def test_another_window_is_not_built_on_the_old_one(project):
    lake = Lake(project)
    lake.check_night()
    lake.window = 17
    project.set(features={"window_days": 17})
    lake.check_night()


@pytest.mark.parametrize("share", [0.25, 1], ids=["kept", "read from the source"])
def test_a_sample_has_all_the_orders_of_its_customers(project, opened, share):
    lake = Lake(project)
    lake.check_night()
    lake.next_day()
    lake.check_night()
    opened.clear()
    sample, cutoff = lake.nights.history.sample(share), date(2026, 2, 9)
    customer, day, total = sample.orders(day_number(cutoff))
    found = {
        tuple(
            sorted(zip(day_number(cutoff) - day[customer == n], total[customer == n], strict=True))
        )
        for n in set(customer)
    }
    everyone = {
        tuple(sorted((age, float(sum(amounts))) for age, amounts in orders))
        for orders in orders_of(lake.rows, cutoff).values()
    }
    assert found <= everyone
    assert len(found) == pytest.approx(share * len(everyone), rel=0.5 * (share < 1))
    assert list(day) == sorted(day)
    assert bool(opened) == (share == 1)


def test_a_condition_on_another_file_is_applied_anew_each_night(project):
    project.orders(pa.table({"customer_id": [1, 2], "ordered_at": [START] * 2, "amount": [5, 7]}))
    staff, nights = project.folder / "staff.parquet", Nights(project)
    project.set(source={"where": f"customer_id not in (\n    select id from '{staff}')"})
    for left_out, kept in (1, 2), (2, 1):
        pq.write_table(pa.table({"id": [left_out]}), staff)
        assert list(nights.run(START.date())) == [kept]


def test_a_sample_is_drawn_although_some_shards_have_no_recent_orders(project, monkeypatch):
    shrink(monkeypatch)
    days = [datetime(2026, 1, 1) + timedelta(row // 10) for row in range(900)]
    rows = {"customer_id": [row // 3 for row in range(900)], "ordered_at": days, "amount": 1.0}
    nights = Nights(project.orders(pd.DataFrame(rows)))
    nights.run(date(2026, 4, 1))
    customer, _, total = nights.history.sample(0.1).orders(day_number(date(2026, 4, 1)))
    assert total.sum() == 3 * len(set(customer)) > 0
