"""diag from frames, on fabrics of plain namespaces. fabric_rows.py has the faults and verdicts."""
import concurrent.futures
import contextlib
import functools
import signal
import time

import pytest

import fabric_rows as rows
import guest
import tester as inside
from support import faults
from support.fabric import Fabric
from support.program import Running, assert_verdict, rdmapkt

ROWS = rows.ROWS + rows.ROWS_WITHOUT_VERBS
# Each has the verdict of a quicker row.
SLOW_VARIANTS = {"healthy with 1 link", "healthy with 64 links", "link 2 of 4 dead on the way back",
                 "one link of 8 loses 5%", "one link of 64 dead", "down for 3 s", "down for 6.5 s",
                 "DSCP rewritten on all links", "ECN cleared on one link"}
AT_ONCE = 4  # diag mostly sleeps, but each 'serve' polls
FIXED_PORTS = "--sport 49152"  # with the fixed seed, the same flows cross each link every time

each_family = pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])


def run_trial(row, seed, ipv6=False, flags=""):
    with Fabric(row.spines, seed=seed) as fabric:
        near, far = fabric.hosts
        with Running("serve -d v0 -D 170", inside=far.node) as server:
            server.await_text("Serving")
            diag = functools.partial(rdmapkt, "diag -d v0", flags, inside=near.node)
            return rows.run_trial(row, fabric, seed, ipv6, diag)


@pytest.fixture(scope="module")
def trials(request, may_make_namespaces):
    """Runs the selected cases of test_row side by side, each in a fabric of its own."""
    selected = [item.callspec.params["row"] for item in request.session.items
                if item.function is test_row]
    with concurrent.futures.ThreadPoolExecutor(AT_ONCE) as pool:
        return {row.name: pool.submit(run_trial, row, rows.FIXED_SEED, flags=FIXED_PORTS)
                for row in selected}


@pytest.mark.parametrize("row", [
    pytest.param(row, id=row.name, marks=[pytest.mark.soak] if row.name in SLOW_VARIANTS else [])
    for row in ROWS])
def test_row(trials, row):
    rows.check(row, trials[row.name].result())


@pytest.mark.soak
@each_family
@pytest.mark.parametrize("row", ROWS + rows.ROWS_FOR_AN_IDLE_HOST, ids=lambda row: row.name)
def test_row_with_fresh_seeds(may_make_namespaces, row, ipv6):
    with concurrent.futures.ThreadPoolExecutor(AT_ONCE) as pool:
        results = list(pool.map(lambda seed: run_trial(row, seed, ipv6), rows.fresh_seeds()))
    rows.assert_mostly_right(functools.partial(rows.check, row), results)


@contextlib.contextmanager
def served_fabric():
    """Gives the fabric, the server, and a function that starts diag."""
    with Fabric(4, seed=rows.FIXED_SEED) as fabric:
        near, far = fabric.hosts
        with Running("serve -d v0 -D 170", inside=far.node) as server:
            server.await_text("Serving")
            yield fabric, server, functools.partial(Running, "diag -d v0", far.address(False),
                                                    inside=near.node)


def findings_with(*make_faults):
    """Each function takes the fabric."""
    with served_fabric() as (fabric, _, _), contextlib.ExitStack() as stack:
        near, far = fabric.hosts
        for make in make_faults:
            stack.enter_context(make(fabric))
        run = rdmapkt("diag --json -d v0", FIXED_PORTS, far.address(False), inside=near.node)
    return run.json["findings"]


@pytest.mark.soak
def test_with_two_small_mtus_the_remedy_fits_both(may_make_namespaces):
    findings = findings_with(lambda fabric: faults.mtu(fabric.links(0, 1), 1500),
                             lambda fabric: faults.mtu(fabric.links(0, 2), 4000))
    assert {(found["cause"], found["roce_mtu"]) for found in findings} == {("path-mtu", 1024)}


@pytest.mark.soak
def test_a_dead_link_and_a_lossy_one_are_not_averaged(may_make_namespaces):
    findings = findings_with(lambda fabric: faults.dead(fabric.links(0, 1, rows.FORWARD)),
                             lambda fabric: faults.loss(fabric.links(0, 2, rows.REVERSE), 20))
    shares = {found["direction"]: found["lost"] / found["sent"] for found in findings}
    assert shares == {"forward": 1, "reverse": pytest.approx(0.25, abs=0.12)}


@pytest.mark.soak
def test_an_acl_on_one_link_is_named_by_its_icmp_error(may_make_namespaces):
    [found] = findings_with(lambda fabric: faults.on_roce(
        fabric.links(0, 1, rows.FORWARD), "reject with icmpx admin-prohibited"))
    assert found["cause"] == "bad-path"
    assert any("ICMP 3/13" in line for line in found["evidence"])
    assert "ACLs" in found["next_step"]


@pytest.mark.soak
def test_a_server_that_stalls_for_long_is_no_outage(may_make_namespaces):
    with served_fabric() as (_, server, start_diag), start_diag() as diag:
        diag.await_text("expects our PSN")
        time.sleep(0.3)
        server.process.send_signal(signal.SIGSTOP)
        time.sleep(6)
        server.process.send_signal(signal.SIGCONT)
        diag.await_text("undetermined: Probes were lost while the peer was not running")


# The rest need a peer with Soft-RoCE, so they use the lab's switch.

def lose_large_frames(lab, percent, address):
    """Of any protocol, because without a QP only echoes can be large."""
    rule = f"oifname tap0 meta length > 1500 numgen random mod 100 < {percent} drop"
    with lab.switch.rules(rule):
        return rdmapkt("diag --json -d v0", address, inside=lab.near)


def check_loss_by_size(run):
    assert_verdict(run, "wire/loss", depends_on_size=True)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("percent", [10, 90])
def test_large_frames_are_lost_and_nothing_runs_on_the_peer(lab, percent):
    check_loss_by_size(lose_large_frames(lab, percent, guest.IPV4))


@pytest.mark.soak
@pytest.mark.parametrize("address", [guest.IPV4, guest.IPV6])
@pytest.mark.parametrize("percent", [10, 90])
def test_large_frames_are_lost_in_many_runs(lab, percent, address):
    runs = [lose_large_frames(lab, percent, address) for _ in range(rows.SOAK_RUNS)]
    rows.assert_mostly_right(check_loss_by_size, runs)


@pytest.mark.soak
def test_soft_roce_sends_no_cnp(lab, tester):
    def run():
        with tester.serving("--driver verbs"):
            return rdmapkt("diag --json -d v0", inside.IPV4, inside=lab.near)

    with lab.switch.rules("oifname tap1 udp dport 4791 ip ecn != not-ect ip ecn set ce"):
        runs = [run() for _ in range(rows.SOAK_RUNS)]
    rows.assert_mostly_right(lambda run: assert_verdict(run, "congestion/no-cnp"), runs)
