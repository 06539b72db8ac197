"""A ConnectX and a BlueField, through DPDK's own mlx5 driver on the mock NIC of tests/card/.

The fixture fails on a broken rule.
"""
import subprocess

import pytest

from support import frames, process
from support.program import Running, assert_refused, assert_verdict, rdmapkt, stock_name


NEAR, FAR = "02:00:00:00:00:01", "02:00:00:00:00:02"
GIDS = ["fe80::ff:fe00:1", "192.0.2.1"]
QP = "--dqpn 17 --force --rkey 1 --addr 0"
NATIVE = "--driver native"
NOBODY = "-d mlx5_0 --dqpn 17 --force -s 0 192.0.2.2"


def connectx(hosts, roce=True, mtu=9000, **files):
    hosts.near.insert_card("eth0", NEAR, mtu, "192.0.2.1/24", "2001:db8::1/64", roce=roce)
    return hosts.near.sysfs.nic("0000:03:00.0", "mlx5_0", "eth0", GIDS if roce else None, **files)


def server(hosts, *args):
    return Running("serve -d v1 -D 100", *args, inside=hosts.far).await_text("Serving")


def drop_roce(hosts):
    """Or the kernel there would answer with ICMP."""
    return hosts.switch.rules("udp dport 4791 drop")


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", ["-d mlx5_0", "-d eth0", "-d 03:00.0", "192.0.2.2 --op raw"])
def test_every_name_leads_to_the_function(carded, name):
    connectx(carded)
    carded.near.sysfs.nic("0000:03:00.1", "mlx5_1", "eth1", ["fe80::9"])
    with server(carded):
        run = rdmapkt("lat --json -n 50 --timeout 5s -E", FAR, name, **carded.near.under())
    assert (run.status, run.json["setup"]["driver"], run.result["received"]) == (0, "mlx5", 50)
    assert "unsteered" not in run.topics
    assert carded.near.events("probe") == [
        "0000:03:00.0 class=eth,dv_esw_en=0,sys_mem_en=1,txqs_min_inline=0,sq_db_nc=0"]


def test_a_subfunction_is_probed_and_nothing_else(carded):
    host = carded.near
    host.insert_card("enp3s0f1s0", NEAR, 1500, "192.0.2.1/24")
    host.sysfs.bluefield(["fe80::5"], GIDS)
    host.run("ip link set enp3s0f1s0 promisc on allmulticast on")  # the mock checks that they stay
    with server(carded):
        run = rdmapkt("bw --json -d mlx5_3 -n 200 -E", FAR, **host.under())
    assert run.result["received"] == 200
    assert host.events("probe") == ["mlx5_core.sf.3 class=eth,dv_esw_en=0,sys_mem_en=1"]
    assert rdmapkt("lat --loopback", **host.under()).status == 0
    assert len(host.events("probe")) == 1


def test_an_mtu_above_our_largest_frame_is_kept(carded):
    connectx(carded, mtu=9978)
    assert rdmapkt("serve -d eth0 -D 0.01", **carded.near.under()).status == 0
    assert carded.near.link("eth0")["mtu"] == 9978


ECHO = """import socket
with socket.create_server(("", 22)) as listener:
    print(flush=True)
    client = listener.accept()[0]
    client.sendall(client.recv(5))"""
CALL = """import socket
with socket.create_connection(("192.0.2.1", 22), 30) as server:
    server.sendall(b"hello")
    print(server.recv(5).decode())"""


@pytest.mark.sampled(4)
@pytest.mark.parametrize("headers", [
    "", "-s 4000", "--ethertype 0x88b6", "--vlan 7", "--vlan 7 --ethertype 0x88b6",
    "-j 192.0.2.7 -J 192.0.2.8", "--vlan 7 -j 192.0.2.7 -J 192.0.2.8 -k 1 -K 2 -s 128",
    "-j 192.0.2.2 -J 192.0.2.1 -k 1001 -K 23 --flows 6 -s 128",
    "-j 2001:db8::2 -J 2001:db8::1 -k 1 -K 2 -s 128",
    "-j 192.0.2.7 -J 192.0.2.8 -k 1 -K 23 --tcp -s 128"])
