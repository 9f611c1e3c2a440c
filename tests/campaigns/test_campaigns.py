import numpy as np
import pandas as pd
import pytest

import segmill
from segmill.campaigns.design import draw_control
from segmill.campaigns.effect import estimate_effect
from tests.project import blobs

NIGHT = "2026-05-31"


@pytest.fixture
def ran(project, shop):
    """Each customer's email changes on the first of May."""
    known = shop.dropna(subset="customer_id")
    host = np.where(known.ordered_at < "2026-05-01", "@old.example", "@new.example")
    project.orders(known.assign(**{"E-mail, main": known.customer_id + host})).run(NIGHT)
    return project


def listed(project, *options):
    done = project.ok("export", "-o", project.folder / "list.csv", *options)
    return pd.read_csv(project.folder / "list.csv"), done


def test_the_top_customers_with_their_latest_email(ran):
    options = (
        "--top",
        20,
        "--by",
        "spend",
        "--where",
        "recency_days > 10",
        "--columns",
        "e-mail, main",
    )
    rows, _ = listed(ran, *options, "--columns", "orders,recency_days")
    features = ran.table("features").query("recency_days > 10").nlargest(20, "spend")
    assert rows.entity_id.tolist() == features.entity_id.tolist()
    assert rows.orders.tolist() == features.orders.tolist()
    orders = pd.read_parquet(ran.folder / "data.parquet").query("ordered_at < '2026-06-01'")
    latest = orders.sort_values("ordered_at").groupby("customer_id")["E-mail, main"].last()
    assert rows["E-mail, main"].tolist() == latest[rows.entity_id].tolist()
    assert {email[-11:] for email in rows["E-mail, main"]} == {"old.example", "new.example"}


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--top", 5], "--by"),
        (["--columns", "spent"], 'Did you mean "spend"'),
        (["--where", "1; drop table x"], "--where"),
        (["--campaign", "tiny", "--top", 3, "--by", "spend"], "groups empty"),
    ],
)
def test_a_bad_list_is_refused(ran, options, problem):
    assert problem in ran.refusal("export", "-o", ran.folder / "list.csv", *options)


def test_a_customer_table_is_filtered_by_its_own_and_joined_columns(project):
    rows = blobs([(0, 0), (9, 0), (0, 9)])
    project.write(
        pd.DataFrame({"id": rows.id, "email": "=" + rows.id.astype(str)}), "people.parquet"
    )
    project.customers(rows, source={"join": {"path": "people.parquet"}}).run()
    segmill.export(
        project.job, file := project.folder / "a.parquet", where="x > 5", columns="email"
    )
    assert pd.read_parquet(file).email.tolist() == [f"={n}" for n in range(300, 600)]


def test_each_campaign_has_its_own_balanced_control_group(ran):
    (one, done), (two, _) = (listed(ran, "--campaign", name, "--control", 0.2) for name in "ab")
    assert done["control_rows"] == one.is_control.sum() == round(0.2 * len(one))
    assert done["detectable"]["spend"] > 0
    assert 0.1 < (one.is_control & two.is_control).sum() / one.is_control.sum() < 0.3
    by_segment = one.groupby("segment_id").is_control.agg(["sum", "size"])
    assert (abs(by_segment["sum"] - 0.2 * by_segment["size"]) <= 2).all()
    recorded = "select entity_id, is_control from campaign_members where campaign = 'a'"
    assert dict(ran.query(recorded)) == dict(zip(one.entity_id, one.is_control, strict=True))
    assert listed(ran, "--campaign", "a", "--control", 0.2)[0].equals(one)
    assert "has its list already" in ran.refusal(
        "export", "-o", ran.folder / "b.csv", "--campaign", "a"
    )


def test_a_planted_effect_is_found_and_outlasts_prune_but_not_forget(ran):
    rows, _ = listed(ran, "--campaign", "Win back / June", "--control", 0.5)
    before = ran.ok("lift", "Win back / June")
    assert before["spend"]["low"] < 0 < before["spend"]["high"]
    assert "no evidence" in before["verdict"]
    assert "not over: 30 of 45 days" in ran.ok("lift", "Win back / June", "--days", 45)["verdict"]

    orders = pd.read_parquet(ran.folder / "data.parquet")
    extra = pd.DataFrame({"customer_id": rows.entity_id[~rows.is_control], "amount": 80.0})
    extra = extra.assign(ordered_at=pd.Timestamp("2026-06-10"), order_id=extra.index)
    ran.write(pd.concat([orders, extra]))
    after = segmill.lift(ran.job, "Win back / June")
    assert after.spend.lift == pytest.approx(before["spend"]["lift"] + 80, abs=3)
    assert after.spend.low < 80 < after.spend.high
    assert after.purchase_rate.contacted_mean == 1
    assert after.verdict == "The campaign raised spend and raised the purchase rate."
    assert sum(part.control for part in after.segments) == rows.is_control.sum()
    overall = "select lift from campaign_results where segment_id is null and measure = 'spend'"
    assert ran.query(overall) == [(after.spend.lift,)]
    assert "Everyone" in ran.cli("lift", "Win back / June").out

    ran.ok("prune", "--keep-days", 1)
    ran.ok("forget", rows.entity_id[0])
    assert {who for (who,) in ran.query("select entity_id from campaign_members")} == {
        *rows.entity_id[1:]
    }
    assert ran.cli("verify").status == 0


def test_a_period_that_has_not_begun_has_no_result(project, shop):
    project.orders(shop).run()
    listed(project, "--campaign", "new")
    found = project.ok("lift", "new")
    assert (found["spend"]["lift"], found["is_complete"]) == (None, False)
    assert 'Did you mean "new"' in project.refusal("lift", "neww")


def test_the_interval_holds_no_effect_19_times_in_20_among_heavy_tails():
    rng, size = np.random.default_rng(0), 1_000
    expected = np.sort(rng.lognormal(3, 1.5, size))
    spend = expected * rng.gamma(0.3, 1 / 0.3, size)
    draws = [draw_control(np.arange(size), size, 0.13, str(n)) for n in range(300)]
    assert {int(draw.sum()) for draw in draws} == {130}
    effects = [estimate_effect(spend, expected, draw) for draw in draws]
    assert 0.92 <= np.mean([effect.sign == 0 for effect in effects]) <= 0.98


def test_one_large_order_in_a_small_control_group_is_no_evidence():
    """One of the ten customers in its stratum is drawn, so chance does this one time in ten."""
    is_control = draw_control(np.arange(50), 50, 0.1, "small")
    spend = np.random.default_rng(0).uniform(0, 10, 50)
    spend[np.flatnonzero(is_control)[0]] = 2_000
    effect = estimate_effect(spend, np.ones(50), is_control)
    assert effect.lift < -350
    assert effect.sign == 0
