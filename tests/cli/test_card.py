"""The pretended NIC notices each broken rule, so the tests that use it can fail."""
import subprocess

import pytest

from support import process
from support.program import BUILD, Running
from support.sysfs import BROADCOM

EAL = "--no-huge --no-shconf --no-telemetry -m 64 -l 0"
PF = "isolated -a auxiliary: -a 03:00.0,dv_esw_en=0"
SF = "isolated --no-pci -a auxiliary:mlx5_core.sf.2,dv_esw_en=0"
BNXT = "-a auxiliary: -a 04:00.0"


@pytest.fixture
def careless(host):
    host.add_netdev("wire")
    host.insert_card("eth0", None, 9000)
    host.sysfs.nic("0000:03:00.0", "mlx5_0", "eth0", ["fe80::1"])
    subfunction = host.sysfs.subfunction(host.sysfs.pci("0000:03:00.1", "none", 0x1234), 2, 0)
    host.sysfs.rdma(subfunction, "mlx5_2", "eth0", ["fe80::1"])
    host.sysfs.pci("0000:04:00.0", "vfio-pci", BROADCOM)

    def run(mistake, device):
        host.log.unlink(missing_ok=True)
        subprocess.run(process.words(host.enter, host.under()["prefix"], BUILD / "tests/careless",
                                     mistake, device, EAL), timeout=60)
        return host.events("violation")
    return run


def test_each_mistake_is_noticed(careless, host):
    for device in PF, SF, f"plain {BNXT}":
        assert careless("none", device) == []
        assert len(host.events("stopped")) == 1
    for mistake, device, violation in [
        ("none", PF.replace("isolated", "plain"), "configure-without-isolation"),
        ("none", PF.replace(",dv_esw_en=0", ""), "embedded-switch-taken-over"),
        ("none", PF.replace("-a auxiliary:", ""), "probe-of-a-function-not-asked-for"),
        ("zero-mtu", PF, "kernels-mtu-changed"), ("late-isolate", PF, "isolate-after-start"),
        ("default-modes", SF, "kernels-flags-changed"), ("early-rule", PF, "rule-before-start"),
        ("one-mac", PF, "rule-without-both-macs"), ("icmp", PF, "rule-takes-arp-or-icmp"),
        ("any-port", PF, "rule-without-ports"), ("group", PF, "rule-that-a-vf-may-not-make"),
        ("burst-3", PF, "burst-rounded-to-nothing"), ("small-buffer", PF, "buffer-below-mtu"),
        ("small-pool", PF, "pool-below-ring"),
        ("unready-sniffer", PF, "flow-without-a-ready-raw-qp"),
        ("unready-sniffer", PF, "verbs-objects-left"),
        ("none", f"isolated {BNXT}", "rte-flow-on-bnxt"),
        ("late-mtu", f"plain {BNXT}", "mtu-after-start"),
        ("burst-7", f"plain {BNXT}", "burst-rounded-to-nothing"),
    ]:
        assert violation in careless(mistake, device)


def test_the_real_drivers_are_loaded():
    with Running("serve --vdev net_null0 -D 60").await_text("Serving") as server:
        with open(f"/proc/{server.process.pid}/maps") as maps:
            mapped = maps.read()
    for library in "net_mlx5", "common_mlx5", "net_bnxt", "bus_auxiliary":
        assert f"/librte_{library}.so" in mapped
