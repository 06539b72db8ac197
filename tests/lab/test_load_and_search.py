"""DCQCN, bw --search and lat --load against the stock perftest servers on Linux's Soft-RoCE."""
import pytest

from guest import IPV4
from support.program import rdmapkt

soak = pytest.mark.soak


def against(lab, server, *flags):
    return rdmapkt(*flags, f"--json -d v0 --peer perftest:{server.port} {IPV4}", inside=lab.near)


def test_marked_read_responses_slow_us_and_our_cnps_do_no_harm(lab):
    with lab.guest.server("read", "-s 16384") as server, \
            lab.switch.rules('iifname "tap0" udp dport 4791 ip ecn set ce',
                             'udp dport 4791 @th,64,8 0x81 counter') as counters:
        run = against(lab, server, "bw --op read -s 16384 -n 100 -u 19")
        (cnps,) = counters()
    assert (run.status, run.result["received"], run.result["resends"]) == (0, 100, 0)
    assert run.result["rate_cuts"] > 0 and cnps > 0


@soak
def test_search_finds_a_policer(lab):
    policer = 'iifname "s0" udp dport 4791 limit rate over 500/second burst 20 packets drop'
    with lab.guest.server("write", "-s 4096") as server, lab.switch.rules(policer):
        run = against(lab, server, "bw --search -s 1024")
    assert (run.status, run.result["limit"]) == (0, "network")
    assert run.result["lossless_mpps"] * 1e6 == pytest.approx(500, rel=0.05)


@soak
def test_search_takes_every_size_on_one_qp(lab):
    with lab.guest.server("write", "-s 4096") as server:
        run = against(lab, server, "bw --search -a -D 0.3 -u 19 --rate_limit 200 --rate_units p")
    assert run.status == 0
    assert [result["bytes"] for result in run.json["results"]] == [64 << n for n in range(7)]


@soak
@pytest.mark.parametrize("op", ["write", "read"])
def test_a_load_goes_to_a_second_qp_in_its_own_class(lab, op):
    rules = [f'iifname "s0" udp dport 4791 ip dscp {dscp} counter' for dscp in (26, 10)]
    with lab.guest.server(op, "-s 65536 -q 2") as server, lab.switch.rules(*rules) as counters:
        run = against(lab, server, "lat -n 50 -u 19 --load 0.01 --dscp 26 --load-dscp 10 --op", op)
        probes, load = counters()
    assert (run.status, run.result["samples"], run.result["idle"]["samples"]) == (0, 50, 50)
    assert probes == 100 and load >= run.result["load"]["received"] > 0
