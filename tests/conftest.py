import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real files, which holds `data/` and `input-cases/`."""
    folder = os.environ.get("MEDCBIR_SHARED")
    if not folder:
        pytest.skip("MEDCBIR_SHARED does not name the folder of real files")
    return Path(folder).resolve()
