"""The whole job, with forecasts, beside a script that only fits BG/NBD and Gamma-Gamma.

python -m benchmarks.forecast_speed [CUSTOMERS]    # needs lifetimes
"""

import sys
from pathlib import Path

from benchmarks.harness import best, from_empty, generated, heading, measure, row, workbench

JOB = '[source]\npath = "{}"\nid = "customer_id"\ntime = "ordered_at"\norder = "order_id"\n'
SUMMARY = """
with visits as (
    select customer_id, ordered_at::date as day, sum(amount) as amount from read_parquet($file)
    group by all
)
select
    count(*) - 1 as frequency,
    (max(day) - min(day)) / 7 as recency,
    ((select max(day) from visits) - min(day)) / 7 as age,
    (sum(amount) - arg_min(amount, day)) / greatest(count(*) - 1, 1) as value
from visits
group by customer_id
"""


def peer(file: str) -> None:
    """It fits the two models on every customer, and predicts nothing."""
    import duckdb
    from lifetimes import BetaGeoFitter, GammaGammaFitter

    summary = duckdb.execute(SUMMARY, {"file": file}).df()
    BetaGeoFitter(0.001).fit(summary.frequency, summary.recency, summary.age)
    repeating = summary[summary.value > 0]
    GammaGammaFitter(0.001).fit(repeating.frequency, repeating.value)


def main(customers: int) -> None:
    with workbench() as folder:
        file = generated(folder, "orders", customers)
        Path(folder, "segmill.toml").write_text(JOB.format(file.name) + 'amount = "amount"\n')
        ours = best(lambda: from_empty(folder))
        call = f"from benchmarks.forecast_speed import peer; peer({str(file)!r})"
        theirs = measure([sys.executable, "-c", call], Path(__file__).parent.parent)
        heading("Customers", "segmill", "lifetimes", "Speed")
        row(f"{customers:,}", ours, theirs, f"{theirs.seconds / ours.seconds:.1f}×")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2_000_000)
