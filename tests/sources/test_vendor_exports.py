"""`init` gives an export's true totals, or a job that does not run."""

import pandas as pd
import pytest

from segmill.errors import InputError
from segmill.job import load_job
from segmill.sources import expressions
from segmill.sources.init.propose import write_job
from segmill.sources.opening import open_rows
from tests.sources.vendor_exports import EXPORTS, sales

IN_DOUBT = {
    "adyen": "set key",
    "hubspot_deals": "appointmentscheduled",
    "opencart": "order_status_id",
    "russian_crm": "недозвон",
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_planted_totals_or_a_question(name, tmp_path, select):
    write, suffix, refunds, options = EXPORTS[name]
    shop, file, job = sales(refunds), tmp_path / f"export.{suffix}", tmp_path / "segmill.toml"
    frame = pd.DataFrame(write(shop))
    frame.to_parquet(file) if suffix == "parquet" else frame.to_csv(file, index=False, **options)
    said = write_job(file, job)
    if name in IN_DOUBT:
        assert any(IN_DOUBT[name] in line for line in said if line.startswith("Before the first"))
        with pytest.raises(InputError):
            open_rows(load_job(job), tmp_path / "scratch", None)
        return
    table = open_rows(load_job(job), tmp_path / "scratch", None)
    customer = expressions.customer(table)
    totals = f"count(distinct {customer}), round(sum({expressions.amount(table)}), 2)"
    spend = round(sum(sale.total - sale.refunded for sale in shop), 2)
    customers = len({sale.who for sale in shop})
    assert select(table, totals, f"where {customer} is not null") == [(customers, spend)]