def test_the_kernel_keeps_all_but_our_frames(carded, headers):
    connectx(carded)
    host = carded.near
    with Running("lat --server --json -d mlx5_0 -E", FAR, headers, **host.under()) as near:
        near.await_text("Waiting")
        with process.start(host.enter, ["/usr/bin/python3", "-c", ECHO],
                           stdout=subprocess.PIPE) as echo:
            echo.stdout.readline()
            assert carded.far.run(["/usr/bin/python3", "-c", CALL]) == "hello\n"
        far = rdmapkt("lat --client --json -d v1 -n 60 --timeout 5s -E", NEAR, headers,
                      inside=carded.far)
        served = near.finish()
    assert (far.result["received"], far.result["duplicated"]) == (60, 0)
    assert host.events("rule") and "unsteered" not in served.topics


def test_serve_learns_its_client(carded):
    connectx(carded)
    with Running("serve --json -d mlx5_0 -D 100", **carded.near.under()) as near:
        near.await_text("Serving")
        assert carded.near.events("rule") == []
        far = rdmapkt("lat --json -d v1 -a -n 20 --timeout 5s -E", NEAR, inside=carded.far)
        assert "unsteered" not in near.interrupt().topics
    assert {(result["lost"], result["duplicated"]) for result in far.json["results"]} == {(0, 0)}
    rules = carded.near.events("rule")
    assert rules and all(f"saddr {FAR}" in rule for rule in rules)


def test_frames_that_no_rule_steers_still_arrive_and_are_labelled(carded):
    connectx(carded)
    with server(carded):
        run = rdmapkt("lat --json -d eth0 -n 50 --timeout 5s -E", FAR,
                      **carded.near.under("no-steering"))
    assert (run.result["received"], "unsteered" in run.topics) == (50, True)


def test_field_case_1_runs_as_root_and_names_the_capability_otherwise(carded, ordinary):
    connectx(carded)
    line = f"-d mlx5_0 --source_mac {NEAR} --dest_mac {FAR} --server"
    refused = rdmapkt("lat --json", line, program=ordinary["program"],
                      **carded.near.under(preload=False, first=ordinary["prefix"]))
    assert (refused.status, refused.causes) == (2, ["host/no-capability"])
    assert all(word in refused.out for word in ("CAP_NET_RAW", "sudo", "Unable to create QP"))
    with Running(line, program=stock_name("raw_ethernet_lat"), **carded.near.under()) as near:
        far = rdmapkt(f"-d v1 --source_mac {FAR} --dest_mac {NEAR} --client --wait 30 --timeout 5s",
                      program=stock_name("raw_ethernet_lat"), inside=carded.far)
        assert (far.status, near.finish().status) == (0, 0)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("roce", [True, False])
def test_roce_is_heard_by_a_sniffer_only_where_the_nic_takes_it(carded, roce):
    connectx(carded, roce)
    with server(carded, "192.0.2.1", QP):
        run = rdmapkt("diag --json -u 19 -d mlx5_0 192.0.2.2", QP, NATIVE, **carded.near.under())
    assert_verdict(run, "ok")
    assert run.json["setup"]["sniffer"] == ("sniffer" in run.topics) == roce
    assert ("through a sniffer" in run.err) == roce
    assert len(carded.near.events("rule")) == (not roce)


def test_serve_hears_its_qp_through_the_sniffer(carded):
    connectx(carded)
    with Running("serve -d eth0 -D 100 192.0.2.2", QP, **carded.near.under()).await_text("Serving"):
        run = rdmapkt("lat --json -n 50 -u 19 192.0.2.1", QP, inside=carded.far)
    assert (run.status, run.result["received"]) == (0, 50)


