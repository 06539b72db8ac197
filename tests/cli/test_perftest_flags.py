"""What each of perftest's flags does to raw frames, and which are ignored or refused."""
import pytest

from support import frames
from support.program import Running, assert_refused, rdmapkt

MACS = "-B 02:00:00:00:00:01 -E 02:00:00:00:00:02"
UDP = "-j 192.0.2.1 -J 192.0.2.2 -k 1000 -K 2000"


def sent(tmp_path, flags, count=1):
    run = rdmapkt(f"bw --client --vdev net_pcap0,tx_pcap={tmp_path}/p -n {count}", flags)
    assert run.status == 0
    return frames.read_pcap(tmp_path / "p")


@pytest.mark.parametrize("flags, header", [
    (MACS, "002e"),
    (f"{MACS} --vlan_en", "8100 2001 002a"),
    (f"{MACS} --vlan_pcp 5", "8100 a001 002a"),
    (f"{MACS} --ethertype 0x88b5", "88b5"),
    (f"{MACS} {UDP}", "0800 4500002e 00000000 4011f6bb c0000201 c0000202 03e8 07d0 001a 0000"),
    (f"{MACS} {UDP} --tclass 8 --flow_label 1", "0800 4500002e 00000000 4011f6bb"),
    (f"{MACS} {UDP} --tcp", "0800 4500002e 00000000 4006f6c6 c0000201 c0000202 03e8 07d0 "
                            "00000000 00000000 5000 2000 0000 0000"),
    (f"{MACS} {UDP} -Y 0x1234", "1234 4500002e 00000000 4011f6bb c0000201 c0000202"),
    (f"{MACS} -j 192.0.2.1 -T 4 -L 1", "0800 4504002e 00000000 0100f7cb c0000201 00000000"),
    (f"{MACS} --raw_ipv6 -J ::2", "86dd 60000000 0006 3b 40" + "00" * 31 + "02"),
    ("--local_mac 02:00:00:00:00:01 --remote_mac 02:00:00:00:00:02 --local_ip 192.0.2.2 "
     "--remote_ip 192.0.2.1 --local_port 2000 --remote_port 1000",
     "0800 4500002e 00000000 4011f6bb c0000202 c0000201 07d0 03e8 001a 0000"),
])
def test_headers(tmp_path, flags, header):
    (frame,) = sent(tmp_path, f"-s 64 {flags}")
    assert len(frame) == 60
    assert frame.hex().startswith("020000000002020000000001" + header.replace(" ", ""))


