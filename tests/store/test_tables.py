import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import silhouette_samples

from tests.project import blobs

GROUPS = [(0, 0), (8, 0), (0, 8)]


def test_the_tables_agree_with_pandas_on_the_features(project, shop):
    project.orders(shop).run()
    rows = project.table("features").merge(project.table("assignments"), on="entity_id")
    segments = project.table("segments").set_index("segment_id")
    grouped = rows.groupby("segment_id")
    assert segments["size"].to_dict() == grouped.size().to_dict()
    np.testing.assert_allclose(segments.share, grouped.size() / len(rows))
    np.testing.assert_allclose(segments.revenue_share, grouped.spend.sum() / rows.spend.sum())
    for feature, profile in project.table("profiles").groupby("feature"):
        expected = grouped[feature].agg(["mean", "std", "median"])
        np.testing.assert_allclose(profile[["mean", "spread", "median"]], expected, atol=1e-9)
        np.testing.assert_allclose(profile["index"], 100 * expected["mean"] / rows[feature].mean())


def test_centroids_distances_silhouettes_and_the_sweep_on_plain_blobs(project):
    rows = blobs(GROUPS)
    project.customers(
        rows, features={"scale": "none", "transform": "none", "outliers": "none"}
    ).run()
    assignments, points = project.table("assignments"), rows[["x", "y"]]
    means = points.groupby(assignments.segment_id).mean()
    centroids = project.table("centroids").pivot(
        index="segment_id", columns="feature", values="value"
    )
    np.testing.assert_allclose(centroids, means, atol=1e-4)
    distances = np.linalg.norm(points - means.loc[assignments.segment_id].to_numpy(), axis=1)
    np.testing.assert_allclose(assignments.distance, distances, atol=1e-4)
    silhouettes = pd.Series(silhouette_samples(points, assignments.segment_id))
    np.testing.assert_allclose(
        project.table("segments").silhouette,
        silhouettes.groupby(assignments.segment_id).mean(),
        atol=1e-4,
    )
    sweep = project.table("k_sweep").set_index("k")
    assert sweep.chosen.to_dict() == {k: k == 3 for k in range(3, 9)}
    assert sweep.inertia[3] == pytest.approx(np.mean(distances**2), rel=1e-3)
    assert sweep.inertia_drop[4] == pytest.approx(1 - sweep.inertia[4] / sweep.inertia[3])
    assert pd.read_parquet(project.store / "models/v1/centroids.parquet").equals(
        project.table("centroids")
    )


def test_migrations_count_movers_arrivals_and_departures(project):
    rows = blobs(GROUPS)
    project.customers(rows).run("2026-01-01")
    a, b, c = (project.segment_of()[who] for who in (0, 300, 600))
    rows.loc[:6, "x"] += 8
    rows.loc[895:, "id"] += 1_000
    run = project.write(rows.drop(range(300, 303))).run("2026-01-02")
    assert set(
        project.query(
            "select movement, from_segment_id, to_segment_id, customers from current_migrations"
        )
    ) == {
        ("stayed", a, a, 293),
        ("stayed", b, b, 297),
        ("stayed", c, c, 295),
        ("moved", a, b, 7),
        ("departed", b, None, 3),
        ("departed", c, None, 5),
        ("arrived", None, c, 5),
    }
    assert run["moved_share"] == 7 / 892


def test_categories_describe_segments_and_dates_become_ages(project):
    rows = blobs(GROUPS).assign(plan=["free"] * 375 + ["paid"] * 525)
    rows["joined"] = pd.Timestamp("2026-01-01") - pd.to_timedelta(rows.id // 300 * 100, "D")
    project.customers(rows).run("2026-01-11")
    middle = f"from current_profiles where segment_id = {project.segment_of()[300]}"
    assert project.query(
        f"select level, mean, is_used {middle} and feature = 'plan' order by 1"
    ) == [("free", 0.25, False), ("paid", 0.75, False)]
    assert project.query(f"select median {middle} and feature = 'days_since_joined'") == [(110,)]


def test_runs_records_settings_versions_source_and_time(project):
    project.customers(blobs(GROUPS), model={"seed": 7}).run("2026-01-01")
    project.write(blobs(GROUPS, seed=1)).run("2026-01-02")
    first, second = project.query(
        "select settings, versions, step_seconds, source_fingerprint from runs order by as_of"
    )
    assert json.loads(first[0])["model"]["seed"] == 7
    assert "duckdb" in json.loads(first[1])
    assert {"extract features", "sweep k", "assign"} <= json.loads(first[2]).keys()
    assert "sweep k" not in json.loads(second[2])
    assert first[3] != second[3]


def test_history_survives_new_features_and_a_new_type_of_id(project, shop):
    numbered = shop.dropna(subset="customer_id").assign(
        customer_id=lambda r: r.customer_id.str[1:].astype(int)
    )
    project.orders(numbered).run("2026-06-29")
    project.write(numbered.astype({"customer_id": str})).set(source={"category": "category"})
    assert project.run("2026-06-30")["moved_share"] < 0.05
    assert project.query(
        "select count(n_categories) > 0 from features group by as_of order by as_of"
    ) == [(False,), (True,)]
