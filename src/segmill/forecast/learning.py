"""The forecast for a night, which depends only on the orders up to that night.

It is learned as of fixed anchor days, two weeks apart. So a backfill, a first run and months of
nightly runs all arrive at the same forecast, and most nights can reuse that of the night before.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from hashlib import sha256
from importlib.metadata import version

from threadpoolctl import threadpool_limits

from segmill.features.orders.history import History
from segmill.forecast.accuracy import backtest
from segmill.forecast.examples import Orders, in_order_of_arrival
from segmill.forecast.forecast import Forecast
from segmill.forecast.history import first_day
from segmill.forecast.training import train
from segmill.forecast.training_set import (
    FEWEST_BUYERS,
    FEWEST_CUSTOMERS,
    SHORTEST_HISTORY,
    STEP_DAYS,
    training_set,
)
from segmill.job import ForecastSettings
from segmill.runtime import machine
from segmill.sources.lines import day_number

SAMPLE_LINES, MOST_LINES = 500_000, 16_000_000
SAMPLE_CUSTOMERS, SMALLEST_SAMPLE = 25_000, 2_000


def learn_forecast(
    history: History | None, settings: ForecastSettings, earlier: Forecast | None = None
) -> Forecast | None:
    """None for a job without orders, or with the forecast turned off."""
    if history is None or not settings.enabled:
        return None
    return forecast_on(history.extraction.as_of, history, settings.horizon_days, earlier)


def forecast_on(
    night: date, history: History, horizon_days: int, earlier: Forecast | None = None
) -> Forecast:
    """An `earlier` forecast is reused if it was learned from the same rows."""
    source = history.extraction.source
    last = source.through(night)[-1].day
    assert last
    needed, start = horizon_days + SHORTEST_HISTORY, first_day(source.through(night))
    if (known := (last - start).days) < needed:
        why = f"it takes {needed + 1} days of orders, and there are {known + 1}"
        return Forecast(horizon_days, why_not=why)
    # The first anchor is the day on which the history is long enough.
    anchor = max(last - timedelta(day_number(last) % STEP_DAYS), start + timedelta(needed))
    days = source.through(anchor)
    rows = [(day.day, day.lines, day.detail_checksum) for day in days]
    recipe = version("segmill"), horizon_days, start, anchor
    digest = sha256(repr((recipe, rows)).encode()).hexdigest()[:32]
    if earlier and earlier.digest == digest:
        return earlier

    orders = _sample(history, sum(day.lines for day in days), today := day_number(anchor))
    training = training_set(orders, day_number(start), today, horizon_days)
    if not training.is_enough:
        why = (
            f"it takes {FEWEST_CUSTOMERS} customers, and {FEWEST_BUYERS} who bought again within "
            f"{horizon_days} days"
        )
        return Forecast(horizon_days, why_not=why, digest=digest)
    # BLAS's own threads gain nothing on such small products, and would change how they round.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(machine.threads()) as pool:
        trained = pool.submit(train, training, today)
        tested = pool.submit(backtest, orders, training, today)
    return Forecast(horizon_days, trained.result(), accuracy=tested.result(), digest=digest)


def _sample(history: History, lines: int, last_day: int) -> Orders:
    """All the orders of some customers. Shares are powers of ½, so that they seldom change."""

    def draw(wanted_lines: float) -> Orders:
        share = 0.5 ** max(math.ceil(math.log2(lines / wanted_lines)), 0)
        return in_order_of_arrival(*history.sample(share).orders(last_day), SAMPLE_CUSTOMERS)

    orders = draw(SAMPLE_LINES)
    # A grocer's customer may have thousands of lines.
    if (customers := len(orders.first_day)) < SMALLEST_SAMPLE and lines > SAMPLE_LINES:
        return draw(min(2 * SAMPLE_LINES * SMALLEST_SAMPLE / max(customers, 1), MOST_LINES))
    return orders
