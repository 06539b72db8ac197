"""wire/ against frames that Linux built."""
from guest import IPV4, IPV6
from support import frames
from support.program import Running, rdmapkt


def test_what_passes_between_us_and_soft_roce(lab, tmp_path):
    captured = []
    for op, address, extra in [("write", IPV4, "--rkey 1"), ("send", IPV6, ""),
                               ("read", IPV4, ""), ("read", IPV6, "--sgid 2001:db8::51")]:
        with lab.guest.server(op, "-n 5", address) as server:
            rdmapkt(f"lat -d v0 -u 19 -n 5 -s 9001 --op {op} --peer perftest:{server.port}", extra,
                    "--peer-host", IPV4, address, "--pcap", tmp_path / "p", inside=lab.near)
        captured += frames.read_pcap(tmp_path / "p")
    read = frames.assert_tshark_agrees(captured)
    roce = [(frame, fields) for frame, fields in zip(captured, read) if "bth.opcode" in fields]
    assert all(fields["icrc"] == "ok" and frames.icrc_is_valid(frame) for frame, fields in roce)
    theirs = [fields for _, fields in roce if fields["ip.src"] in (IPV4, IPV6)]
    assert {fields["bth.opcode"] for fields in theirs} == {13, 14, 15, 17}
    assert {0x62, 0x1f} <= {fields.get("aeth.syndrome") for fields in theirs}
    assert {fields["bth.pad"] for fields in theirs} == {0, 3}
    assert any("arp.op" in fields for fields in read) and any("nd.mac" in fields for fields in read)


def test_a_datagram_of_the_kernels_connection_manager(lab, tmp_path):
    with Running("serve -d v0 --pcap", tmp_path / "p", inside=lab.near) as server:
        server.await_text("Serving")
        lab.guest.run("timeout -s KILL 3 rping -c -a 192.0.2.1 -C 1 || true")
        server.interrupt()
    read = frames.assert_tshark_agrees(frames.read_pcap(tmp_path / "p"))
    request = next(fields for fields in read if "deth.qkey" in fields)
    assert (request["bth.opcode"], request["bth.dqpn"], request["deth.qkey"], request["icrc"]) == (
        0x64, 1, 0x80010000, "ok")
    assert len(request["payload"]) == 2 * 256