def test_flows_and_priorities_take_turns(tmp_path):
    read = frames.parse(sent(tmp_path, f"{MACS} {UDP} --flows 3 --flows_burst 2 --vlan_pcp 8", 9))
    assert [(f["udp.sport"] - 1000, f["udp.dport"] - 2000, f["vlan.pcp"]) for f in read] == [
        (i // 2 % 3, i // 2 % 3, i % 8) for i in range(9)]


def test_multicast(tmp_path):
    (read,) = frames.parse(sent(tmp_path, "--raw_mcast -j 192.0.2.1 -J 233.252.0.5 -k 7 -K 9"))
    assert (read["eth.dst"], read["udp.sport"]) == ("01:00:5e:7c:00:05", 0)


@pytest.mark.parametrize("server, client", [
    ("--raw_mcast -J 233.252.0.5", "--raw_mcast -J 233.252.0.5"),
    ("--promiscuous", "-E 02:00:00:00:00:99"),
    ("--client --reversed", "-E 02:00:00:00:00:02"),
])
def test_what_a_server_takes(veth, server, client):
    with Running("bw --json -d v1 --server", server, inside=veth.far) as far:
        far.await_text("Waiting")
        near = rdmapkt("bw --json -d v0 --client", client, inside=veth.near)
        assert (near.result["received"], far.finish().result["received"]) == (1000, 1000)
    assert veth.far.link("v1")["promiscuity"] == 0


def test_mac_forwarding_changes_nothing_but_the_macs(veth, tmp_path):
    with Running("bw -d v1 -v -n 5", inside=veth.far) as far:
        far.await_text("Waiting")
        rdmapkt(f"bw -d v0 --client {MACS} {UDP} --tcp -s 64 -n 5 --pcap {tmp_path}/p",
                "--rate_limit 20 --rate_units p", inside=veth.near)
        assert far.finish().status == 0
    tcp = [frame for frame in frames.read_pcap(tmp_path / "p") if frame[12:14] == b"\x08\x00"]
    there = tcp[0]
    assert there[6:12] + there[:6] + there[12:] in tcp


IGNORED = """-p 1 -u 0 -c RC -I 0 -Q 1 --recv_post_list 1 --inline_recv 0 --pkey_index 1 --dlid 1
    --tclass 1 --retry_count 1 --flow_label 1 --force-link=Ethernet --wait_destroy 1
    --typical_pkt_size 1 -M ff:1 --cqe_poll 1 --bind_source_ip 192.0.2.1 -F --use_hugepages
    --use_old_post_send --use-srq --odp --mr_per_qp --perform_warm_up --disable_pcie_relaxed
    --dont_xchg_versions --ipv6 --report-both --use_ooo --ipv6-addr --no_lock --no_enhanced_reorder
    --disable_dynamic_polling --disable_numa --rate_limit_type=HW -i 1 -t 8 -r 256 -l 1 -S 0
    --reply_every 1 --report_gbit -y 1e9 --cpu_util"""


@pytest.mark.parametrize("command", ["lat", "bw"])
def test_what_means_nothing_here_is_accepted(command):
    run = rdmapkt(command, "--loopback --json", IGNORED)
    assert (run.status, run.result["received"]) == (0, 1000)


REFUSED = """-R --rdma_cm -z --comm_rdma_cm --gid-index=1 --mmap=f --mmap-offset=1 --outs=1 -A
    --atomic_type=CMP_AND_SWAP --use_rss --force-link=IB --aes_xts --encrypt_on_tx --sig_before
    --aes_block_size=1 --kek_path=f --credentials_path=f --data_enc_keys_number=1
    --data_enc_key_app_path=f --log_dci_streams=1 --log_active_dci_streams=1 --pin_cores=1
    --numa_node=0 --data_validation --sig_offload --use-null-mr --connectionless --unsolicited_write
    -e --events -X --vector=1 -g --mcg -O --dualport --report-per-port --sniffer -W
    --report-counters=a --rate_limit_type=PP --use_cuda=0 --use_cuda_dmabuf --use_rocm=0
    --use_neuron=0 --use_hl=0 --use_mlu=0 --use_musa=0 --use_opencl=0 --opencl_platform_id=0
    --use_ib_dm_dmabuf --use_data_direct --cuda_mem_type=0 --gpu_touch=once"""


def test_what_would_change_the_measurement_is_refused_by_name():
    for flag in REFUSED.split():
        run = rdmapkt("bw --loopback", flag)
        assert_refused(run, flag.split("=")[0])
        assert "unknown" not in run.err


@pytest.mark.parametrize("args, phrase", [
    ("lat -b", "-b"), ("lat -q 1", "-q"), ("lat -N", "-N"), ("lat -l 2", "--post_list"),
    ("lat --run_infinitely", "--run_infinitely"), ("lat --output=bandwidth", "latency"),
    ("bw -C", "-C"), ("bw -H", "-H"), ("bw -U", "-U"), ("bw --latency_gap 1", "--latency_gap"),
    ("bw --output=latency", "bandwidth"), ("bw -k 1 -K 2", "-j"), ("bw --tcp", "--tcp"),
    ("bw -B 02:00:00:00:00:01 --remote_ip 192.0.2.2", "--remote_"),
    ("bw --raw_ipv6 -j 192.0.2.1", "192.0.2.1"), ("bw --op write -c UD", "-c RC"),
    ("bw --op write -j 192.0.2.1", "--sgid"), ("bw --op write -u 0", "-u 0"),
])
def test_what_does_not_go_together(args, phrase):
    assert_refused(rdmapkt(args, "--loopback"), phrase)
