import shutil
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from segmill.flows.night import run_job
from segmill.flows.nights import run_backfill
from segmill.sources.demo import shop_orders


@pytest.fixture(scope="session")
def shop(job_for):
    """Four weekly nights of a generated shop."""
    orders = shop_orders(date(2025, 12, 31), customers=1_500)
    job = job_for(orders, 'category = "category"\n[model]\nk = [6, 8]')
    run_backfill(job, date(2025, 12, 10), date(2025, 12, 24), "week")
    run_job(job)
    return job


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright runs an event loop, which Prefect's tests must not find."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH; scripts/install-chromium installs it")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def view(browser):
    """Opens a job's current report. An error, request, dialog or sideways scroll fails."""
    context, faults = browser.new_context(), []

    def open_report(job, width=1280, theme="light", file="current/report.html"):
        url = (job.folder / "segments" / file).as_uri()
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=theme)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == url or faults.append(request.url))
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_report
    context.close()
    assert faults == []


@pytest.fixture(scope="session")
def crowded(job_for):
    """Twenty segments with names of 80 letters, after a night of nine."""
    return _with_long_names(job_for, [(date(2025, 11, 30), 9), (date(2025, 12, 31), 20)])


@pytest.fixture(scope="session")
def sparse(job_for):
    return _with_long_names(job_for, [(date(2025, 11, 30), 3), (date(2025, 12, 31), 3)])


def _with_long_names(job_for, nights):
    """Every other name has no space at which to break. Amounts are in a small currency."""
    words = "high value loyal customers ", "high_value_loyal_customers_"
    names = "".join(
        f'[segments.{n}]\nname = "{n:02}{(words[n % 2] * 3)[:78]}"\n' for n in range(1, 31)
    )
    orders = pa.table(shop_orders(date(2025, 12, 31), customers=800))
    at = orders.column_names.index("amount")
    job = job_for(orders.set_column(at, "amount", pc.multiply(orders[at], 1_000)), names)
    for night, k in nights:
        model = job.model.model_copy(update={"k": (k, k)})
        run_job(job.model_copy(update={"model": model}), night)
    return job
