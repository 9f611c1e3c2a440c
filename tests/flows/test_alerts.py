import os
import signal
import socket

import pytest

from segmill.delivery import alerts
from segmill.job import load_job
from segmill.store.writer import writing
from tests.project import blobs
from tests.servers import wait_for, webhook


@pytest.fixture
def received(project, monkeypatch):
    project.customers(blobs([(0, 0), (8, 0)]), name="shop", schedule={"webhook_env": "HOOK"})
    with webhook() as (url, received):
        monkeypatch.setenv("HOOK", url)
        yield received


@pytest.mark.parametrize(
    ("how", "reason"), [(signal.SIGKILL, "was killed"), (signal.SIGTERM, "was stopped")]
)
def test_a_run_that_a_signal_ends_alerts(project, received, how, reason):
    with writing(load_job(project.job), "a test"), project.start("run") as process:
        assert "Waiting for" in process.stderr.readline()
        process.send_signal(how)
    [alert] = wait_for(lambda: received, 60)
    assert (alert["job"], alert["status"]) == ("shop", "failed")
    assert reason in alert["reason"]


@pytest.mark.parametrize(
    "text",
    [
        'name = "shop"\n[source]\npth = "a"\n[schedule]\nwebhook_env = "HOOK"\n',
        'name = "shop"\n[source\n[schedule]\n# webhook_env = "OLD"\nwebhook_env = "HOOK"\n',
        "name = 'shop'\n[source]\n[schedual]\nwebhook_env = HOOK\n",
        'name = "shop"\n[source]\n[schedule]\nwebhook = "HOOK"\n',
    ],
)
def test_a_typo_in_the_job_file_alerts(project, received, text):
    project.job.write_text(text)
    assert project.cli("run").status == 2
    assert [(alert["job"], alert["status"]) for alert in received] == [("shop", "failed")]


def test_a_crash_alerts_without_its_text_and_a_good_run_is_silent(project, received):
    project.run("2026-01-01")
    with pytest.raises(KeyError), alerts.alerting(load_job(project.job)):
        raise KeyError("ann@example.com")
    assert [alert["reason"] for alert in received] == ["The run crashed (KeyError)."]


def test_many_warnings_make_one_alert(project, received):
    job = load_job(project.job)
    with alerts.alerting(job):
        for night in range(1, 8):
            with alerts.alerting(job):
                alerts.warn(f"W{night}.")
    [alert] = received
    assert alert["status"] == "warning"
    assert alert["reason"] == "W3. W4. W5. W6. W7. The log has 2 more."


def test_a_prefect_server_that_is_down_alerts(project, received):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/api"
        process = project.start("run", env=os.environ | {"PREFECT_API_URL": url})
        _, complaint = process.communicate()
    assert process.returncode == 1
    assert "Traceback" not in complaint
    [alert] = received
    assert "Prefect could not track the run" in alert["reason"]
