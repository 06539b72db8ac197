"""The lint that keeps includes pointing down."""
import pytest

from tools.layers import faults


@pytest.mark.parametrize("path, header, why", [
    ("engine/rc/a.c", '"wire/packet.h"', None),
    ("engine/port/a.h", "<rte_mbuf.h>", None),
    ("engine/wire/a.c", "<sys/types.h>", None),
    ("apps/a.c", '"session.h"', None),
    ("engine/wire/a.c", '"rc/qp.h"', "rc/ is not below wire/"),
    ("engine/serve/a.h", "<probe/diag.h>", "probe/ is not below serve/"),
    ("engine/rc/a.c", '"../../apps/json.h"', "name the header from engine/"),
    ("apps/a.c", "<rte_mbuf.h>", "only port/"),
    ("engine/new/a.c", "<stdio.h>", "no place among the layers"),
])
def test_an_include(tmp_path, path, header, why):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(f"#include {header}\n")
    assert [why in each and each.startswith(path) for each in faults(tmp_path)] == (
        [True] if why else [])
