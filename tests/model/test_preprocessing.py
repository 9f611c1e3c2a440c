import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import RobustScaler, StandardScaler

from segmill.features.feature import Feature
from segmill.job import Features
from segmill.model.preprocessing import Scaling, Treatment, learn_preprocessing

RNG = np.random.default_rng(0)
SKEWED = np.column_stack(
    [RNG.lognormal(4, 1.3, 2_000), RNG.exponential(40, 2_000), RNG.normal(5, 1, 2_000)]
)
FEATURES = [Feature(name, name) for name in ("spend", "recency_days", "rating")]


def learn(values=SKEWED, **settings):
    return learn_preprocessing(values, FEATURES, Features(**settings))


@pytest.mark.parametrize(
    ("scale", "peer"), [("standard", StandardScaler), ("robust", RobustScaler)]
)
def test_scaling_equals_scikit_learns(scale, peer):
    x, _ = learn(transform="none", outliers="none", scale=scale).apply(SKEWED)
    np.testing.assert_allclose(x, peer().fit_transform(SKEWED), rtol=1e-5, atol=1e-6)


def test_skewed_amounts_are_logged_but_recency_is_not():
    assert [scaling.log_unit is not None for scaling in learn().scalings] == [True, False, False]


def test_the_currency_does_not_matter():
    in_cents = SKEWED * [100, 1, 1]
    np.testing.assert_allclose(
        learn(in_cents).apply(in_cents)[0], learn().apply(SKEWED)[0], atol=1e-5
    )


def test_any_value_gives_a_finite_point_and_empty_ones_give_the_median():
    odd = np.array([[-50, 0, 1e300], [np.nan, np.inf, -np.inf], np.median(SKEWED, axis=0)])
    x, is_outlier = learn().apply(odd)
    assert np.isfinite(x @ x.T).all()
    assert x[1].tolist() == x[2].tolist()
    assert is_outlier.tolist() == [True, False, False]


def test_outliers_do_not_set_the_scale():
    values = np.vstack([SKEWED, [[50, 40, 60]] * 5])
    assert learn(values).scalings[2].scale == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("wanted", [2, 0.9])
def test_pca_keeps_what_scikit_learns_does(wanted):
    values = SKEWED @ [[1, 1, 0], [0, 2, 0], [0, 0, 1]]
    x, _ = learn(values, transform="none", outliers="none", pca=wanted).apply(values)
    expected = PCA(wanted).fit_transform(StandardScaler().fit_transform(values))
    np.testing.assert_allclose(np.abs(x), np.abs(expected), atol=1e-4)


@pytest.mark.parametrize("pca", [None, 3])
def test_points_go_back_to_real_units(pca):
    learned = learn(pca=pca)
    real, _ = learned.restore(learned.apply(SKEWED)[0].astype(float))
    np.testing.assert_allclose(real, SKEWED, rtol=1e-3, atol=1e-3)


def test_the_log_keeps_a_refund_below_nothing_spent():
    x, _ = learn().apply(np.array([[-50.0, 40, 5], [0, 40, 5], [50, 40, 5]]))
    assert x[0, 0] < x[1, 0] < x[2, 0]
    assert x[1, 0] - x[0, 0] == pytest.approx(x[2, 0] - x[1, 0])


def test_outliers_lie_on_either_side():
    _, is_outlier = learn().apply(np.array([[50.0, 40, -5], [50, 40, 5], [50, 40, 15]]))
    assert is_outlier.tolist() == [True, False, True]


def test_who_never_bought_is_as_far_back_as_anyone():
    learned = learn_preprocessing(
        SKEWED, FEATURES, Features(), {"recency_days": Treatment(empty_is_largest=True)}
    )
    x, _ = learned.apply(np.array([[50, np.nan, 5], [50, SKEWED[:, 1].max(), 5]]))
    assert x[0].tolist() == x[1].tolist()


def test_components_that_are_not_centred_on_zero_go_back_to_real_units():
    # Robust scaling centres on the median, so the mean is elsewhere.
    learned = learn(pca=3, scale="robust")
    real, _ = learned.restore(learned.apply(SKEWED)[0].astype(float))
    np.testing.assert_allclose(real, SKEWED, rtol=1e-3, atol=1e-3)


def test_logs_are_those_of_numpy_for_values_of_any_size():
    rng = np.random.default_rng(0)
    values = np.append(np.exp(rng.uniform(-40, 700, 9_999)) * rng.choice([-1, 1], 9_999), 0)
    expected = np.sign(values) * np.log(1 + np.abs(values) / 2.5)
    logs = Scaling(Feature("x", "x"), fill=0, log_unit=2.5).transform(values)
    np.testing.assert_array_max_ulp(logs, expected, 4)
