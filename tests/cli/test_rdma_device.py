"""-d with an RDMA device, and -x: on a veth, with a sysfs tree laid out as the kernel does."""
import pytest

from support import frames
from support.program import assert_refused, assert_verdict, rdmapkt

GIDS = [("fe80:0000:0000:0000:0000:00ff:fe00:0001", "IB/RoCE v1"),
        ("fe80:0000:0000:0000:0000:00ff:fe00:0001", "RoCE v2"),
        ("0000:0000:0000:0000:0000:ffff:c000:0201", "IB/RoCE v1"),
        ("0000:0000:0000:0000:0000:ffff:c000:0201", "RoCE v2")]
BY_HAND = "-d mlx5_0 --dqpn 17 --force -s 0 -E 02:00:00:00:00:02 192.0.2.2"


@pytest.fixture
def on_nic(veth, tmp_path):
    port = tmp_path / "class/infiniband/mlx5_0/ports/1"
    for name in "gids", "gid_attrs/types", "gid_attrs/ndevs":
        (port / name).mkdir(parents=True)
    for index, (gid, version) in enumerate(GIDS):
        (port / f"gids/{index}").write_text(f"{gid}\n")
        (port / f"gid_attrs/types/{index}").write_text(f"{version}\n")
        (port / f"gid_attrs/ndevs/{index}").write_text("v0\n")
    (port / "gids/4").write_text(":".join(["0000"] * 8) + "\n")
    mount = f'mount --bind {tmp_path}/class /sys/class && exec "$@"'
    return {"inside": veth.near, "prefix": ["unshare", "--mount", "sh", "-c", mount, "sh"]}


@pytest.mark.parametrize("index, ethertype", [(2, 0x8915), (3, 0x0800)])
def test_the_gid_index_sets_the_address_and_the_version(on_nic, tmp_path, index, ethertype):
    rdmapkt("lat -n 1 -u 8 -x", index, BY_HAND, "--pcap", tmp_path / "p", **on_nic)
    first = next(read for read in frames.parse(frames.read_pcap(tmp_path / "p"))
                 if "bth.psn" in read)
    assert (first["eth.type"], first["ip.src"], first["icrc"]) == (ethertype, "192.0.2.1", "ok")


def test_silence_on_an_rdma_nic_is_not_blamed_on_the_peer(on_nic):
    unheard = "--vlan 7"  # or the kernel there would answer with ICMP
    assert_verdict(rdmapkt("diag --json", BY_HAND, unheard, **on_nic), "host/rx-blind")


@pytest.mark.parametrize("flags, phrase", [
    ("-x 4", "no such GID"), ("-x 3 --sgid 192.0.2.7", "--sgid"), ("-i 2", "port 2")])
def test_refusals(on_nic, flags, phrase):
    assert_refused(rdmapkt("lat", BY_HAND, flags, **on_nic), phrase)
