"""Real Delta Lake and Iceberg tables, written by their own libraries."""

import json
import os
import shutil
import struct
import sys
import zlib
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg import manifest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.typedef import Record
from pyiceberg.utils.config import Config
from pyroaring import BitMap64

from segmill.errors import InputError, TransientError
from segmill.runtime import filesystem
from tests.servers import free_port
from tests.store.test_s3 import MINIO, server  # noqa: F401

ORDERS = {"id": "customer_id", "time": "ordered_at", "amount": "amount"}
TOTALS = "count(*), sum(amount)"


def orders(first, last):
    """Order n is worth n."""
    numbers = range(first, last + 1)
    times = [datetime(2026, 1, 1, 23, tzinfo=UTC) + timedelta(n) for n in numbers]
    return pa.table(
        {
            "order_id": numbers,
            "customer_id": [f"c{n % 30}" for n in numbers],
            "ordered_at": times,
            "day": [time.date() for time in times],
            "shop": [["007", "a b/c"][n % 2] for n in numbers],
            "amount": [float(n) for n in numbers],
        }
    )


# Orders 1 to 100, less 1 to 10, with 1,000 added to order 100.
CHANGED = [(90, 5050 - 55 + 1000)]


def changed_delta(place, storage_options=None, **options):
    for batch in orders(1, 50), orders(51, 100):
        write_deltalake(place, batch, mode="append", storage_options=storage_options, **options)
    table = DeltaTable(place, storage_options=storage_options)
    table.optimize.compact()
    table.update({"amount": "amount + 1000"}, predicate="order_id = 100")
    table.delete("order_id <= 10")
    return pa.table(table.scan())


def iceberg(folder, warehouse=None, **properties):
    catalog = SqlCatalog(
        "shop",
        uri=f"sqlite:///{folder}/.catalog",
        warehouse=warehouse or f"file://{folder}",
        **properties,
    )
    catalog.create_namespace_if_not_exists("sales")
    table = catalog.create_table("sales.orders", orders(1, 1).schema)
    table.append(orders(1, 50))
    table.append(orders(51, 100))
    return table


def changed_iceberg(*arguments, **properties):
    table = iceberg(*arguments, **properties)
    table.overwrite(table.scan().to_arrow())
    table.overwrite(orders(100, 100).set_column(5, "amount", [[1100.0]]), "order_id = 100")
    table.delete("order_id <= 10")
    return table


def totals(rows):
    return [(len(rows), pc.sum(rows["amount"]).as_py())]


@pytest.mark.parametrize(
    ("options", "settings", "in_place"),
    [
        ({}, {}, True),
        ({"partition_by": ["shop"]}, {}, True),
        ({"partition_by": ["shop"]}, {"category": "shop"}, True),
        ({"configuration": {"delta.columnMapping.mode": "name"}}, {"category": "shop"}, False),
    ],
)
def test_a_changed_delta_table_counts_each_order_once(
    opened, select, tmp_path, options, settings, in_place
):
    theirs = changed_delta(tmp_path / "my orders", **options)
    rows = opened(path="my orders", **ORDERS | settings)
    assert select(rows, TOTALS) == totals(theirs) == CHANGED
    assert ("my orders" in rows.files[0]) == in_place
    if settings:
        assert select(rows, "distinct shop", "order by 1") == [("007",), ("a b/c",)]


def test_a_partition_value_has_the_tables_type(opened, select, tmp_path):
    rows = orders(1, 2).set_column(4, "shop", [["7", "8"]])
    write_deltalake(tmp_path / "orders", rows, partition_by=["shop", "day"])
    read = opened(path="orders", id="shop", time="day", amount="amount")
    assert select(read, "shop, day", "order by 1") == [
        ("7", date(2026, 1, 2)),
        ("8", date(2026, 1, 3)),
    ]


def first_commit(folder):
    lines = (folder / "_delta_log" / f"{0:020}.json").read_text().splitlines()
    return {kind: action for line in lines for kind, action in json.loads(line).items()}


