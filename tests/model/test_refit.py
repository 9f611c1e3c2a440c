import pytest

from tests.project import blobs

GROUPS = [(0, 0), (8, 0), (0, 8)]


@pytest.fixture
def running(project):
    project.customers(blobs(GROUPS)).run("2026-01-01")
    return project


def test_an_ordinary_night_scores_with_the_active_model(running):
    run = running.write(blobs(GROUPS, seed=1)).run("2026-01-02")
    assert (run["model_version"], run["refit_reason"], run["moved_share"]) == (1, None, 0)


def test_moving_the_source_is_no_change_of_settings(running):
    running.write(blobs(GROUPS), "moved.parquet").set(source={"path": "moved.parquet"})
    assert running.run("2026-01-02")["model_version"] == 1


def test_an_old_model_is_refitted(running):
    assert running.run("2026-03-31")["refit_reason"] is None
    assert running.run("2026-04-01")["refit_reason"] == "the model was 90 days old"
    assert running.query("select refit_reason from current_runs") == [
        ("the model was 90 days old",)
    ]


def test_slow_drift_passes_the_checks_and_leads_to_a_refit(running):
    reasons = [
        running.write(blobs(GROUPS).assign(x=lambda rows, day=day: rows.x + 0.3 * day)).run(
            f"2026-01-0{day + 1}"
        )["refit_reason"]
        for day in range(1, 7)
    ]
    assert reasons[0] is None
    assert any(reason and reason.startswith("x drifted") for reason in reasons)


def test_never_means_never_and_refuses_settings_that_the_model_lacks(running):
    assert running.set(model={"refit": "never"}).run("2026-12-01")["model_version"] == 1
    assert "model.k" in running.set(model={"k": 4}).refusal("run", "--as-of", "2026-12-02")
    assert len(running.run("2026-12-02", "--refit")["segments"]) == 4


def test_stickiness_keeps_a_customer_who_barely_crosses_the_border(project):
    rows = blobs([(0, 0), (10, 0)], spread=0.1)
    project.customers(rows, model={"k": 2, "stickiness": 0.1}, features={"scale": "none"})
    project.run("2026-01-01")
    left, right = project.segment_of()[0], project.segment_of()[599]
    rows.loc[[0, 1], "x"] = [5.2, 5.5]
    project.write(rows).run("2026-01-02")
    assert (project.segment_of()[0], project.segment_of()[1]) == (left, right)
    project.set(model={"stickiness": 0}).run("2026-01-03")
    assert project.segment_of()[0] == right


def test_a_column_that_has_turned_to_text_can_be_left_out(running):
    assert "leave it out of use" in running.write(blobs(GROUPS).assign(x="unknown")).refusal()
    assert running.set(features={"use": ["y"]}).run("2026-01-02")["model_version"] == 2


def test_a_feature_whose_loss_was_released_leads_to_a_refit(running):
    assert running.write(blobs(GROUPS).drop(columns="x")).cli("run", "--as-of", "2026-01-02").status
    running.ok("publish", running.ok("status")["held"][0]["run_id"])
    assert running.run("2026-01-03")["refit_reason"] == "x had gone empty"


def test_twice_the_customers_lead_to_a_refit(running):
    running.set(checks={"max_growth": 2})
    assert running.write(blobs(GROUPS * 2)[:-1]).run("2026-01-02")["refit_reason"] is None
    run = running.write(blobs(GROUPS * 2)).run("2026-01-03")
    assert run["refit_reason"] == "the customers grew from 900 to 1,800"


def test_another_window_is_a_change_of_settings(project, shop):
    project.orders(shop).run()
    run = project.set(features={"window_days": 90}).run()
    assert run["refit_reason"] == "the settings changed (features.window_days)"


def test_roles_and_a_joined_table_shape_the_model(running):
    run = running.set(features={"roles": {"x": "recency"}}).run("2026-01-02")
    assert run["refit_reason"] == "the settings changed (features.roles)"
    running.write(blobs([(0, 0, 0), (0, 0, 5), (0, 0, 9)])[["id", "z"]], "more.parquet")
    run = running.set(source={"join": {"path": "more.parquet"}}).run("2026-01-03")
    assert run["refit_reason"] == "the settings changed (source.join)"
    assert "z" in set(running.table("centroids").feature)


def test_respelling_one_of_the_jobs_own_features_refits(project, shop):
    project.orders(shop, features={"sql": {"largest": "max(amount)"}}).run("2026-06-29")
    run = project.set(features={"sql": {"Largest": "max(amount)"}}).run("2026-06-30")
    assert run["refit_reason"] == "the settings changed (features.sql)"
    assert "Largest" in set(project.table("centroids").feature)
