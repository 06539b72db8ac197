"""A Broadcom NIC, as tests/card/ pretends it. The fixture fails on a broken rule."""
import pytest

from support.program import Running, assert_refused, assert_verdict, rdmapkt
from support.sysfs import BROADCOM

PCI = "0000:04:00.0"
QP = "--dqpn 17 --force --rkey 1 --addr 0"
BIND = f"dpdk-devbind.py --force -b vfio-pci {PCI}"


@pytest.fixture
def bound(carded):
    carded.near.sysfs.pci(PCI, "vfio-pci", BROADCOM)
    carded.near.run("sysctl -qw net.ipv6.conf.wire.disable_ipv6=1")
    return carded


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
    real = rdmapkt("serve --verbose --eal=--log-level=lib.eal:debug -d", PCI,
                   **host.under(preload=False))
    assert (real.status, "probe driver: 14e4:16d7 net_bnxt" in real.err) == (2, True)
    (host.sysfs.dev / "vfio/7").unlink()
    run = rdmapkt("serve --json -d", PCI, **host.under())
    assert (run.status, run.causes, "/dev/vfio/7" in run.out) == (2, ["host/no-capability"], True)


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
