"""The time for which an rdmapkt at the far end holds a frame."""
from support.program import Running, rdmapkt


def test_it_is_part_of_the_round_trip_of_raw_frames():
    result = rdmapkt("lat --loopback --json -n 800").result
    assert 50 <= result["peer_held_samples"] <= 110
    assert 0 < result["peer_held_ns"]["min"] < result["rtt_ns"]["min"]
    assert result["peer_held_ns"]["max"] < result["rtt_ns"]["max"]


def test_a_delay_on_the_way_is_not_counted(bridged):
    """A frame of 1,000 bytes takes 8 ms through that shaper."""
    bridged.switch.run("tc qdisc add dev s1 root tbf rate 1mbit burst 1100 limit 100000")
    with Running("serve -d v1 -D 170", inside=bridged.far).await_text("Serving"):
        raw, roce = (rdmapkt("lat --json -d v0 192.0.2.2 -s 1000 -n 48 --timeout 1s -u 19", flag,
                             inside=bridged.near) for flag in ("--client", ""))
    assert raw.result["rtt_ns"]["p50"] > 4e6 > raw.result["peer_held_ns"]["p50"] > 0
    assert roce.result["rtt_ns"]["p50"] > 4e6 > roce.json["peer_received"]["held_ns"] > 0


def test_the_text_has_it():
    assert "\nheld by the peer " in rdmapkt("lat --loopback").out
