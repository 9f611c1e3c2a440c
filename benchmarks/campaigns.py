"""How often `lift`'s interval holds the truth, and how wide it is, on real shops.

    python -m benchmarks.campaigns JOB NIGHT [SHARE]

The job is run for the night. Its control group is drawn 500 times, and scored on the next 30 days.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import segmill
from segmill.campaigns.design import DEFAULT_DAYS, draw_control
from segmill.campaigns.effect import estimate_effect
from segmill.campaigns.lift import outcomes_of
from segmill.features.spec import FeatureSpec
from segmill.job import load_job
from segmill.sources.source import open_source
from segmill.store.campaigns import find_campaign, members_of
from segmill.store.store import Store

DRAWS, PLANTED = 500, 0.2


def main(job_file: str, night: str, share: str = "0.1") -> None:
    job, name = load_job(job_file), f"benchmark {share}"
    store, as_of = Store.of(job), segmill.run(job, night).as_of
    with TemporaryDirectory() as folder:
        done = segmill.export(job, f"{folder}/list.parquet", campaign=name, control=float(share))
        members = members_of(store.root, find_campaign(store.manifest(), name))
        source, spec = open_source(job, Path(folder), None), FeatureSpec.of(job)
        rows = outcomes_of(members, source, spec, as_of, DEFAULT_DAYS, Path(folder)).to_pandas()
    draws = [
        draw_control(rows.index.to_numpy(), len(rows), float(share), str(n)) for n in range(DRAWS)
    ]
    for outcome, expected in ("spend", "expected_spend"), ("bought", "purchase_probability"):
        y, x = rows[outcome].to_numpy(), rows[expected].to_numpy()
        effects = [estimate_effect(y, x, draw) for draw in draws]
        widths = [effect.high - effect.low for effect in effects]
        # Welch's interval, for a control group that is drawn without regard to anything.
        rng = np.random.default_rng(0)
        plain = [
            3.92 * (y[c].var(ddof=1) / c.sum() + y[~c].var(ddof=1) / (~c).sum()) ** 0.5
            for c in map(rng.permutation, draws)
        ]
        found = [estimate_effect(y * (1 + PLANTED * ~draw), x, draw).lift for draw in draws]
        promised = getattr(done.detectable, "spend" if outcome == "spend" else "purchase_rate")
        print(
            f"{outcome}: holds zero {np.mean([e.sign == 0 for e in effects]):.1%}; "
            f"{1 - np.mean(widths) / np.mean(plain):.0%} narrower than a plain difference "
            f"({1 - np.median(widths) / np.median(plain):.0%} by medians); "
            f"planted {PLANTED * y.mean():.3f}, found {np.mean(found):.3f} "
            f"± {2 * np.std(found) / DRAWS**0.5:.3f}; said to detect {promised:.3f}, "
            f"where 2.8 standard errors are {2.8 * np.std([e.lift for e in effects]):.3f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
