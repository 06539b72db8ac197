"""fabric as an ordinary user, with Soft-RoCE on every host of a fabric in the Linux 7 guest."""
import pytest

from support import faults
from support.program import assert_verdict

FLAGS = "--json -n"
SIXTEEN_HOSTS = {"spines": 4, "leaves": 4, "hosts_per_leaf": 4}
FOUR_HOSTS = {"spines": 2, "leaves": 2, "hosts_per_leaf": 2}
RC_PACKETS = "@th,64,8 < 0x20"  # by the opcode, so UD passes


def writes(run):
    return {nic["device"]: (nic["write_from"], nic["write_to"]) for nic in run.json["nics"]}


def assert_healthy(run, fabric, ipv6=False):
    assert_verdict(run, "ok")
    assert [(nic["host"], nic["device"], nic["address"], nic["settings"]["roce_mtu"])
            for nic in run.json["nics"]] == [
                (f"host{number}", f"rxe{number}", host.address(ipv6), 4096)
                for number, host in enumerate(fabric.hosts)]
    assert set(writes(run).values()) == {("works", "works")}
    assert all(nic["in"]["sent"] and nic["out"]["sent"] for nic in run.json["nics"])


def test_three_hosts_write_to_each_other(linux7):
    """With an odd number, one host must write twice."""
    with linux7.fabric(spines=1, leaves=1, hosts_per_leaf=3) as fabric:
        assert_healthy(linux7.cluster(fabric.hosts, FLAGS), fabric)


@pytest.mark.soak
@pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])
def test_the_writes_are_in_the_asked_class(linux7, ipv6):
    family = "ip6" if ipv6 else "ip"
    with linux7.fabric(**FOUR_HOSTS) as fabric:
        cable = fabric.link("host1", "leaf0")
        with faults.on_roce(cable, f"{RC_PACKETS} {family} dscp 26 counter") as asked, \
                faults.on_roce(cable, f"{RC_PACKETS} {family} dscp != 26 counter") as other:
            run = linux7.cluster(fabric.hosts, FLAGS, "--dscp 26", "--ipv6" if ipv6 else "")
            assert_healthy(run, fabric, ipv6)
            assert asked.frames() >= 3 and other.frames() == 0


@pytest.mark.soak
def test_sixteen_hosts_healthy_and_with_a_bad_link(linux7):
    with linux7.fabric(**SIXTEEN_HOSTS) as fabric:
        assert_healthy(linux7.cluster(fabric.hosts, FLAGS), fabric)
        bad = fabric.link("spine2", "leaf1")
        with faults.loss(bad, 20):
            run = linux7.cluster(fabric.hosts, FLAGS)
        assert_verdict(run, "wire/bad-path")
        link = run.json["verdict"]["link"]
        assert link["from"] in fabric.addresses(bad.sender.node)
        assert link["to"] == bad.receiver.address()


@pytest.mark.soak
def test_a_nic_whose_rc_packets_are_dropped_is_named(linux7):
    with linux7.fabric(**FOUR_HOSTS) as fabric, \
            faults.on_roce(fabric.link("host2", "leaf1"), f"{RC_PACKETS} drop"):
        run = linux7.cluster(fabric.hosts, FLAGS)
    assert_verdict(run, "qp/qp-silent", confidence="proven")
    assert [nic["device"] for nic in run.json["verdict"]["nics"]] == ["rxe2"]
    assert writes(run) == {f"rxe{number}": ("fails",) * 2 if number == 2 else ("works",) * 2
                           for number in range(4)}
    assert any("retry counter exceeded" in line for line in run.json["verdict"]["evidence"])


@pytest.mark.soak
def test_a_write_whose_packets_are_lost_at_first_is_resent(linux7):
    with linux7.fabric(**FOUR_HOSTS) as fabric:
        rule = f"{RC_PACKETS} numgen inc mod 1000 < 2 counter drop"
        with faults.on_roce(fabric.link("host2", "leaf1"), rule) as table:
            assert_healthy(linux7.cluster(fabric.hosts, FLAGS), fabric)
            assert table.frames() == 2


@pytest.mark.soak
def test_from_one_host_with_nothing_on_the_others(linux7):
    with linux7.fabric(**FOUR_HOSTS) as fabric:
        near, *peers = fabric.hosts
        linux7.run(f"printf '%s\\n' {' '.join(peer.address() for peer in peers)} >/host/run/rack")
        run = linux7.rdmapkt(near, "fabric --hosts /run/rack", FLAGS)
        assert_verdict(run, "ok")
        assert [nic["address"] for nic in run.json["nics"]] == [
            host.address() for host in fabric.hosts]
        with faults.loss(fabric.link("leaf1", "host3"), 100):
            run = linux7.rdmapkt(near, "fabric --hosts /run/rack", FLAGS)
        assert run.status == 1
        assert [found["nic"]["address"] for found in run.json["findings"]] == [peers[2].address()]
