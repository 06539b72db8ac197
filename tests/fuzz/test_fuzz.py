"""Each libFuzzer target, from seeds that are made here: briefly, or in the soak for 10 minutes."""
import gzip
import os
import re
import struct

import pytest

from support import packets as p
from support import process
from support.program import ROOT
from support.traffic import Traffic, every

SOAK_SECONDS = round(60 * float(os.environ.get("RDMAPKT_SOAK_MINUTES") or 10))
WAY = p.Way()
FRAMES = [WAY.cm(p.REQ, qpn=0x11), WAY.back().cm(p.REP, qpn=0x22), WAY.frame(p.WRITE, 1, 5),
          WAY.back().frame(p.ACK, 1, syndrome=p.RNR), p.pfc(3, 9),
          p.Way("::1", "::2", rocev1=True).frame(p.READ, 1, length=9),
          p.icmp_error(WAY.frame(p.SEND, 1), 3, 4, 1500)]
TUNNELS = [p.ethernet(p.ip_packet("192.0.2.8", "192.0.2.9", *inner)) for inner in (
    (47, struct.pack("!HH12x", 0x1000, 0x88be) + FRAMES[2]),
    (17, p.udp(1, 4789, b"\x08" + bytes(7) + FRAMES[2])))]
RECORDS = p.spaced(FRAMES) + Traffic(size=8, messages=6, forward=every(3)).run()
KEY = (b"0000:0010:000011:abcdef:00000236:00007f3db832f000:" + b"00:" * 10
       + b"ff:ff:c0:00:02:02:00000000:\0")
EXCHANGE = [b"6.06".ljust(16, b"\0"), bytes(4), bytes(4), b"5\0", *[KEY] * 4, *[bytes(8)] * 5, KEY]
ECHO = 0xf8  # in place of an opcode, for tracker.c
SEEDS = {
    "frame": [b"\0" + frame for frame in FRAMES + TUNNELS],
    "predictor": [frame + bytes(len(frame)) for frame in FRAMES],
    "capture": [p.pcap(RECORDS), p.pcapng(RECORDS, ">"), gzip.compress(p.pcapng(RECORDS))],
    "cm": [b"".join(b"\1" + WAY.cm(kind, 0)[62:318] for kind in kinds)
           for kinds in ((p.REQ, p.REQ, p.DREQ), (p.REP, p.REJ))],
    "exchange": [b"\0" + b"".join(EXCHANGE),
                 b"\1" + b"".join(bytes([len(message) // 2]) + message for message in EXCHANGE)],
    "path_probe": [(b"\x10rpku\1\1" + struct.pack("!HIHHI", 5, 9, 0, 0xc001, 0x1100)
                    + bytes(36)) * 3,
                   b"".join(struct.pack("!6sBHIHHIB35x", b"\x10rpku\1", kind, 5, 9, 0, 0xc001,
                                        0x1100, 2) for kind in (1, 3, 3))],
    "meeting": [bytes(183) + b"\x20" + bytes(150), b"\xff" + bytes(150)],
    "fabric_probe": [b"".join(struct.pack("!B4sBBBBQIHHI28x", 0x10, b"rpkf", 1, 2, number, 106, 7,
                                          1, 5, 0, 0x1100) for number in range(3))],
    "cluster": [b"\0\2\1\0\2n1\0\0\0", b"\0\2\3" + bytes(20) + b"\0\1\0\5" + bytes(8),
                b"\0\2\2" + bytes(14) + b"\0\xfa" + bytes(15),
                bytes(range(193, 0, -2)), bytes(range(195, 0, -3)), bytes(range(193, 256, 5))],
    "names": [b"# spines\n10.0.0.1 spine1 s1\r\nfe80::1%eth0\tleaf1 # rack 2\n",
              b'\xef\xbb\xbf"10.0.0.2/31","spine 2"\n10.0.0.2 again\n'],
    "snapshot": [path.read_bytes() for path in sorted(ROOT.glob("tests/cli/snapshots/*.json"))],
    "baseline": [path.read_bytes() for path in sorted(ROOT.glob("tests/cli/results/*-0.1.json"))]
    + [b'{"schema": 1, "command": "bw", "host": "a", "settings": {"op": "raw"}, "results": ['
       b'{"bytes": 64, "lossless_mpps": 1}, {"bytes": 64, "lossless_mpps": 2}]}'],
    "flow": [(ROOT / "flows" / f"{name}.yaml").read_bytes()
             for name in ("atomics", "cm-connect", "wrong-gid", "ce-cnp", "psn-wrap")],
    "tracker": [bytes([0, p.WRITE, 8, 3, 0, 0x12] * 5 + [1, p.ACK, 8, 0, p.SEQUENCE, 0]),
                bytes([0, p.READ, 8, 5, 0, 0x12, 1, p.RESPONSE_LAST, 9, 1, 0, 0] * 5),
                bytes([0, p.WRITE, 7, 0, 0, 0x42, 1, p.ACK, 8, 0, 0, 0,
                       0, ECHO, 1, 0, 0, 0, 0, ECHO, 1, 1, 0, 0] * 3)],
    "matcher": [b"".join(bytes([0, p.WRITE, 8 + n // 3, 4, 0, 0x12, fate * (n % 3 < 2),
                                1, p.ACK, 7 + n // 3, 0, 0, 0, 0]) for n in range(12))
                for fate in (2, 12)],
}
RUNS = {"frame": 10000, "capture": 600, "flow": 3000, "tracker": 600, "cm": 10000, "meeting": 600,
        "fabric_probe": 3000, "cluster": 600, "predictor": 5000, "baseline": 1500,
        "exchange": 3000, "path_probe": 3000, "snapshot": 1200, "matcher": 40, "names": 3000}


@pytest.mark.parametrize("long", [False, pytest.param(True, marks=pytest.mark.soak)])
@pytest.mark.parametrize("target", SEEDS)
def test_target(target, long, tmp_path):
    for index, seed in enumerate(SEEDS[target]):
        (tmp_path / str(index)).write_bytes(seed)
    length = f"-max_total_time={SOAK_SECONDS}" if long else f"-seed=1 -runs={RUNS[target]}"
    log = process.check(ROOT / "build/fuzz/tests/fuzz" / f"fuzz_{target}", tmp_path,
                        f"-artifact_prefix={tmp_path}/ -timeout=60", length,
                        timeout=SOAK_SECONDS + 300, stream="stderr")
    print(re.search(r"#\d+\s+DONE.*", log)[0])
    assert len(list(tmp_path.iterdir())) > 5 * len(SEEDS[target]), "it found no new paths"