def test_silence_counts_once_the_sniffer_has_seen_us_leave(carded):
    connectx(carded)
    with drop_roce(carded):
        run = rdmapkt("diag --json", NOBODY, NATIVE, **carded.near.under())
    assert_verdict(run, "wire/roce-filtered", confidence="likely")
    assert "The sniffer saw our requests leave." in run.json["verdict"]["evidence"]


@pytest.mark.sampled(4)
@pytest.mark.parametrize("quirk, flags, phrase", [
    ("sniffer-refused", NATIVE, "creating the flow failed (Operation not supported)"),
    ("sniffer-mute", NATIVE, "none of our own"), ("sniffer-tx-only", NATIVE, "that came in")])
def test_a_healthy_peer_that_we_cannot_hear_is_not_blamed(carded, quirk, flags, phrase):
    connectx(carded)
    with server(carded, "192.0.2.1", QP):
        run = rdmapkt("diag --json -d mlx5_0 192.0.2.2", QP, flags, **carded.near.under(quirk))
    assert_verdict(run, "host/rx-blind")
    assert phrase in run.out
    assert "devlink dev param set pci/0000:03:00.0 name enable_roce value false" in run.out


@pytest.mark.sampled(3)
@pytest.mark.parametrize("device", ["", "-d mlx5_0", "-d mlx5_0 -x 3"])
def test_an_address_on_a_bridge_over_the_nic_is_deaf_too(carded, device):
    host = carded.near
    host.insert_card("eth0", NEAR, 1500, roce=True)
    port = host.sysfs.nic("0000:03:00.0", "mlx5_0", "eth0", GIDS)
    host.run("ip link add up0 type bridge")
    host.run("ip link set eth0 master up0")
    host.set_up("up0", "192.0.2.1/24")
    for index in 2, 3:
        (port / f"gid_attrs/ndevs/{index}").write_text("up0\n")
    with server(carded, "192.0.2.1", QP):
        run = rdmapkt("lat --json -u 8 192.0.2.2", device, QP, **host.under())
    assert (run.json["setup"]["device"], run.causes) == ("up0", ["host/rx-blind"])


def test_raw_frames_on_the_roce_port_are_not_blamed_on_the_wire(carded):
    connectx(carded)
    run = rdmapkt("lat --client --json -d eth0 --wait 0.1 -j 192.0.2.1 -J 192.0.2.2",
                  "-k 4791 -K 4791 -E", FAR, **carded.near.under())
    assert run.causes == ["host/rx-blind"]


@pytest.mark.sampled(4)
@pytest.mark.parametrize("command, causes", [(f"diag {NATIVE}", ["host/rx-overrun"]),
                                             ("lat -n 200 -u 12", ["host/rx-overrun"]),
                                             ("bw -n 400 -s 64 -t 1 -u 12", [])])
def test_what_the_sniffer_drops_is_not_the_wires(carded, command, causes):
    connectx(carded)
    with server(carded, "192.0.2.1", QP):
        run = rdmapkt(command, "--json -d mlx5_0 192.0.2.2", QP, **carded.near.under("flooded"))
    assert run.causes == causes
    assert causes or "rx-overrun" in run.topics


def test_a_busy_port_is_sniffed_only_on_request(carded):
    with carded.near.busy(connectx(carded)), server(carded, "192.0.2.1", QP):
        line = f"lat --json -n 5 -u 19 -d mlx5_0 192.0.2.2 {QP}"
        unasked = rdmapkt(line, **carded.near.under())
        assert carded.near.events("sniffer") == []
        asked = rdmapkt(line, "--sniffer", **carded.near.under())
    assert (unasked.status, unasked.causes) == (2, ["host/rx-blind"])
    assert "--sniffer" in unasked.json["findings"][0]["next_step"]
    assert (asked.status, asked.result["received"]) == (0, 5)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("rising, cause, cited", [
    ("rx_crc_errors_phy=90 rx_prio3_pause=7 rx_discards_phy=1 rx_packets=5", "wire/loss",
     "rx_crc_errors_phy"),
    ("rx_prio3_pause=7 rx_discards_phy=5000", "host/rx-overrun", "rx_discards_phy")])
