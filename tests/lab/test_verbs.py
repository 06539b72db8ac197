"""--driver verbs, inside a guest."""
import pytest

import guest
import tester as inside
from support import examples
from support.program import Running, assert_verdict, rdmapkt

FAR = "192.0.2.5"
TO_GUEST = "oifname tap0 udp dport 4791"

# Soft-RoCE, less the one file that tells it from a NIC.
AS_A_NIC = ["/usr/bin/env", "PATH=/usr/bin", "unshare", "--mount", "sh", "-c",
            "mkdir -p /run/class/rxe0 && "
            "ln -sf $(realpath /sys/class/infiniband/rxe0)/* /run/class/rxe0 && "
            "rm /run/class/rxe0/parent && "
            'mount --bind /run/class /sys/class/infiniband && exec "$@"', "sh"]


def diag(tester, *args):
    return tester.rdmapkt("diag --json --driver verbs", *args, prefix=inside.NOBODY)


def with_perftest(lab, tester, *args, op="write"):
    with lab.guest.server(op) as server:
        return diag(tester, f"--peer perftest:{server.port}", guest.IPV4, *args)


def test_ping(tester):
    run = tester.rdmapkt("ping --json --driver verbs -c 2 -i 0.1 -W 5", guest.IPV4,
                         prefix=inside.NOBODY)
    assert (run.status, run.result["received"], run.json["setup"]["driver"]) == (0, 2, "verbs")


def test_the_examples_of_the_manual(tester):
    lines = [line for line in examples.lines() if "--driver verbs" in line]
    assert len(lines) >= 3
    for line in lines:
        brief = {"ping": "-c 1 -W 5", "serve": "-D 0.2"}.get(line.split()[0], "")
        run = tester.rdmapkt(line, brief, prefix=inside.NOBODY)
        assert run.status == (3 if "diag" in line else 0), line  # it may not ping, to test the size


def test_diag_against_serve_on_dpdk(lab, tester):
    with Running("serve -d v1 -D 100", inside=lab.far).await_text("Serving"):
        run = diag(tester, FAR)
    assert_verdict(run, "ok")
    assert "went through this host's RDMA stack" in run.out and "4158 from the peer" in run.out


@pytest.mark.parametrize("address, as_root", [
    (guest.IPV4, False), pytest.param(guest.IPV4, True, marks=pytest.mark.soak),
    pytest.param(guest.IPV6, False, marks=pytest.mark.soak),
    pytest.param(guest.IPV6, True, marks=pytest.mark.soak)])
def test_with_qp1_alone_echoes_find_the_size(lab, tester, address, as_root):
    def run():
        return tester.rdmapkt("diag --json --driver verbs", address,
                              prefix=() if as_root else inside.NOBODY)

    groups = "echo {} >/proc/sys/net/ipv4/ping_group_range"
    with tester.changed(groups.format("65534 65534"), groups.format("1 0")):
        assert_verdict(run(), "ok")
        with lab.switch.mtu("tap0", 1500):
            assert_verdict(run(), "mtu/path-mtu", largest_frame_bytes=1518, confidence="likely")


def test_with_qp1_alone_and_no_right_to_ping_it_cannot_test_the_size(tester):
    run = diag(tester, guest.IPV4)
    assert (run.status, run.json["verdict"]["layer"]) == (3, "undetermined")
    assert "rdmapkt serve" in run.json["verdict"]["next_step"]


def test_field_case_4(lab, tester):
    with lab.switch.rules(f"{TO_GUEST} @th,104,24 1 drop"):
        assert_verdict(with_perftest(lab, tester), "qp/cm-unanswered", confidence="proven")


def test_an_mtu_hole(lab, tester):
    with lab.switch.mtu("tap0", 1500):
        assert_verdict(with_perftest(lab, tester), "mtu/path-mtu", largest_frame_bytes=1518,
                       roce_mtu=1024)


@pytest.mark.parametrize("rule, flags, verdict", [
    ("", "--rkey 0xbad", "qp/remote-access"),
    pytest.param(f"{TO_GUEST} numgen inc mod 20 == 7 drop", "", "wire/loss",
                 marks=pytest.mark.soak),
    pytest.param(f"{TO_GUEST} drop", "", "wire/roce-filtered", marks=pytest.mark.soak),
    pytest.param(f"{TO_GUEST} ip dscp 26 drop", "--dscp 26", "wire/class-drop",
                 marks=pytest.mark.soak),
    pytest.param("", "--op send", "qp/rnr", marks=pytest.mark.soak),
    pytest.param("", "--op read", "qp/invalid-request", marks=pytest.mark.soak)])
def test_other_faults(lab, tester, rule, flags, verdict):
    with lab.switch.rules(rule):
        assert_verdict(with_perftest(lab, tester, flags), verdict)


def test_an_absent_peer_and_a_fault_of_the_host(tester):
    assert_verdict(diag(tester, "192.0.2.77"), "wire/unreachable")
    assert_verdict(diag(tester, "203.0.113.1"), "host/route-not-rdma")


def test_it_is_the_fall_back_where_dpdk_cannot_hear(tester):
    run = tester.rdmapkt("ping --json -c 1 -W 5", guest.IPV4, prefix=AS_A_NIC)
    assert (run.status, run.json["setup"]["driver"], "verbs" in run.topics) == (0, "verbs", True)


@pytest.mark.parametrize("how, offers", [("--driver verbs", "Serving CM"),
                                         ("-d eth0", "Serving raw frames, CM")])
def test_serve_takes_connections_by_verbs_where_the_kernel_has_the_gid(lab, tester, how, offers):
    with tester.serving(how) as log:
        assert f"{offers} on port 14791 with QPs of rxe0" in tester.run(f"cat {log}")
        for op in "write", "send":
            run = rdmapkt("bw --json -u 19 -q 2 -n 20 -s 5000 --op", op, inside.IPV4,
                          inside=lab.near)
            assert (run.status, run.result["received"]) == (0, 40)
        with Running("lat -u 19 -D 60 --op read", inside.IPV4, inside=lab.near) as client:
            client.await_text("RoCEv2")
            # A thread other than the first has made that QP.
            pid = tester.run("pidof rdmapkt").strip()
            assert "RTS" in tester.rdmapkt("doctor --pid", pid).out
            assert client.interrupt().status == 0
