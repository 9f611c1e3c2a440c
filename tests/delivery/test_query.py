"""The printed SQL gives every customer the published segment, on both databases."""

from datetime import UTC, date, datetime, timedelta

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

NAMES = {1: "O'Brien\\", 2: "<script>alert(1)</script>", 3: "=1+1'; drop table features; --\n{{x}}"}


def untidy_customers(rows=1500):
    rng = np.random.default_rng(0)
    spend = rng.lognormal(4, 1.3, rows)
    spend[:8] = np.nan, np.inf, -np.inf, 0, -250, 1e150, 1e-60, -1e150
    score = rng.normal(50, 9, rows)
    score[8:10] = 1e150, -1e40
    seen = [
        datetime(2026, 3, 1, tzinfo=UTC) - timedelta(hours=h) for h in rng.uniform(0, 200, rows)
    ]
    return pa.table(
        {
            "entity_id": np.arange(rows),
            'Spend "net"': pa.array(spend, mask=rng.random(rows) < 0.05),
            "score": score,
            "order": rng.normal(0, 1, rows).astype(np.float32),
            "plan": pa.array(rng.choice(["free", "it's pro"], rows), mask=rng.random(rows) < 0.1),
            "is_member": rng.random(rows) < 0.4,
            "last_seen": pa.array(seen, mask=rng.random(rows) < 0.1),
            "joined": [date(2025, 1, 1) + timedelta(int(d)) for d in rng.integers(0, 400, rows)],
            "birth_year": rng.integers(1950, 2005, rows),
        }
    )


def run_on(project, features, settings, source=""):
    project.write(features, "rows.parquet")
    project.job.write_text(
        f'[source]\npath = "rows.parquet"\nid = "entity_id"\n{source}\n{settings}'
    )
    project("run", "--as-of", "2026-03-01")


def assert_both_agree(project, server, features):
    published = project.query(
        "select entity_id, segment_id, segment_name from current_assignments order by 1"
    )
    assert len({segment for _, segment, _ in published}) > 1
    query = project("sql")
    with duckdb.connect() as connection:
        connection.register("features", features)
        assert sorted(connection.execute(query).fetchall()) == published
    server.load("features", features)
    assert sorted(server.rows(query)) == published
    assert sorted(server.rows(project("sql", "--dialect", "postgres"))) == published


def test_orders_with_names_that_look_like_code(project, server):
    project.shop("".join(f"[segments.{n}]\nname = '''{name}'''\n" for n, name in NAMES.items()))
    project("run")
    names = project.query("select segment_id, segment_name from current_segments")
    assert NAMES.items() <= set(names)
    assert_both_agree(project, server, pq.read_table("segments/current/features.parquet"))


def test_the_rfm_grid(project, server):
    project.shop('algorithm = "rfm"')
    project("run")
    assert_both_agree(project, server, pq.read_table("segments/current/features.parquet"))


@pytest.mark.parametrize(
    ("features", "model"),
    [
        ("", ""),
        ('scale = "robust"\npca = 4', ""),
        ("", 'algorithm = "gmm"'),
        ("", 'algorithm = "kmedoids"\nmetric = "manhattan"'),
    ],
)
def test_gaps_extremes_categories_and_dates(project, server, features, model):
    table = untidy_customers()
    use = ["days_since_last_seen", "days_since_joined", "age", *table.column_names[1:6]]
    settings = f"[features]\nuse = {use}\n{features}\n[model]\nk = 5\n{model}"
    run_on(project, table, settings, 'timezone = "Pacific/Auckland"')
    assert_both_agree(project, server, table)


def test_ties_between_modes_fall_the_same_way(project, server):
    rng = np.random.default_rng(1)
    answers = {f"answer {n}": rng.choice(list("abc"), 600) for n in range(5)}
    table = pa.table(
        {"entity_id": range(600), "region_code": rng.choice([1.0, 2.0], 600), **answers}
    )
    run_on(project, table, '[model]\nk = 6\nalgorithm = "kmodes"')
    assert_both_agree(project, server, table)


def test_balanced_zones_and_places_that_are_nowhere(project, server):
    places = np.random.default_rng(2).normal([51.5, -0.1], [0.05, 0.1], (600, 2))
    places[:4] = (0, 0), (95, 3), (np.nan, 1), (51, np.inf)
    table = pa.table({"entity_id": range(600), "lat": places[:, 0], "lon": places[:, 1]})
    run_on(project, table, "[model]\nk = 6\nbalance = true", 'latitude = "lat"\nlongitude = "lon"')
    assert [project.segment_of()[row] for row in range(4)] == [None] * 4
    assert_both_agree(project, server, table)


@pytest.mark.parametrize(
    ("width", "model"), [(200, "k = 4"), (6, "k = 50"), (60, 'k = 3\nalgorithm = "gmm"')]
)
def test_many_features_or_many_segments(project, server, width, model):
    columns = np.random.default_rng(3).normal(size=(width, 600))
    table = pa.table({"entity_id": range(600), **{f"m{n}x": c for n, c in enumerate(columns)}})
    run_on(project, table, f"[model]\n{model}")
    assert_both_agree(project, server, table)


def test_a_model_of_stored_points_is_refused(project):
    rng = np.random.default_rng(4)
    x, y = rng.normal(0, 0.3, (2, 300)) + np.repeat([0, 9], 150)
    table = pa.table({"entity_id": range(300), "width": x, "height": y})
    run_on(project, table, '[model]\nalgorithm = "dbscan"')
    assert "A dbscan model has no form in SQL" in project("sql", status=2)
    assert project.last.out == ""


@pytest.mark.parametrize("name", ["entity_id", "Entity_ID"])
def test_features_named_like_the_querys_own_columns(project, server, name):
    names = [name, "x3", "x1", "features", "segment_id", "label", "place", "centre"]
    columns = dict(zip(names, np.random.default_rng(5).normal(size=(8, 300)), strict=True))
    project.write(pa.table({"id": range(300), **columns}), "rows.parquet")
    source = '[source]\npath = "rows.parquet"\nid = "id"'
    project.job.write_text(f"{source}\n[features]\nuse = {names}\n[model]\nk = 4")
    project("run")
    documented = duckdb.sql("from (select id as entity_id, * from 'rows.parquet')")
    assert_both_agree(project, server, features := documented.to_arrow_table())

    with duckdb.connect() as connection, pytest.raises(duckdb.BinderException, match="x1"):
        connection.register("features", features.drop_columns("x1")).execute(project("sql"))
    project.write(pa.table(columns), "nameless.parquet")
    project("assign", "nameless.parquet", "-o", "scored.parquet")
    assert pq.read_table("scored.parquet")["entity_id"].to_pylist() == list(range(1, 301))
