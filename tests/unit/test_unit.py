"""Runs each cmocka program, so that one runner counts all the tests."""
import pathlib

import pytest

from support import process
from support.program import BUILD

PROGRAMS = sorted(source.stem for source in pathlib.Path(__file__).parent.glob("test_*.c"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_cmocka(name):
    assert "[       OK ]" in process.check(BUILD / "tests" / name, timeout=300)
