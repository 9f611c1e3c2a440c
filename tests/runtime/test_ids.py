import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from segmill.runtime.ids import has_id, id_keys, mix
from segmill.runtime.sorted_ids import distinct, merge

TEXTS = st.text("ab0 \0é", max_size=20)
NUMBERS = st.integers(-(2**63), 2**63 - 1)


def test_the_hash_is_splitmix64():
    # The reference generator's first output for the seed 0.
    assert mix(np.zeros(1, np.int32)).tolist() == [0xE220A8397B1DCDAF]


@given(st.lists(st.none() | st.text(" \t\r\n\f\xa0a", max_size=3)))
def test_blank_text_is_no_id(texts):
    expected = [bool(text and text.strip(" \t\r\n")) for text in texts]
    assert has_id(pa.array(["sliced off", *texts])[1:]).tolist() == expected


@given(st.lists(TEXTS, min_size=1) | st.lists(NUMBERS, min_size=1))
def test_distinct_ids_are_sorted_and_numbered(some):
    values, codes = distinct(pa.array([*some, *some])[1:])
    assert values.to_pylist() == sorted(set(some))
    assert [values[code].as_py() for code in codes] == [*some, *some][1:]


def test_two_texts_with_one_key_stay_apart():
    ids = pa.array(["customer", str(id_keys(pa.array(["customer"]))[0]), "customer"])
    assert len(set(id_keys(ids))) == 1
    assert distinct(ids)[1].tolist() == [1, 0, 1]


@given(*[st.sets(st.integers(0, 30)).map(sorted)] * 2)
def test_merged_ids_know_where_they_came_from(old, new):
    both, origins, rows = merge(pa.array(old, pa.int64()), pa.array(new, pa.int64()))
    assert (both := both.to_pylist()) == sorted({*old, *new})
    assert [old[at] if at < len(old) else None for at in origins] == [
        each if each in old else None for each in both
    ]
    assert [both[row] for row in rows] == new
