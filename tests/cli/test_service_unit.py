"""What systemd says about monitor's unit without running it. tests/lab runs it."""
import re

import pytest

from support import process, service
from support.program import PROGRAM


@pytest.fixture
def unit(tmp_path):
    path = tmp_path / service.NAME
    path.write_text(service.unit_text(PROGRAM))
    return path


def test_systemd_knows_every_setting(unit):
    """An unknown one draws only a warning. Other units of this machine may draw some too."""
    assert service.NAME not in process.check("systemd-analyze verify --man=no", unit,
                                             stream="stderr")


def test_its_exposure_is_low(unit):
    if "--offline" not in process.check("systemd-analyze --help"):
        pytest.skip("systemd-analyze rates a file only from systemd 250 on")
    rating = process.check("systemd-analyze security --offline=true", unit)
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", rating)[1]) < 2
