"""The rows of fabric_rows.py with --driver verbs at both ends, as an ordinary user."""
import functools

import pytest

import fabric_rows as rows


def run_trial(guest, row, seed, ipv6):
    with guest.fabric(spines=row.spines, seed=seed) as fabric:
        near, far = fabric.hosts
        with guest.serving(far, "--driver verbs"):
            diag = functools.partial(guest.rdmapkt, near, "diag --driver verbs")
            return rows.run_trial(row, fabric, seed, ipv6, diag)


@pytest.mark.soak
@pytest.mark.parametrize("row", [rows.DEAD_LINK_BACK, rows.HEALTHY, rows.SMALL_MTU],
                         ids=lambda row: row.name)
def test_row(linux7, row):
    rows.check(row, run_trial(linux7, row, rows.FIXED_SEED, ipv6=False))


@pytest.mark.soak
@pytest.mark.parametrize("row", rows.ROWS, ids=lambda row: row.name)
def test_row_with_fresh_seeds(linux7, row):
    """Every other run is on IPv6."""
    results = [run_trial(linux7, row, seed, ipv6=number % 2 == 1)
               for number, seed in enumerate(rows.fresh_seeds())]
    rows.assert_mostly_right(functools.partial(rows.check, row), results)
