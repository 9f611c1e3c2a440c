import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import haversine_distances

PLACES = {"kind": "locations", "latitude": "lat", "longitude": "lon"}


def towns(centres, size=200, spread=0.02):
    points = np.repeat(centres, size, axis=0) + spread * np.random.default_rng(0).standard_normal(
        (size * len(centres), 2)
    )
    return pd.DataFrame(
        {"id": range(len(points)), "lat": points[:, 0], "lon": (points[:, 1] + 180) % 360 - 180}
    )


def outlines(project):
    return json.loads((project.store / "current" / "zones.geojson").read_text())["features"]


def test_invalid_coordinates_get_no_zone_and_are_counted(project):
    rows = towns([(48.8, 2.3), (45.7, 4.8)])
    rows.loc[:3, ["lat", "lon"]] = [(0, 0), (np.nan, 2), (91, 2), (48, 181)]
    run = project.customers(rows, source=PLACES, model={"k": 2}).run("2026-01-01")
    assert [who for who, zone in project.segment_of().items() if zone is None] == [0, 1, 2, 3]
    assert "no zone to 4 locations" in " ".join(run["notes"])
    assert sorted(zone["size"] for zone in run["segments"]) == [196, 200]
    assert project.run("2026-01-02", "--refit")["moved_share"] == 0


def test_a_zone_can_lie_across_the_antimeridian(project):
    project.customers(
        towns([(-17, 180), (-17, 170)], spread=0.1), source=PLACES, model={"k": 2}
    ).run()
    zone = project.table("segments").set_index("segment_id").loc[project.segment_of()[0]]
    assert zone["size"] == 200
    assert abs(zone.longitude) == pytest.approx(180, abs=0.05)
    assert zone.radius_km < 60
    [geometry] = [
        outline["geometry"] for outline in outlines(project) if outline["id"] == zone.name
    ]
    assert geometry["type"] == "MultiPolygon"
    for [ring] in geometry["coordinates"]:
        assert np.abs(np.array(ring)[:, 0]).max() == 180
        assert np.ptp(np.array(ring)[:, 0]) < 1


def test_distances_radii_loads_and_outlines_in_the_far_north(project):
    rows = towns([(60.17, 24.94), (60.45, 22.27)]).assign(orders=lambda rows: 1.0 + rows.id % 3)
    project.customers(rows, source={**PLACES, "weight": "orders"}, model={"k": 2}).run()
    rows = rows.join(project.table("assignments"))
    for zone, outline in zip(
        project.table("segments").itertuples(),
        sorted(outlines(project), key=lambda o: o["id"]),
        strict=True,
    ):
        members = rows[rows.segment_id == zone.segment_id]
        centre = np.radians([[zone.latitude, zone.longitude]])
        km = 6371.0088 * haversine_distances(np.radians(members[["lat", "lon"]]), centre)[:, 0]
        np.testing.assert_allclose(members.distance, km, atol=1e-3)
        assert (zone.radius_km, zone.load) == pytest.approx(
            (km.max(), members.orders.sum()), abs=1e-3
        )
        assert zone.latitude == pytest.approx(
            np.average(members.lat, weights=members.orders), abs=1e-3
        )
        [ring] = np.array(outline["geometry"]["coordinates"])
        edges, offsets = (
            np.diff(ring, axis=0),
            members[["lon", "lat"]].to_numpy()[:, None] - ring[:-1],
        )
        assert (edges[:, 0] * offsets[..., 1] - edges[:, 1] * offsets[..., 0] >= -1e-12).all()


def test_balanced_zones_have_similar_loads(project):
    rows = pd.concat([towns([(28.6, 77.2)], 900), towns([(28.7, 77.3)], 100)]).assign(
        id=range(1_000)
    )
    project.customers(rows, source=PLACES, model={"k": 4, "balance": True}).run()
    assert project.table("segments").load.between(225, 275).all()


def test_a_wrongly_geocoded_address_takes_no_zone_for_itself(project):
    rows = towns([(28.6, 77.2), (28.7, 77.4)])
    rows.loc[0, ["lat", "lon"]] = 35, 34
    run = project.customers(rows, source=PLACES, model={"k": 2}).run()
    assert sorted(zone["size"] for zone in run["segments"]) in ([200, 200], [199, 201])
    assert [who for who, flagged in project.segment_of("is_outlier").items() if flagged] == [0]
    assert project.table("segments").radius_km.max() < 15