def test_counters_are_evidence(carded, rising, cause, cited):
    connectx(carded)
    with server(carded, "--inject reverse-loss=20%"):
        run = rdmapkt("lat --json -d eth0 -n 100 --rate_limit 1000 --rate_units p -E", FAR,
                      **carded.near.under(rising=rising))
    assert run.causes == [cause]
    assert any(line.startswith(f"{cited} of eth0 rose by") for line in
               run.json["findings"][0]["evidence"])
    assert {counter["name"] for counter in run.json["counters"]} == {
        cited, "rx_prio3_pause", "rx_discards_phy"}
    assert "rx_prio3_pause of eth0 rose by 7" in str(run.json["notes"])


@pytest.mark.sampled(2)
@pytest.mark.parametrize("index, ethertype", [(2, 0x8915), (3, 0x0800)])
def test_the_gid_index_sets_the_address_and_the_version(carded, tmp_path, index, ethertype):
    connectx(carded)
    rdmapkt("lat -n 1 -u 8 -x", index, NOBODY, "--pcap", tmp_path / "p", **carded.near.under())
    first = next(read for read in frames.parse(frames.read_pcap(tmp_path / "p"))
                 if "bth.psn" in read)
    assert (first["eth.type"], first["ip.src"], first["icrc"]) == (ethertype, "192.0.2.1", "ok")


def assert_cannot_open(run, cause, *phrases):
    assert (run.status, run.causes) == (2, [cause])
    assert "EAL" not in run.err + run.out
    assert all(phrase in run.out for phrase in phrases)


def test_a_port_that_cannot_be_used_gives_the_finding(carded):
    host = carded.near
    connectx(carded)
    assert_cannot_open(rdmapkt("lat --json -x 4", NOBODY, **host.under()), "host/no-gid", "index 4")
    assert_refused(rdmapkt("lat -x 3 --sgid 192.0.2.7", NOBODY, **host.under()), "--sgid")
    assert_refused(rdmapkt("lat -i 2", NOBODY, **host.under()), "port 2")
    host.sysfs.nic("0000:05:00.0", "mlx5_4", "ib0", ["fe80::1"], link_layer="InfiniBand")
    assert_cannot_open(rdmapkt("serve --json -d mlx5_4", **host.under()), "host/not-roce")
    host.run("ip link set eth0 down")
    assert_cannot_open(rdmapkt("serve --json -d mlx5_0", **host.under()), "host/link-down")
    host.run("ip link set eth0 up")
    (host.sysfs.dev / "infiniband/uverbs0").unlink()
    assert_cannot_open(rdmapkt("serve --json -d mlx5_0", **host.under()), "host/no-capability",
                       "--device /dev/infiniband/uverbs0")


def test_the_real_driver_is_given_the_function_and_finds_no_hardware(host):
    host.add_netdev("eth0")
    host.sysfs.nic("0000:03:00.0", "mlx5_0", "eth0", GIDS)
    verbose = rdmapkt("serve -d eth0 --verbose", **host.under(preload=False))
    assert "Probe PCI driver: mlx5_pci" in verbose.err
    assert (verbose.status, "--driver af_packet" in verbose.err) == (2, True)


def test_field_case_2_in_a_live_command(host):
    host.add_netdev("wire")
    host.add_bluefield("enp3s0f0s0", "192.0.2.1/24")
    assert_cannot_open(rdmapkt("diag --json", NOBODY, **host.under()), "host/representor",
                       "-d mlx5_2")
    assert host.events("violation") == []
    assert_refused(rdmapkt("serve -d pf0hpf --driver native", **host.under()), "representor")
