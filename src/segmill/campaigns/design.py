"""Draws a control group, and says how small an effect it could detect.

The list is sorted by segment and expected spend and cut into equal strata, one for each member of
the control group. Everyone has the same chance, and the two groups are alike by construction.
"""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from segmill.runtime.arrays import Floats
from segmill.runtime.ids import mix

DEFAULT_DAYS = 30
# Standard errors that an effect needs to be found four times in five, at the 5% level.
_POWER = 2.8
# The variance of spend over what orders of one size, placed at a known rate, would give.
_DISPERSION = 2.0


@dataclass(frozen=True)
class Detectable:
    """The smallest effects per customer contacted that are likely to show within `days`."""

    days: int
    spend: float
    purchase_rate: float
    expected_spend: float
    """Per customer in that time, without a campaign."""


def control_size(customers: int, share: float) -> int:
    return round(customers * share)


def draw_control(
    positions: NDArray[np.int64], customers: int, share: float, key: str
) -> NDArray[np.bool_]:
    """Which of these positions in the sorted list are drawn. Equal keys give equal draws."""
    strata = control_size(customers, share)
    seed = np.uint64(int.from_bytes(sha256(key.encode()).digest()[:8]))
    stratum = stratum_of(positions, customers, strata)
    first, end = (-(-(stratum + step) * customers // strata) for step in (0, 1))
    lots = mix(mix(stratum) ^ seed) % (end - first).astype(np.uint64)
    return positions == first + lots.astype(np.int64)


def stratum_of(positions: NDArray[np.int64], customers: int, strata: int) -> NDArray[np.int64]:
    return positions * strata // customers


def detectable_effect(
    spend: Floats, chance: Floats, order_value: Floats, horizon_days: int, share: float
) -> Detectable:
    """From each customer's expected spend and chance of a purchase within `horizon_days`."""
    part, customers = DEFAULT_DAYS / horizon_days, len(spend)
    mean, chance = spend.clip(0) * part, 1 - (1 - chance) ** part
    variances = _DISPERSION * mean * order_value.clip(0), chance * (1 - chance)
    errors = [float(each.mean() / (customers * share * (1 - share))) ** 0.5 for each in variances]
    return Detectable(DEFAULT_DAYS, _POWER * errors[0], _POWER * errors[1], float(mean.mean()))
