import traceback

import duckdb
import pytest

from segmill.errors import SegmillError
from segmill.tasks.step import step

SECRET = "zq-private"


@pytest.mark.parametrize("read", [int, lambda text: duckdb.execute("select ?::integer", [text])])
def test_a_failed_step_quotes_the_data_only_in_private(read):
    with pytest.raises(SegmillError) as caught:
        step(read)(SECRET)
    assert SECRET in caught.value.private
    # Prefect logs the whole traceback, with every error in its chain.
    assert SECRET not in "".join(traceback.format_exception(caught.value))
