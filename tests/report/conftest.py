import shutil
from datetime import date

import pytest

from segmill.flows.night import run_job
from segmill.flows.nights import run_backfill
from segmill.sources.demo import shop_orders


@pytest.fixture(scope="session")
def shop(job_for):
    """Four weekly nights of a generated shop."""
    job = job_for(shop_orders(date(2025, 12, 31), customers=1_500), "[model]\nk = [6, 8]")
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

    def open_report(job, width=1280):
        url = (job.folder / "segments/current/report.html").as_uri()
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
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
