"""After any sequence of commands, history reads as one line. Plain SQL is the judge.

SEGMILL_STEPS=2000 plays that many steps.
"""

import os
import random
from datetime import date, timedelta

import duckdb
import numpy as np
import pandas as pd
import pytest

from segmill.store.manifest import Manifest

FIRST, DAYS, STEPS_PER_STORE = date(2026, 1, 1), 40, 25
STEPS = int(os.environ.get("SEGMILL_STEPS", 25))
PAIRS = """
    with nights as (
        select as_of, lag(as_of) over (order by as_of) as before
        from (select distinct as_of from assignments)
    ),
    old as (
        select entity_id, segment_id, n.as_of from assignments a join nights n on a.as_of = before
    ),
    new as (from assignments where as_of in (select as_of from nights where before is not null))
    select as_of, entity_id, old.segment_id as was, new.segment_id as now
    from old full join new using (as_of, entity_id)
"""
LATER = "as_of > (select min(as_of) from assignments)"
AGREEMENTS = {
    f"select as_of, from_segment_id, to_segment_id, customers from migrations where {LATER}": (
        f"select as_of, was, now, count(*) from ({PAIRS}) group by all"
    ),
    f"select as_of, entity_id, from_segment_id, to_segment_id from moves where {LATER}": (
        f"from ({PAIRS}) where was <> now"
    ),
    """
    select as_of, entity_id, segment_id from membership join runs
    on valid_from <= as_of and (as_of < valid_to or valid_to is null)
    """: "select as_of, entity_id, segment_id from assignments",
    "select segment_id, first_night, last_night from dim_segments": (
        "select segment_id, min(as_of), max(as_of) from segments group by all"
    ),
}
NOTHING = (
    # A stay is not cut in two.
    """from membership a join membership b using (entity_id, segment_id)
       where a.valid_to = b.valid_from""",
    # An id that comes or goes has a row in lineage.
    f"""from (select as_of, now as id from ({PAIRS}) except select as_of, was from ({PAIRS}))
        anti join (select as_of, to_segment_id as id from lineage) using (as_of, id)
        where id is not null""",
    # Nobody moves by a refit without one.
    """from moves join migrations using (as_of) join runs on runs.as_of = previous_as_of
       where cause <> 'behaviour' and runs.model_version = moves.model_version""",
)


def drifting_customers():
    """Four planted groups in daily snapshots. Some customers come, go or change group."""
    rng, corners = np.random.default_rng(0), np.array([(0, 0), (9, 0), (0, 14), (20, 20)])
    group, days = np.arange(240) % 4, []
    offsets = rng.normal(0, 0.6, (240, 2))
    for day in range(DAYS):
        group = np.where(rng.random(240) < 0.01, rng.integers(0, 4, 240), group)
        rows = pd.DataFrame(corners[group] + offsets, columns=["x", "y"])
        rows = rows.assign(id=range(240), day=FIRST + timedelta(day), planted=group)
        days.append(rows[(rows.id + day // 3) % 40 != 0])
    return pd.concat(days)


def check(project, truth, names, forgotten):
    with duckdb.connect(project.store / "catalog.duckdb", read_only=True) as catalog:
        for ours, independent in AGREEMENTS.items():
            assert sorted(catalog.sql(ours).fetchall(), key=str) == sorted(
                catalog.sql(independent).fetchall(), key=str
            ), ours
        for query in NOTHING:
            assert catalog.sql(query).fetchall() == [], query
        assigned = catalog.sql("select as_of, entity_id, segment_id from assignments").df()
        latest = dict(
            catalog.sql("select segment_id, segment_name from current_segments").fetchall()
        )
        [(settings,)] = catalog.sql("select settings from current_runs").fetchall()
    assert forgotten.isdisjoint(assigned.entity_id)
    for segment_id, name in names.items():
        assert latest.get(segment_id, name) == name or f'"{name}"' not in settings
    # An id means one segment: on any two of its nights, it has a planted group in common.
    assigned = assigned.merge(truth, left_on=["as_of", "entity_id"], right_on=["day", "id"])
    groups = assigned.groupby(["segment_id", "as_of"]).planted.agg(frozenset)
    for segment_id, nights in groups.groupby("segment_id"):
        assert all(one & other for one in set(nights) for other in set(nights)), segment_id


@pytest.mark.parametrize("seed", range(-(-STEPS // STEPS_PER_STORE)))
def test_random_commands_leave_one_line(project, seed):
    rng, rows = random.Random(seed), drifting_customers()
    truth = rows[["day", "id", "planted"]].assign(day=pd.to_datetime(rows.day))
    project.customers(rows.drop(columns="planted"), source={"time": "day"}, model={"k": 4})
    names, forgotten, played = {}, set(), []

    def night():
        return FIRST + timedelta(rng.randrange(DAYS))

    def backfill():
        start, force = night(), ["--force"] * (rng.random() < 0.5)
        end = min(start + timedelta(rng.choice([1, 2, 14, 21])), FIRST + timedelta(DAYS - 1))
        every = "day" if (end - start).days < 4 else "week"
        return ["backfill", "--from", start, "--to", end, "--every", every, *force]

    def publish():
        # Run ids end in a random suffix, so their order would differ from one try to the next.
        return ["publish", rng.choice(Manifest.read(project.store).runs).run_id]

    def forget():
        forgotten.add(who := rng.randrange(240))
        return ["forget", who]

    def change_settings():
        ids = sorted(project.table("segments").segment_id.tolist())
        names[ids[0]] = f"Mine {ids[0]}"
        segments = {str(each): {"name": name} for each, name in names.items()}
        model = rng.choice([{"k": 3}, {"k": 4}, {"k": 5}, {"max_age_days": rng.choice([5, 90])}])
        project.set(segments=segments, model=model)
        return ["run", "--as-of", night()]

    commands = [
        lambda: ["run", "--as-of", night()],
        lambda: ["run", "--as-of", night(), "--refit"],
        lambda: ["run", "--as-of", night(), "--preview"],
        *(backfill, backfill, publish, forget, change_settings),
        lambda: ["rollback"],
        lambda: ["prune", *["--keep-days", 20] * (rng.random() < 0.3)],
    ]
    project.run(night())
    for _ in range(STEPS_PER_STORE):
        played.append(command := rng.choice(commands)())
        outcome = project.cli(*command)
        assert outcome.status == 0 or "no earlier night" in outcome.err, (played, outcome.err)
        check(project, truth, names, forgotten)
