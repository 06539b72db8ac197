"""The lint that keeps includes pointing down."""
import pytest

from tools.layers import faults


@pytest.mark.parametrize("path, header, why", [
    ("engine/rc/a.c", '"wire/packet.h"', None),
    ("engine/port/a.h", "<rte_mbuf.h>", None),
    ("engine/wire/a.c", "<sys/types.h>", None),
    ("apps/cmd/a.c", '"verdict/judge.h"', None),
    ("apps/render/a.c", '"verdict/judge.h"', "only cmd/ and monitor/"),
    ("apps/render/deeper/a.c", '"cmd/session.h"', "cmd/ is not below render/"),
    ("engine/wire/a.c", '"rc/qp.h"', "rc/ is not below wire/"),
    ("engine/serve/a.h", "<probe/diag.h>", "probe/ is not below serve/"),
    ("engine/rc/a.c", '"../../apps/json.h"', "name the header with its folder"),
    ("apps/cmd/a.c", "<rte_mbuf.h>", "only port/"),
    ("engine/new/a.c", "<stdio.h>", "no place among the layers"),
])
def test_an_include(tmp_path, path, header, why):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(f"#include {header}\n")
    assert [why in each and each.startswith(path) for each in faults(tmp_path)] == (
        [True] if why else [])


def test_dpdk_through_other_headers(tmp_path):
    for path, header in [("apps/cli/a.c", '"peer/b.h"'), ("apps/cmd/a.c", '"peer/b.h"'),
                         ("engine/peer/b.h", '"port/c.h"'), ("engine/port/c.h", "<rte_mbuf.h>")]:
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(f"#include {header}\n")
    assert list(faults(tmp_path)) == [
        "apps/cli/a.c:1: peer/b.h: it brings in DPDK, through port/c.h and rte_mbuf.h"]