def test_a_load_limit_holds_beyond_the_sample_and_as_demand_shifts(project):
    rows = towns([(28.6, 77.2), (28.6, 77.25)], 4_000).assign(orders=1.0)
    model = {"k": [4, 8], "max_load": 2_000, "sample_size": 2_000}
    project.customers(rows, source={**PLACES, "weight": "orders"}, model=model).run("2026-01-01")
    assert project.table("segments").load.max() <= 2_000
    rows.loc[:3_999, "orders"], rows.loc[4_000:, "orders"] = 1.6, 0.4
    assert "load" in project.write(rows).run("2026-01-02")["refit_reason"]
    assert project.table("segments").load.max() <= 2_000


def test_a_zone_that_has_emptied_is_reported_without_an_outline(project):
    rows = towns([(48.8, 2.3), (45.7, 4.8)])
    project.customers(rows, source=PLACES, model={"k": 2}).run("2026-01-01")
    assert project.write(rows[:200]).cli("run", "--as-of", "2026-01-02").status == 3
    [run] = project.ok("status")["held"]
    project.ok("publish", run["run_id"])
    assert (project.store / "current" / "report.html").read_text().count("<polygon") == 1


def test_a_geocoder_that_starts_to_fail_is_held(project):
    rows = towns([(48.8, 2.3), (45.7, 4.8)])
    project.customers(rows, source=PLACES, model={"k": 2}).run("2026-01-01")
    rows.loc[::4, ["lat", "lon"]] = 0
    outcome = project.write(rows).cli("run", "--as-of", "2026-01-02")
    assert outcome.status == 3
    assert "from 0% to 25%" in outcome.err


def test_coordinates_whose_headers_change_case_stay_in_their_zones(project):
    rows = towns([(48.8, 2.3), (45.7, 4.8)])
    project.customers(rows, source=PLACES, model={"k": 2}).run("2026-01-01")
    assert project.write(rows.rename(columns=str.upper)).run("2026-01-02")["moved_share"] == 0


def names_of(project, *ids):
    return [project.segment_of("segment_name")[who] for who in ids]


def test_zones_are_named_for_the_files_own_cities(project):
    rows = towns([(48.8, 2.3), (53.8, -1.55), (53.96, -1.08)])
    rows["Ship City"] = np.repeat(["Paris", "Leeds", "York"], 200)
    rows.loc[:9, "Ship City"], rows["region"] = None, 7
    run = project.customers(rows, source=PLACES, model={"k": 2}).run()
    assert names_of(project, 0, 200) == ["Paris", "Leeds and York"]
    assert not run["advice"]


def test_zones_within_a_city_are_named_by_direction_and_locality(project):
    rows = towns([(28.5, 77.2), (28.7, 77.2)], spread=0.01).assign(city="Delhi")
    rows["locality"] = [f"Block {n % 50}" for n in range(400)]
    rows.loc[:59, "locality"] = "Saket"
    project.customers(rows, source=PLACES, model={"k": 2}).run()
    assert names_of(project, 0) == ["Delhi, south, including Saket"]
    assert names_of(project, 200)[0].startswith("Delhi, north")


@pytest.mark.parametrize("longitude", [10, 180])
def test_without_places_zones_are_named_by_direction_and_keep_their_names(project, longitude):
    steps = [(0, 0), (0.2, 0), (-0.2, 0), (0, 0.3), (0, -0.3)]
    rows = towns(np.add(steps, (-40, longitude)), spread=0.01)
    project.customers(rows, source=PLACES, model={"k": 5}).run("2026-01-01")
    compass = ["Centre", "North", "South", "East", "West"]
    assert names_of(project, *range(0, 1_000, 200)) == compass
    project.write(rows[rows.id % 20 > 0]).run("2026-01-02", "--refit")
    assert names_of(project, *range(1, 1_000, 200)) == compass


def test_cities_on_different_continents_are_too_wide_and_no_continuum(project):
    rng = np.random.default_rng(0)
    continents = np.repeat([(40, -95), (50, 10), (22, 78), (-28, 140)], 12, axis=0)
    rows = towns(continents + rng.normal(0, 5, continents.shape), size=20)
    run = project.customers(rows, source=PLACES).run()
    assert "continuum" not in run["k_reason"]
    assert run["clear_groups"]
    assert all(zone["segment_name"].startswith("Around ") for zone in run["segments"])
    assert project.table("segments").is_too_wide.all()
    assert all("too wide to deliver in" in zone["description"] for zone in run["segments"])
    assert "Too wide" in " ".join(run["notes"])
    assert "[model]" in run["advice"][0]
    assert "[model]" not in (project.store / "current" / "report.html").read_text()
