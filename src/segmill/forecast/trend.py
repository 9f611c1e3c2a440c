"""The trend: how far the whole shop will be above or below the regression.

Each earlier cutoff has an offset, which added to the linear predictor would have made the shop's
total right. The offsets are taken to be a random walk, plus noise, plus whatever part of the
yearly cycle the season's index has missed.
"""

import numpy as np

from segmill.forecast.process import YEAR, Part, weigh, yearly
from segmill.runtime.arrays import Floats

WALK_SIZES, NOISE_SIZES, CYCLE_SIZES = (0.03, 0.1, 0.3), (0.02, 0.06, 0.15), (0.0, 0.1, 0.3)
"""Standard deviations of an offset. The walk's are of its change over a year."""
GROWTH_SIZE, SMOOTHNESS, SMALLEST_ERROR = 0.15, 0.7, 0.01
START_BIAS, START_DAYS = 0.5, 30
"""In a source's first weeks every customer looks new, so those offsets are off by this much."""


def forecast_offsets(
    ages: Floats, offsets: Floats, errors: Floats, nights: Floats, horizon_days: int
) -> Floats:
    """The offset for each night.

    `ages` and `nights` count days since the history began. `errors` are the standard errors of the
    offsets.
    """
    days, known = np.concatenate([ages, nights]), len(ages)
    # The noise of two cutoffs is alike as far as their horizons overlap.
    noise = np.maximum(1 - np.abs(np.subtract.outer(days, days)) / horizon_days, 0)
    start, sampling = START_BIAS * np.exp(-days / START_DAYS), np.pad(errors, (0, len(nights)))
    fixed = 1 + np.outer(start, start) + np.diag(start**2 + SMALLEST_ERROR**2)
    fixed += np.outer(sampling, sampling) * noise
    parts = [
        Part(fixed),
        Part(noise, NOISE_SIZES),
        Part((np.minimum.outer(days, days) - days.min()) / YEAR, WALK_SIZES),
    ]
    # Steady growth and a cycle can only be told apart once some months have been seen twice.
    if np.ptp(ages) > 1.25 * YEAR:
        parts.append(Part(np.outer(days, days) / YEAR**2, (GROWTH_SIZE,)))
        parts.append(Part(yearly(days, days, SMOOTHNESS), CYCLE_SIZES))
    observed = [Part(part.covariance[:known, :known], part.sizes) for part in parts]
    weights = weigh(offsets, observed)[0]
    return np.einsum("pnk,pk->n", [part.covariance[known:, :known] for part in parts], weights)
