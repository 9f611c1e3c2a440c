"""Writes the samples beside this file. None of them is real.

python -m data.generate
"""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.make_inputs import customers
from segmill.sources.demo import shop_orders

HERE = Path(__file__).parent


def addresses(rng: np.random.Generator) -> pd.DataFrame:
    """A dense centre and three suburbs."""
    districts = np.array([(60.170, 24.940), (60.205, 24.810), (60.215, 25.080), (60.250, 24.930)])
    district = rng.choice(4, 600, p=[0.5, 0.2, 0.2, 0.1])
    points = districts[district] + rng.normal(0, (0.010, 0.020), (600, 2))
    frame = pd.DataFrame(points.round(5), columns=["latitude", "longitude"])
    frame.insert(0, "address_id", [f"A{number:03}" for number in range(600)])
    return frame.assign(daily_orders=1 + rng.poisson(2, 600))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for name, frame in {
        "shop/orders": shop_orders(date(2026, 6, 30), customers=300).to_pandas(),
        "customers/customers": customers(rng, 1, 1_000).to_pandas().drop(columns="planted"),
        "zones/addresses": addresses(rng),
    }.items():
        frame.to_csv(HERE / f"{name}.csv", index=False)
