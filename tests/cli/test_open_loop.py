"""The loop that the benchmark times, with a file in place of net_null."""
import pytest
from scapy.contrib.roce import BTH
from scapy.layers.l2 import Ether

from support import frames
from support.program import rdmapkt


@pytest.mark.parametrize("size, opcodes", [(0, [10]), (4096, [10]), (9001, [6, 7, 8])])
@pytest.mark.parametrize("address", ["192.0.2.1", "2001:db8::1"])
def test_every_frame_has_the_next_psn_and_a_valid_icrc(tmp_path, address, size, opcodes):
    """More frames than the pool has buffers, so that each is reused, and across the wrap."""
    count, first_psn = 5000, 0xfff800
    run = rdmapkt(f"bw --json --vdev net_pcap0,tx_pcap={tmp_path}/p --op write --open-loop",
                  f"-s {size} -n {count} --psn {first_psn} --sgid {address}")
    sent = frames.read_pcap(tmp_path / "p")
    bth = 54 + 8 if ":" in address else 34 + 8
    assert [frame[bth] for frame in sent] == opcodes * count
    assert [int.from_bytes(frame[bth + 9:bth + 12], "big") for frame in sent] == [
        (first_psn + i) % (1 << 24) for i in range(len(sent))]
    assert all(map(frames.icrc_is_valid, sent))
    result = run.result
    assert run.status == 0
    assert (result["sent"], result["received"], result["lost"]) == (count, None, None)
    assert result["tx_gbps"] * result["seconds"] * 1e9 / 8 == pytest.approx(
        sum(len(frame) + 4 for frame in sent))
    for frame in sent[::499] if "." in address else []:
        packet = Ether(frame)
        del packet[BTH].icrc
        assert bytes(packet) == frame


def test_net_null_takes_the_documented_command():
    run = rdmapkt("bw --json --vdev net_null0 --op write --open-loop")
    assert (run.status, run.result["sent"], run.result["packets"]) == (0, 5000, 5000 * 16)


def test_a_responder_executes_nothing_after_the_first_loss():
    run = rdmapkt("bw --json --loopback --open-loop -s 64 -n 5000 --inject loss=1%")
    assert (run.status, run.result["naks"]["sequence"], run.result["resends"]) == (0, 1, 0)
    assert run.result["lost"] > 4000
