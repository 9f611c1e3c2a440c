import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segmill.model.lineage import match_segments
from tests.project import blobs

CORNERS = [(0, 0), (10, 0), (0, 10), (10, 10), (20, 5)]
SIZE = 300


@given(st.permutations(range(5)))
def test_relabelled_segments_keep_their_ids(order):
    old = np.repeat(np.arange(5), 20)
    match = match_segments(
        np.array(order)[old], 5, [3, 5, 8, 13, 21], old, None, lambda label: 22, 2
    )
    assert [match.ids[label] for label in order] == [3, 5, 8, 13, 21]
    assert {step.event for step in match.lineage} == {"continued"}


def test_the_larger_part_of_a_lopsided_split_keeps_the_id():
    old, new = np.repeat([0, 1], 100), np.repeat([2, 0, 1], [100, 20, 80])
    match = match_segments(new, 3, [1, 2], old, old, lambda label: 7, 2)
    assert match.ids == (7, 2, 1)
    assert [
        (s.event, s.from_segment_id, s.to_segment_id, s.share_of_old) for s in match.lineage
    ] == [
        ("continued", 1, 1, 1.0),
        ("split", 2, 7, 0.2),
        ("split", 2, 2, 0.8),
    ]


def group_ids(project):
    """The segment of the first and of the last customer in each planted group."""
    found = project.segment_of()
    return {who // SIZE: (found[who], found[who + SIZE - 1]) for who in found if who % SIZE == 0}


def moved(rows, who, by):
    rows.loc[who, ["x", "y"]] += np.array(by)
    return rows


@pytest.fixture
def refit(project):
    """Publishes the five corners, then the changed rows: the old ids, the new, and the events."""
    project.customers(blobs(CORNERS), model={"refit": "always"}, features={"transform": "none"})
    project.run("2026-01-01")
    old, names = (
        {group: ids[0] for group, ids in group_ids(project).items()},
        project.segment_of("segment_name"),
    )

    def second_night(rows, untouched):
        project.write(rows).run("2026-01-02")
        new, new_names = group_ids(project), project.segment_of("segment_name")
        for group in untouched:
            assert new[group] == (old[group], old[group])
            assert new_names[group * SIZE] == names[group * SIZE]
        events = project.query("select event, from_segment_id, to_segment_id from current_lineage")
        assert {(e, a) for e, a, b in events if a == b} >= {
            ("continued", old[g]) for g in untouched
        }
        return old, new, {event for event in events if event[0] != "continued"}

    return second_night


def test_a_planted_split(refit):
    rows = moved(moved(blobs(CORNERS), range(1200, 1350), (0, 5)), range(1350, 1500), (0, -5))
    old, new, events = refit(rows, untouched=[0, 1, 2, 3])
    assert set(new[4]) == {6, 7}
    assert events == {("split", old[4], 6), ("split", old[4], 7)}


def test_a_planted_merge_in_the_middle(refit):
    rows = moved(moved(blobs(CORNERS), range(300), (0, 5)), range(600, 900), (0, -5))
    old, new, events = refit(rows, untouched=[1, 3, 4])
    assert new[0] == new[2] == (6, 6)
    assert events == {("merged", old[0], 6), ("merged", old[2], 6)}


def test_a_group_that_moves_onto_another_merges_into_it(refit):
    old, _, events = refit(moved(blobs(CORNERS), range(300), (0, 10)), untouched=[1, 3, 4])
    assert events == {("merged", old[0], old[2]), ("merged", old[2], old[2])}


def test_a_planted_new_group(refit):
    _, new, events = refit(blobs([*CORNERS, (-10, 5)]), untouched=range(5))
    assert new[5] == (6, 6)
    assert events == {("appeared", None, 6)}


def test_a_retired_id_is_never_used_again(project):
    rows = pd.concat([blobs(CORNERS), blobs([(5, 22)], 150).assign(id=range(1500, 1650))])
    project.customers(rows, model={"refit": "always"}).run("2026-01-01")
    assert project.segment_of()[1500] == 6
    project.write(blobs(CORNERS)).run("2026-01-02")
    project.write(rows).run("2026-01-03")
    changes = """
        select event, from_segment_id, to_segment_id from lineage
        where model_version > 1 and event <> 'continued' order by as_of
    """
    assert project.query(changes) == [("retired", 6, None), ("appeared", None, 7)]


def test_a_persons_name_survives_refits_and_other_features(project):
    project.customers(
        blobs(CORNERS).assign(z=lambda rows: rows.x - rows.y), features={"use": ["x", "y"]}
    )
    project.run("2026-01-01")
    vip = project.segment_of()[0]
    project.set(segments={str(vip): {"name": "VIP", "action": "Ring them."}})
    assert project.run("2026-01-02")["refit_reason"] is None
    assert project.segment_of("segment_name")[0] == "VIP"
    run = project.set(features={"use": ["x", "z"]}).run("2026-01-03")
    assert "features.use" in run["refit_reason"]
    assert project.query(
        "select segment_id, size, action from current_segments where segment_name = 'VIP'"
    ) == [(vip, SIZE, "Ring them.")]


def test_running_a_refit_night_again_keeps_its_lineage(project):
    project.customers(blobs(CORNERS)).run("2026-01-01")
    project.run("2026-01-01")
    assert project.query("select event, count(*) from lineage group by 1") == [("appeared", 5)]
