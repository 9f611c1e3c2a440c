import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from segmill.features.feature import Feature, Selection
from segmill.segments.accumulator import Accumulator, MedianBounds


def statistics_of(values, labels, k, sampled):
    selection = Selection(tuple(Feature(f"f{n}", f"f{n}") for n in range(values.shape[1])))
    frame = MedianBounds.around(
        selection, values[:sampled], labels[:sampled], k, sampled >= len(values)
    )
    accumulator = Accumulator.blank(frame)
    for rows in np.array_split(np.arange(len(values)), 3):
        accumulator.add(Accumulator.blank(frame).count(values[rows], labels[rows]))
    return accumulator.statistics(values[:sampled], labels[:sampled], None)


def by_pandas(values, labels, k, figure):
    frame = pd.DataFrame(values)
    return np.vstack([frame.groupby(labels).agg(figure).reindex(range(k)), frame.agg(figure)])


@given(st.integers(0, 10_000), st.integers(30, 300))
def test_figures_equal_those_of_pandas_when_the_sample_is_everyone(seed, rows):
    rng = np.random.default_rng(seed)
    values = np.column_stack(
        [1e9 + rng.random(rows), rng.poisson(2, rows), rng.lognormal(0, 3, rows)]
    )
    values[10:][rng.random((rows - 10, 3)) < 0.2] = np.nan
    labels = np.r_[np.arange(10) % 3, rng.integers(-1, 3, rows - 10)].astype(np.int32)
    statistics = statistics_of(values, labels, 4, rows)
    assert statistics.sizes.tolist() == [*np.bincount(labels[labels >= 0], minlength=4), rows]
    for figure, ours in {
        "mean": statistics.mean,
        "std": statistics.spread,
        "median": statistics.median,
    }.items():
        np.testing.assert_allclose(ours, by_pandas(values, labels, 4, figure), rtol=1e-6)


def test_medians_of_many_rows_are_exact_for_counts_and_close_for_amounts():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, 300_000).astype(np.int32)
    values = np.column_stack([rng.poisson(30 * (labels + 1)), rng.lognormal(labels, 2)])
    ours, truth = (
        statistics_of(values, labels, 3, 10_000).median,
        by_pandas(values, labels, 3, "median"),
    )
    assert ours[:, 0].tolist() == truth[:, 0].tolist()
    np.testing.assert_allclose(ours[:, 1], truth[:, 1], rtol=1e-3)
