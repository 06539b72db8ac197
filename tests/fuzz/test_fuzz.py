"""Each libFuzzer target, from seeds that are made here: briefly, or in the soak for 10 minutes."""
import gzip
import json
import os
import re
import struct
import zlib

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
FETCH_ADD = 0x14
ECHO = 0xf8  # in place of an opcode, for tracker.c
NVME = [WAY.cm(p.REQ, port=4420), WAY.back().cm(p.REJ, reason=28)]
ARP = p.ethernet(struct.pack("!HHBBH6s4B6x4B", 1, 0x800, 6, 4, 1, p.MACS[6:], 192, 0, 2, 1,
                             192, 0, 2, 2), 0x806)
SOLICITATION = p.ethernet(p.ip_packet("::1", "::2", 58, struct.pack("!B22xBBB6s", 135, 2, 1, 1,
                                                                    p.MACS[6:]), ttl=255))
PING = p.ethernet(p.ip_packet("192.0.2.1", "192.0.2.2", 1, b"\x08" + bytes(19)))
PATH_PROBES = [struct.pack("!5sBHIHHIB35x", b"rpku\1", kind, 5, 9, 0, 0xc001, 0x1100, 2)
               for kind in (1, 3, 5)]


def stamped(kind):
    return p.ethernet(struct.pack("!3sBII6s50x", b"rpk", kind, 0x100, 1, p.MACS[:6]), 0x88b5)


def requests(way):
    """Two WRITEs, a READ, a SEND and an atomic, for the QP that server.c has made."""
    return [way.frame(p.WRITE_FIRST, 0, 256, length=1024, addr=0),
            way.frame(p.WRITE_MIDDLE, 1, 256), way.frame(p.WRITE_MIDDLE, 2, 256),
            way.frame(p.WRITE_LAST, 3, 256), way.frame(p.WRITE, 4, 8, addr=0),
            way.frame(p.READ, 5, length=300, addr=0), way.frame(p.SEND, 7, 8),
            way.frame(FETCH_ADD, 8, payload=struct.pack("!QIQQ", 0, 0x1234, 1, 0))]


def for_server(frames, settings=0, flags=0):
    return bytes([settings]) + b"".join((flags | len(frame)).to_bytes(2) + frame
                                        for frame in frames)


def for_bundle(settings, *exchanges):
    """Each exchange is a frame of ours, and what arrives after it."""
    return bytes([settings]) + b"".join((flag | len(frame) - 1).to_bytes(2) + frame
                                        for exchange in exchanges
                                        for flag, frame in zip((0x8000, 0), exchange))


def in_pieces(path):
    packed = zlib.compress(path.read_bytes())
    return b"".join(struct.pack("!HI32s", at // 32, len(packed), packed[at:])
                    for at in range(0, len(packed), 32))


def variables(text):
    return "\n".join(text.split()).encode()


SEEDS = {
    "frame": [b"\0" + frame for frame in FRAMES + TUNNELS + NVME + [ARP, SOLICITATION, PING]],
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
    "server": [for_server(requests(WAY)), for_server(requests(p.Way("::1", "::2")), settings=1),
               for_server([SOLICITATION], settings=1), for_server([ARP, PING, *FRAMES]),
               for_server([WAY.cm(kind, qpn=0x11, port=14791) for kind in (p.REQ, p.RTU, p.DREQ)]
                          + [WAY.cm(p.REQ, port=14792)]),
               for_server(WAY.frame(p.UD_SEND_IMM, 0, payload=probe) for probe in PATH_PROBES),
               for_server(map(stamped, (1, 2, 2, 4, 5, 0)), settings=2, flags=0x4000)],
    "own_frames": [for_bundle(settings, FRAMES[:2], FRAMES[2:4], (PING, ARP),
                              (WAY.frame(p.SEND, 1), FRAMES[6]), (SOLICITATION, FRAMES[4]),
                              (WAY.frame(p.READ, 5, length=300),
                               WAY.back().frame(p.RESPONSE_LAST, 6, 44)))
                   for settings in (1, 3)],
    "requester": [b"\x48" + bytes([p.ACK, 1, 0x1f, 0, 0, p.ACK, 0, p.SEQUENCE, 0, 0,
                                   p.CNP, 0, 0, 0, 0, p.ACK, 0, p.RNR, 0, 0xa0] * 2),
                  b"\x2c" + bytes([p.RESPONSE, 0, 0, 64, 3, p.RESPONSE, 1, 0, 64, 0] * 3)],
    "http": [b"\0GET /metrics HTTP/1.1\r\nHost: a\r\nAccept: */*\r\n\r\n"],
    "hosts": [b"# rack\nnode01 slots=8\r\nnode02:8\n192.0.2.7, fd00::1\n",
              b'\xef\xbb\xbf"r[1-2]n[08-10,20]",r1n09\n'],
    "environment": [variables(text) for text in (
        "SLURM_PROCID=3 SLURM_NTASKS=7 SLURM_STEP_ID=0 SLURM_STEP_NODELIST=a[01-03,9],b "
        "SLURM_STEP_TASKS_PER_NODE=2(x3),1 SLURM_DISTRIBUTION=cyclic",
        "SLURM_PROCID=3 SLURM_NTASKS=7 SLURM_STEP_NODELIST=a,b SLURM_STEP_TASKS_PER_NODE=3,4",
        "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=4 OMPI_MCA_orte_node_regex=a[2:1-4],b@0(5) "
        "OMPI_MCA_orte_num_nodes=4 OMPI_MCA_orte_hnp_uri=1.0;tcp://10.0.0.1,10.1.0.1:49805 "
        "PMIX_NAMESPACE=prterun-node-1-4711@1 SLURM_JOB_NODELIST=c[1-2]",
        "RANK=1 WORLD_SIZE=2 MASTER_ADDR=node1 RDMAPKT_TOKEN=0123456789",
        "PMI_RANK=0 PMI_SIZE=2 COORDINATOR=[fd00::1]:14793 NCCL_IB_HCA=^=mlx5_0:1,mlx5_1 "
        "NCCL_IB_GID_INDEX=3 NCCL_IB_TC=106 UCX_NET_DEVICES=mlx5_1:1")],
    "result": [json.dumps(json.loads(path.read_text()), separators=(",", ":")).encode() + b"\0\0"
               for path in (ROOT / "tests/cli/results/fabric-version-1.json",
                            ROOT / "docs/fabric-example.json")],
    "names": [b"# spines\n10.0.0.1 spine1 s1\r\nfe80::1%eth0\tleaf1 # rack 2\n",
              b'\xef\xbb\xbf"10.0.0.2/31","spine 2"\n10.0.0.2 again\n'],
    "snapshot": [path.read_bytes() for path in sorted(ROOT.glob("tests/cli/snapshots/*.json"))],
    "pieces": [in_pieces(ROOT / "tests/cli/snapshots/connectx-1.json")],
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
        "exchange": 3000, "path_probe": 3000, "snapshot": 1200, "matcher": 40, "names": 3000,
        "server": 200, "requester": 3000, "http": 500, "hosts": 200, "environment": 2000,
        "result": 100, "pieces": 300, "own_frames": 3000}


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