def commit(folder, version, *actions):
    (folder / "_delta_log").mkdir(parents=True, exist_ok=True)
    (folder / "_delta_log" / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def test_the_delta_log_says_where_files_are_and_what_they_hold(opened, select, tmp_path):
    write_deltalake(folder := tmp_path / "orders", orders(1, 1), partition_by=["shop"])
    first = first_commit(folder)
    add = first.pop("add")
    header = [{kind: action} for kind, action in first.items()]
    commit(folder, 0, *header, {"add": add | {"partitionValues": {"shop": "other"}}})
    assert select(opened(path="orders", category="shop", **ORDERS), "shop") == [("other",)]
    shallow = {"add": add | {"path": f"{folder.as_uri()}/{add['path']}"}}
    commit(tmp_path / "clone", 0, *header, shallow)
    assert select(opened(path="clone", **ORDERS), TOTALS) == [(1, 1)]
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    features = {"readerFeatures": ["future"], "writerFeatures": ["future"]}
    commit(folder, 1, {"protocol": versions | features})
    with pytest.raises(InputError, match="cannot be read"):
        opened(path="orders", **ORDERS)


@pytest.mark.parametrize("is_table", [True, False])
def test_sparks_times_are_utc_among_other_writers_files(opened, select, tmp_path, is_table):
    write_deltalake(folder := tmp_path / "orders", orders(1, 1))
    file = folder / "spark.parquet"
    pq.write_table(orders(2, 2), file, use_deprecated_int96_timestamps=True, store_schema=False)
    add = first_commit(folder)["add"] | {"path": file.name, "size": file.stat().st_size}
    commit(folder, 1, {"add": add | {"stats": None}})
    if not is_table:
        shutil.rmtree(folder / "_delta_log")
    rows = opened(path="orders", timezone="Asia/Tokyo", **ORDERS)
    assert rows.types["ordered_at"] == "TIMESTAMP WITH TIME ZONE"
    assert select(rows, "hour(ordered_at)") == [(23,), (23,)]


def test_a_deletion_vector_is_applied(opened, select, tmp_path):
    """The library cannot write one, so this one is built as the Delta protocol says."""
    folder = tmp_path / "orders"
    write_deltalake(folder, orders(1, 100), configuration={"delta.enableDeletionVectors": "true"})
    add = first_commit(folder)["add"]
    bitmap = struct.pack("<i", 1681511377) + BitMap64(range(10)).serialize()
    vector = folder / "deleted.bin"
    vector.write_bytes(
        struct.pack(f">bi{len(bitmap)}sI", 1, len(bitmap), bitmap, zlib.crc32(bitmap))
    )
    where = {"storageType": "p", "pathOrInlineDv": vector.as_uri(), "offset": 1}
    deleted = {**where, "sizeInBytes": len(bitmap), "cardinality": 10}
    remove = {"remove": {"path": add["path"], "dataChange": True}}
    commit(folder, 1, remove, {"add": add | {"deletionVector": deleted}})
    assert select(opened(path="orders", **ORDERS), TOTALS) == [(90, 5050 - 55)]


def test_a_changed_iceberg_table_counts_each_order_once(opened, select, tmp_path):
    table = changed_iceberg(tmp_path)
    rows = opened(path="sales/orders", **ORDERS)
    assert select(rows, TOTALS) == totals(table.scan().to_arrow()) == CHANGED
    assert all("sales/orders/data" in file for file in rows.files)
    [first] = (tmp_path / "sales/orders/metadata").glob("00001-*")
    assert select(opened(path=str(first), **ORDERS), TOTALS) == [(50, 1275)]


def test_an_iceberg_column_is_known_by_its_id(opened, select, tmp_path):
    table = iceberg(tmp_path)
    with table.update_schema() as schema:
        schema.rename_column("amount", "old_amount")
    with table.update_schema() as schema:
        schema.add_column("amount", table.schema().find_type("old_amount"))
    assert select(opened(path="sales/orders", **ORDERS), TOTALS) == [(100, None)]
    renamed = opened(path="sales/orders", **ORDERS | {"amount": "old_amount"})
    assert select(renamed, "sum(old_amount)") == [(5050,)]


def test_iceberg_names_that_differ_in_case_are_two_columns(opened, select, tmp_path):
    table = iceberg(tmp_path)
    with table.update_schema() as schema:
        schema.rename_column("amount", "old")
    with table.update_schema() as schema:
        schema.add_column("Amount", table.schema().find_type("old"))
    rows = orders(1, 1).rename_columns({"amount": "old"}).append_column("Amount", [[7.0]])
    pq.write_table(rows.cast(table.schema().as_arrow()), first := tmp_path / "a.parquet")
    table.add_files([first.as_uri()])
    assert select(opened(path="sales/orders", **ORDERS), "sum(amount)") == [(7,)]


@pytest.fixture
def configure(monkeypatch, tmp_path):
    """Gives pyiceberg a catalog, which it otherwise looks for only when it is imported."""

    def configure(name="shop", **properties):
        for key, value in {"uri": f"sqlite:///{tmp_path}/.catalog", **properties}.items():
            monkeypatch.setenv(f"PYICEBERG_CATALOG__{name}__{key}".upper(), value)
        monkeypatch.setattr("pyiceberg.catalog._ENV_CONFIG", Config())

    return configure


def test_a_backfill_reads_what_the_catalog_has_committed(project, configure, tmp_path):
    changed_iceberg(tmp_path)
    # A writer that died before its commit leaves the metadata file with the highest number.
    metadata = tmp_path / "sales/orders/metadata"
    shutil.copy(*metadata.glob("00001-*"), metadata / "00099-died.metadata.json")
    configure()
    project.job.unlink()
    assert project.cli("init", "iceberg://shop/sales.orders").status == 0
    project.ok("backfill", "--from", "2026-04-09", "--to", "2026-04-10")
    spend = "select sum(orders), sum(spend) from features group by as_of order by as_of"
    assert project.query(spend) == [(88, sum(range(11, 99))), (89, sum(range(11, 100)))]
    assert not any(b"sqlite:" in content for content in project.files().values())


def test_a_catalogs_faults_are_named(opened, select, configure, tmp_path):
    iceberg(tmp_path)
    configure()
    query = "select * from orders anti join 'iceberg://shop/sales.orders' b on b.amount = 0"
    in_query = opened(path="iceberg://shop/sales.orders", query=query, **ORDERS)
    assert select(in_query, TOTALS) == [(100, 5050)]
    assert "Only its catalog knows" in opened(path="sales/orders", **ORDERS).notes[0]
    for path, message in {
        "iceberg://shops/sales.orders": 'no catalog "shops".*Did you mean "shop"',
        "iceberg://shop/sales.order": "has no table sales.order",
        "iceberg://orders": "is written as",
    }.items():
        with pytest.raises(InputError, match=message):
            opened(path=path, **ORDERS)
    configure("odd", uri="odd://ann:hunter2@127.0.0.1")
    with pytest.raises(InputError, match="cannot be read") as refusal:
        opened(path="iceberg://odd/sales.orders", **ORDERS)
    assert refusal.value.private.endswith("odd://***@127.0.0.1")
    configure("down", uri=f"http://127.0.0.1:{free_port()}")
    with pytest.raises(TransientError, match="did not answer"):
        opened(path="iceberg://down/sales.orders", **ORDERS)


def add_delete_file(table, content, rows, file, monkeypatch):
    """The library reads delete files and has no call that writes one."""
    pq.write_table(rows, file)
    deletes = manifest.DataFile.from_args(
        content=content,
        file_path=str(file),
        file_format=manifest.FileFormat.PARQUET,
        partition=Record(),
        record_count=len(rows),
        file_size_in_bytes=file.stat().st_size,
    )
    monkeypatch.setattr(
        manifest.ManifestWriterV2, "content", lambda _: manifest.ManifestContent.DELETES
    )
    with table.transaction() as change, change.update_snapshot().fast_append() as snapshot:
        snapshot.append_data_file(deletes)


def test_position_deletes_are_applied_and_equality_deletes_refused(
    opened, select, tmp_path, monkeypatch
):
    table, kinds = iceberg(tmp_path), manifest.DataFileContent
    [task] = table.scan("order_id = 1").plan_files()
    positions = pa.table({"file_path": [task.file.file_path] * 10, "pos": range(10)})
    add_delete_file(table, kinds.POSITION_DELETES, positions, tmp_path / "p.parquet", monkeypatch)
    rows = opened(path="sales/orders", **ORDERS)
    assert select(rows, TOTALS) == totals(table.scan().to_arrow()) == [(90, 5050 - 55)]
    keys = pa.table({"order_id": [20]})
    add_delete_file(table, kinds.EQUALITY_DELETES, keys, tmp_path / "e.parquet", monkeypatch)
    with pytest.raises(InputError, match="equality deletes"):
        opened(path="sales/orders", **ORDERS)


def test_a_rival_for_the_latest_iceberg_version_is_refused(opened, tmp_path):
    table = iceberg(tmp_path)
    [latest] = (tmp_path / "sales/orders/metadata").glob("00002-*")
    shutil.copy(latest, latest.with_name("00002-failed.metadata.json"))
    with pytest.raises(InputError, match="only the table's catalog knows"):
        opened(path="sales/orders", **ORDERS)
    for file in [*latest.parent.glob("*.json")]:
        if file != latest:
            file.unlink()
    table.catalog.drop_table(table.name())
    table.catalog.create_table("sales.orders", orders(1, 1).schema)
    with pytest.raises(InputError, match="only the table's catalog knows"):
        opened(path="sales/orders", **ORDERS)


def test_a_lake_table_is_never_read_as_loose_files(opened, select, tmp_path, monkeypatch):
    changed_delta(tmp_path / "lake/orders")
    iceberg(tmp_path)
    for path in "lake", "lake/orders/*.parquet", "sales/orders/data", "sales/**/*.parquet":
        with pytest.raises(InputError, match="Set path to that folder itself"):
            opened(path=path, **ORDERS)
    with pytest.raises(InputError, match="Set path to that folder itself"):
        opened(path=None, query="from read_parquet('lake/orders/*.parquet')", **ORDERS)
    joined = "select * from orders where order_id in (select order_id from 'sales/orders')"
    assert select(opened(path="lake/orders", query=joined, **ORDERS), TOTALS) == CHANGED
    monkeypatch.setitem(sys.modules, "deltalake", None)
    monkeypatch.setitem(sys.modules, "pyiceberg.io.pyarrow", None)
    for path, extra in ("lake/orders", "delta"), ("sales/orders", "iceberg"):
        with pytest.raises(InputError, match=rf"segmill\[{extra}\]"):
            opened(path=path, **ORDERS)


def test_init_then_run_on_a_delta_table(project):
    changed_delta(project.folder / "orders")
    project.job.unlink()
    assert project.cli("init", project.folder / "orders").status == 0
    project.ok("run")
    assert project.query("select sum(orders), sum(spend) from current_features") == CHANGED


@pytest.mark.skipif(not MINIO, reason="needs MinIO: run scripts/install-minio")
def test_tables_and_files_without_an_extension_in_a_bucket(
    server,  # noqa: F811
    opened,
    select,
    tmp_path,
    configure,
    monkeypatch,
):
    changed_delta("s3://shop/delta", {"allow_http": "true"})
    s3 = {
        "py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO",
        "s3.endpoint": os.environ["AWS_ENDPOINT_URL"],
    }
    changed_iceberg(tmp_path, "s3://shop/iceberg", **s3)
    for path in "s3://shop/delta", "s3://shop/iceberg/sales/orders/":
        assert select(opened(path=path, **ORDERS), TOTALS) == CHANGED
    for access, in_place in ({}, True), ({"s3__endpoint": s3["s3.endpoint"]}, False):
        configure(py_io_impl=s3["py-io-impl"], **access)
        monkeypatch.setattr(filesystem, "_in_use", False)
        rows = opened(path="iceberg://shop/sales.orders", **ORDERS)
        assert (select(rows, TOTALS), "s3://" in rows.files[0]) == (CHANGED, in_place)
    with pytest.raises(InputError, match="Set path to that folder itself"):
        opened(path="s3://shop/delta/*.parquet", **ORDERS)
    with filesystem.for_arrow("s3://shop/env=prod/athena/k=1/20260101_0001_x", "wb") as file:
        pq.write_table(orders(1, 100), file)
    filesystem.use_s3().pipe_file("shop/env=prod/athena/notes.txt", b"x")
    rows = opened(path="s3://shop/env=prod/athena", **ORDERS)
    assert (select(rows, TOTALS), rows.notes) == ([(100, 5050)], ("athena: skipped notes.txt.",))
