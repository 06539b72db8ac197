"""A Broadcom NIC, as tests/card/ mocks it. The fixture fails on a broken rule."""
import mmap
import os
import re

import pytest

from support.netns import FAR_MAC
from support.program import Running, assert_refused, assert_verdict, rdmapkt
from support.sysfs import BROADCOM, write

PCI = "0000:04:00.0"
QP = "--dqpn 17 --force --rkey 1 --addr 0"
BIND = f"dpdk-devbind.py --force -b vfio-pci {PCI}"


@pytest.fixture
def bound(carded):
    carded.near.sysfs.pci(PCI, "vfio-pci", BROADCOM)
    carded.near.run("sysctl -qw net.ipv6.conf.wire.disable_ipv6=1")
    return carded


@pytest.mark.sampled(3)
@pytest.mark.parametrize("ours, theirs, more", [("192.0.2.9", "192.0.2.2", ""),
                                                ("2001:db8::9", "2001:db8::2", ""),
                                                ("192.0.2.9", "192.0.2.2", "-B 02:00:00:00:00:09")])
def test_a_bound_function_has_an_identity_of_its_own(bound, ours, theirs, more):
    with Running("serve -d v1 -D 100", ours, QP, inside=bound.far).await_text("Serving"):
        run = rdmapkt("diag --json -u 19 -d", PCI, "--sgid", ours, theirs, QP, more,
                      **bound.near.under(rising="rx_pfc_ena_frames_pri3=4"))
    assert_verdict(run, "ok")
    assert (run.json["setup"]["driver"], run.json["setup"]["mtu_bytes"]) == ("bnxt", 9574)
    assert [(one["source"], one["event"]) for one in run.json["counters"]] == [
        ("xstats", "pfc-received")]


def test_silence_names_the_unconfirmed_driver(bound):
    with bound.switch.rules("udp dport 4791 drop"):
        run = rdmapkt("diag --json -d", PCI, "--sgid 192.0.2.9 192.0.2.2", QP, **bound.near.under())
    assert_verdict(run, "wire/roce-filtered", confidence="likely")
    assert "nobody has confirmed" in run.out


def test_what_a_bound_function_cannot_do(bound):
    host = bound.near
    assert_refused(rdmapkt("diag -d", PCI, "192.0.2.2", QP, **host.under()), "--sgid")
    assert_refused(rdmapkt("serve -B 02:00:00:00:00:09 -d", PCI, **host.under("untrusted")),
                   "trust on")
    real = rdmapkt("serve --verbose --eal=--log-level=*:debug -d", PCI,
                   **host.under(preload=False))
    assert (real.status, "probe driver: 14e4:16d7 net_bnxt" in real.err) == (2, True)
    (host.sysfs.dev / "vfio/7").unlink()
    run = rdmapkt("serve --json -d", PCI, **host.under())
    assert (run.status, run.causes, "/dev/vfio/7" in run.out) == (2, ["host/no-capability"], True)


def test_queues_take_memory_from_another_numa_node_if_they_must(bound):
    write(bound.near.sysfs.sys / "bus/pci/devices" / PCI, numa_node=0)
    assert rdmapkt("serve -D 0.01 -d", PCI, **bound.near.under("hugepages-elsewhere")).status == 0


def test_vfio_locks_all_of_dpdks_memory(bound):
    limited = ["prlimit", "--memlock=65536", "setpriv", "--bounding-set=-ipc_lock"]
    run = rdmapkt("serve --json -d", PCI, **bound.near.under(first=limited))
    assert (run.status, run.causes) == (2, ["host/memlock"])
    assert float(re.search(r"needs ([0-9.]+) MiB", run.out)[1]) > 100


def test_more_memory_than_vfio_maps_is_refused_with_what_fits(bound):
    def run(mebibytes, cores):
        write(host.sysfs.sys / "module/vfio_iommu_type1/parameters",
              dma_entry_limit=(mebibytes << 20) // mmap.PAGESIZE)
        return rdmapkt("bw --op raw -q 2 -n 10 --wait 0.1 -d", PCI, "--cores", cores, "-E", FAR_MAC,
                       **host.under())

    host = bound.near
    one, two = sorted(os.sched_getaffinity(0))[:2]
    assert_refused(run(160, f"{one},{two}"), "on 2 cores", "only 160 MiB", "dpdk-hugepages.py",
                   "at most 1 with --cores")
    assert host.events("probe") == []
    run(160, one)
    assert len(host.events("closed")) == 1


@pytest.mark.soak
def test_under_the_kernels_driver_it_is_deaf_and_says_what_cures_that(carded):
    host = carded.near
    host.insert_card("eth0", None, 9000, "192.0.2.1/24", roce=True)
    host.sysfs.nic(PCI, "bnxt_re0", "eth0", ["fe80::1", "192.0.2.1"], "bnxt_en", BROADCOM)
    with Running("serve -d v1 -D 100 192.0.2.1", QP, inside=carded.far).await_text("Serving"):
        runs = [rdmapkt(command, "--json -d bnxt_re0 192.0.2.2", QP, **host.under())
                for command in ("diag", "bw -u 10", "serve -D 0.1")]
    for run in runs:
        assert (run.status, run.causes) == (1, ["host/rx-blind"])
        assert BIND in run.out and "takes eth0 and bnxt_re0 from the kernel" in run.out
    assert_refused(rdmapkt("serve --driver native -d", PCI, **host.under()), BIND,
                   "takes eth0 and bnxt_re0", f"-b bnxt_en {PCI}")
    assert host.events("probe") == []


def test_the_mock_notices_each_mistake(host):
    host.add_netdev("wire")
    host.sysfs.pci(PCI, "vfio-pci", BROADCOM)
    assert host.be_careless("none", f"plain -a {PCI}") == []
    assert "rte-flow-on-bnxt" in host.be_careless("none", f"isolated -a {PCI}")
    for mistake, violation in [("late-mtu", "mtu-after-start"), ("small-pool", "pool-below-ring"),
                               ("small-burst", "burst-rounded-to-nothing"),
                               ("small-buffer", "buffer-below-mtu")]:
        assert violation in host.be_careless(mistake, f"plain -a {PCI}")


@pytest.mark.parametrize("flag", ["--no-dcqcn", "--open-loop"])
def test_a_load_without_congestion_control_needs_a_limit_or_force(bound, flag):
    run = rdmapkt("bw -d", PCI, "--sgid 192.0.2.9 192.0.2.2", flag, **bound.near.under())
    assert_refused(run, flag, "--rate_limit", "--force")
