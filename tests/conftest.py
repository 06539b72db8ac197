import collections
import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support.cluster", "support.monitor", "support.program",
                               "support.prometheus", "fabric_rows", "trace_checks")

# Above the program's own statuses, so that a sanitizer's complaint cannot pass for a finding.
os.environ["ASAN_OPTIONS"] = "exitcode=99:verify_asan_link_order=0"  # the card is preloaded
os.environ["LSAN_OPTIONS"] = (
    f"suppressions={Path(__file__).resolve().with_name('leaks.supp')}:print_suppressions=0")
os.environ["UBSAN_OPTIONS"] = "halt_on_error=1:print_stacktrace=1:exitcode=99"
os.environ.pop("SUDO_UID", None)  # ./dev may have used sudo, which rdmapkt would notice


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Adds the markers of pytest.ini that follow from others, or from fixtures."""
    seen = collections.Counter()
    for item in items:
        if "root" in item.fixturenames:
            item.add_marker("live")
        sampled = item.get_closest_marker("sampled")
        if sampled and not item.get_closest_marker("soak"):
            if seen[item.function] % sampled.args[0]:
                item.add_marker("soak")
            seen[item.function] += 1


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """In CI everything that a test needs must be there."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which CI does not allow: {report.longrepr[2]}"
