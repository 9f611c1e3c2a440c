"""Posts JSON to a webhook. Run as a script, it is the watchdog that outlives a killed run.

It imports only the standard library, so that the watchdog is small and starts at once.
"""

import os
import sys
import time

RETRY_SECONDS = (0.5, 2.0)


def post(url: str, body: bytes) -> str | None:
    """The kind of error, if it failed. An error's text may hold the URL, which is a secret."""
    from urllib.request import Request, urlopen

    for pause in (0, *RETRY_SECONDS):
        time.sleep(pause)
        try:
            urlopen(Request(url, body, {"Content-Type": "application/json"}), timeout=10).close()
            return None
        except Exception as error:
            failure = type(error).__name__
    return failure


if __name__ == "__main__":
    # The pipe closes when the parent dies, or when it has handed over another alert to send.
    post(os.environ[sys.argv[1]], sys.stdin.buffer.read() or sys.argv[2].encode())
