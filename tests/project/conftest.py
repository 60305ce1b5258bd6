import pytest
from studies import study


@pytest.fixture
def project(tmp_path):
    """Four unseen images, `a.png` to `d.png`."""
    with study(tmp_path) as project:
        yield project
