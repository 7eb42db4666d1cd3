import os
from pathlib import Path

import pytest

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session")
def test_data():
    folder = Path(os.environ.get("SHOWTELL_TEST_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip(f"the real test data is absent: {folder} (set SHOWTELL_TEST_DATA)")
    return folder
