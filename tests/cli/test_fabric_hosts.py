"""Which NICs of a host take part in fabric, and what its task reports of them."""
import pytest

from support.program import rdmapkt


def survey(host, *args, **how):
    """A cluster of one task, whose NICs lead nowhere."""
    first = ["env", "RDMAPKT_TOKEN=only-for-this-test", *how.pop("first", [])]
    return rdmapkt("fabric --json -n --rank 0 --ranks 1 --coordinator 127.0.0.1", *args,
                   **host.under(first=first, **how))


def listed(run):
    return [(nic["device"], nic["netdev"], nic["address"]) for nic in run.json["nics"]]


def faults(run):
    """Those of the survey, each with its NICs. The mock has no UD QPs, which is another finding."""
    return {found["cause"]: [nic["device"] or nic["netdev"] for nic in found.get("nics", [])]
            for found in run.json["findings"] if "could not open" not in found["summary"]}


@pytest.fixture
def rails(host):
    host.add_connectx("192.0.2.1/24", "2001:db8::1/64", mtu=9000)
    host.add_connectx("198.51.100.1/24", index=1)
    host.add_connectx(index=2)
    host.add_connectx(index=3, state="1: DOWN")
    host.add_netdev("mgmt0", "203.0.113.1/24")
    return host


def test_every_rail_is_listed_whatever_nccl_is_told(rails):
    run = survey(rails, "--ipv6", first=["NCCL_IB_HCA=mlx5_1", "NCCL_IB_GID_INDEX=0"])
    assert listed(run) == [("mlx5_0", "eth0", "2001:db8::1"), ("mlx5_1", "eth1", "198.51.100.1"),
                           ("mlx5_2", "eth2", None), ("mlx5_3", "eth3", None)]
    assert [(nic["settings"]["mtu"], nic["settings"]["roce_mtu"], nic["settings"]["gid_index"])
            for nic in run.json["nics"][:2]] == [(9000, 4096, 5), (1500, 1024, 3)]
    assert faults(run) == {}


def test_what_is_named_must_work(rails):
    run = survey(rails, "-d mlx5_0:1,eth0,eth2,03:00.3,mgmt0,mlx5_9")
    assert [netdev for _, netdev, _ in listed(run)] == ["eth0", "eth2", "eth3", "mgmt0"]
    assert faults(run) == {"no-gid": ["mlx5_2"], "link-down": ["mlx5_3"], "not-roce": []}
    assert "these NICs: mlx5_0, mlx5_1, mlx5_2, mlx5_3." in run.out


def test_a_host_without_roce_uses_the_interfaces_that_lead_to_a_cable(host):
    host.add_netdev("eth0", "192.0.2.1/24", mtu=2200)
    host.add_netdev("usb0", "169.254.3.1/16")
    host.add_netdev("veth7")
    host.run("ip link add docker0 type bridge")
    host.run("ip link set veth7 master docker0")
    host.set_up("docker0", "172.17.0.1/16")
    host.run("ip tuntap add tun0 mode tun")
    host.set_up("tun0", "198.51.100.1/24")
    host.set_up("lo", "203.0.113.1/32")
    run = survey(host)
    assert (listed(run), run.causes) == ([(None, "eth0", "192.0.2.1")], [])
    assert run.json["nics"][0]["settings"]["roce_mtu"] == 2048


@pytest.mark.soak
@pytest.mark.parametrize("index, expected", [
    (3, {}), (2, {"gid-mismatch": ["mlx5_0", "mlx5_1"]}), (5, {"no-gid": ["mlx5_1"]})])
def test_a_gid_index(rails, index, expected):
    assert faults(survey(rails, "-x", index)) == expected


@pytest.mark.soak
def test_a_bluefield_offers_its_subfunctions(host):
    host.add_bluefield("enp3s0f0s0", "192.0.2.1/24")
    run = survey(host)
    assert listed(run) == [("mlx5_2", "enp3s0f0s0", "192.0.2.1"), ("mlx5_3", "enp3s0f1s0", None)]
    assert faults(run) == {}
    assert faults(survey(host, "-d mlx5_0")) == {"representor": ["mlx5_0"]}


@pytest.mark.soak
def test_a_fault_of_all_nics_is_told_once(rails):
    run = survey(rails, preload=False)
    assert faults(run) == {"no-capability": []}
    assert "cannot open mlx5_0, mlx5_1" in run.json["verdict"]["summary"]
    assert not any(nic["usable"] for nic in run.json["nics"])


@pytest.mark.soak
def test_a_host_without_a_usable_nic_has_a_fault(host):
    assert faults(survey(host)) == {"no-gid": []}
    host.add_netdev("eth7", "192.0.2.1/24")
    host.run("ip link set xeth7 down")
    assert faults(survey(host)) == {"link-down": ["eth7"]}
    host.add_connectx()
    assert faults(survey(host)) == {"no-gid": ["mlx5_0"]}


@pytest.mark.soak
def test_a_host_with_more_nics_than_a_report_holds(host):
    commands = [f"link add v{number} up type veth peer name w{number}\nlink set w{number} up\n"
                f"address add 10.0.{number}.1/24 dev v{number}\n" for number in range(65)]
    host.run("ip -batch -", stdin="".join(commands))
    run = survey(host)
    assert len(listed(run)) == 64
    assert "has 65 NICs, and only the first 64 take part" in run.out
