"""The tables in which the forecast reports its own accuracy."""

from dataclasses import asdict

from segmill.forecast.forecast import Forecast
from segmill.store.staging import StagedRun


def write_accuracy(staged: StagedRun, forecast: Forecast) -> None:
    """They are empty without a backtest, so that queries work from a store's first night."""
    scores, bands = [], []
    if accuracy := forecast.accuracy:
        test = {"cut": accuracy.cut, "through": accuracy.through, "customers": accuracy.customers}
        scores = [test | asdict(score) for score in accuracy.scores]
        bands = [test | asdict(band) for band in accuracy.calibration]
    staged.write("forecast_accuracy", scores)
    staged.write("forecast_calibration", bands)
