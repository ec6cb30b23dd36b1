import matplotlib
import pytest
from hypothesis import HealthCheck, settings

import xishu

matplotlib.use("Agg")
settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def default_threads():
    yield
    xishu.set_num_threads(None)
