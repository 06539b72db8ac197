"""The watch and the tracker of monitor, against the simulated tasks of cluster/."""
import json
import re
import subprocess

import pytest

from support.program import BUILD

soak = pytest.mark.soak
DAY = 86400
NEAR_WRAP = 2**32 - 101


class Run:
    def __init__(self, seconds, *actions, **settings):
        script = {"nics": 64, "rate": 100, "seed": 1, "seconds": seconds, "actions": actions,
                  **settings}
        done = subprocess.run([BUILD / "tests/watched"], input=json.dumps(script), text=True,
                              capture_output=True, timeout=7200)
        assert done.returncode == 0, done.stderr
        *self.events, self.figures = map(json.loads, done.stdout.splitlines())
        self.story = [(event["event"], event["cause"]) for event in self.events]

    def only_fault(self):
        assert [kind for kind, _ in self.story] == ["start", "end"], self.events
        start, end = self.events
        assert start["right"] and start["number"] == end["number"], self.events
        assert self.figures["open"] == 0
        return start, end


def at(time, what, **details):
    return {"at": time, "do": what, **details}


def flaps(first, last, down, up, **where):
    actions = []
    for begin in range(first, last, down + up):
        actions += [at(begin, "break", loss=1, **where), at(begin + down, "repair")]
        where = {"on": "the-same"}
    return actions


FAULTS = {
    "dead link": ({"loss": 1, "on": "link", "both_ways": True}, "bad-path", 10),
    "lossy link": ({"loss": 0.05, "on": "link"}, "bad-path", 60),
    "dead cable": ({"loss": 1, "on": "nic"}, "unreachable", 10),
    "small MTU": ({"loss": 1, "kind": "mtu"}, "path-mtu", 15),
    "lossy switch": ({"loss": 0.3, "kind": "switch"}, "bad-path", 15),
    "busy host": ({"loss": 0.3, "kind": "busy-host"}, "rx-overrun", 25),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_has_one_start_and_one_end(name):
    fault, cause, seconds = FAULTS[name]
    start, end = Run(95, at(20, "break", **fault), at(45, "repair"), nics=128, seed=2).only_fault()
    assert start["cause"] == cause and start["at"] <= 20 + seconds
    if name != "busy host":
        assert 20 <= end["first_seen"] <= 24 and 44 <= end["last_seen"] <= 48


@soak
@pytest.mark.parametrize("name", FAULTS)
def test_faults_in_many_fabrics(name):
    fault, _, seconds = FAULTS[name]
    failures = []
    for seed in range(1, 21):
        begin = (40, 370)[seed % 2]
        run = Run(begin + 120, at(begin, "break", **fault), at(begin + 70, "repair"), nics=256,
                  seed=seed)
        kinds = [kind for kind, _ in run.story]
        if kinds != ["start", "end"] or not run.events[0]["right"]:
            failures.append((seed, run.events))
        elif run.events[0]["at"] > begin + seconds:
            failures.append((seed, "late"))
    print(failures)
    assert len(failures) <= 1, failures


@pytest.mark.parametrize("place", ["link", "nic"])
def test_an_outage_that_meets_only_some_flows_of_its_place_is_placed(place):
    run = Run(55, at(20, "break", loss=1, on=place), at(23, "repair"), nics=128, rate=40)
    start, end = run.only_fault()
    assert start["link"] and end["last_seen"] - end["first_seen"] < 4


@pytest.mark.parametrize("down, up", [(2, 2), (3, 12)])
def test_a_link_that_flaps_gives_one_finding(down, up):
    start, *changes, end = Run(190, *flaps(20, 120, down, up)).events
    assert start["right"] and end["event"] == "end" and len(changes) <= 3
    assert {event["number"] for event in (start, *changes, end)} == {1}
    assert end["last_seen"] > 110
    assert end["returns"] == {2: 0, 12: 6}[up]


@soak
def test_a_link_that_flaps_slowly_gives_two():
    run = Run(650, *flaps(20, 400, 5, 60), rate=32)
    assert [kind for kind, _ in run.story] == ["start", "end", "start", "end"]


def test_the_start_of_a_bad_cable_cites_the_counter_that_has_risen():
    start, _ = Run(70, at(20, "break", loss=0.2, on="peer", peer=9), at(35, "repair")).only_fault()
    (line,) = [line for line in start["evidence"] if "fcs-error" in line]
    assert re.search(r"counter of n2 mlx5_1 rose by (30|60|90)\.", line)


def test_a_fault_that_gets_worse_keeps_its_number():
    run = Run(130, at(20, "break", loss=0.1, on="nic"), at(50, "repair"),
              at(50, "break", loss=1, on="the-same"), at(90, "repair"))
    assert run.story == [("start", "loss"), ("change", "unreachable"), ("end", "unreachable")]
    assert {event["number"] for event in run.events} == {1}


def test_a_lossy_link_that_dies_says_so():
    run = Run(75, at(15, "break", loss=0.03, on="link"), at(50, "repair"),
              at(50, "break", loss=1, on="the-same"), nics=128, seed=2)
    assert run.story == [("start", "bad-path"), ("change", "bad-path")]
    assert run.events[1]["summary"].startswith("All RoCE frames are lost")


def test_a_small_mtu_at_a_listed_peer_is_found_at_once_and_has_its_name():
    run = Run(60, at(40, "break", loss=1, kind="mtu", on="peer", peer=3), peers=5)
    assert run.story == [("start", "path-mtu")] and run.events[0]["host"] == "2001:db8::b:0:0"


def test_the_repair_of_a_small_mtu_starts_no_other_fault():
    Run(160, at(40, "break", loss=1, kind="mtu"), at(110, "repair"), nics=256, seed=8).only_fault()


def test_the_last_turn_of_a_busy_host_is_no_fault_of_the_wire():
    busy = FAULTS["busy host"][0]
    for repair in 45, 45.4, 45.8:
        Run(80, at(20, "break", **busy), at(repair, "repair")).only_fault()


def test_a_low_rate_does_not_stretch_the_traces():
    run = Run(90, at(25, "break", loss=1, on="nic"), rate=10, nics=128)
    assert run.events[0]["right"] and run.figures["tracing_seconds"] < 30


def test_a_link_that_is_dead_from_the_start_stays_one_finding_while_the_flows_rotate():
    run = Run(30 * 60, at(0, "break", loss=1, on="link"), at(27 * 60, "repair"), nics=128,
              turn_seconds=10)
    run.only_fault()


def test_a_fault_is_placed_by_the_new_routes():
    Run(90, at(20, "reroute"), at(35, "break", loss=0.1, on="link"), at(60, "repair"), nics=128,
        seed=2).only_fault()


def test_a_loss_of_everything_is_one_finding():
    run = Run(80, at(20, "background", loss=1), at(45, "background", loss=0))
    assert run.story == [("start", "unreachable"), ("end", "unreachable")]


def test_a_short_outage_is_named_beside_a_loss_on_all_paths():
    run = Run(90, at(50, "break", loss=1), at(58, "repair"), background=0.003)
    assert run.story == [("start", "loss"), ("start", "unreachable"), ("end", "unreachable")]
    assert run.events[1]["right"]


def test_a_fault_does_not_end_while_a_loss_of_everything_hides_it():
    run = Run(150, at(15, "break", loss=0.2, on="nic"), at(40, "background", loss=1),
              at(85, "background", loss=0))
    assert run.story == [("start", "loss"), ("start", "unreachable"), ("end", "unreachable")]


def test_a_loss_on_all_paths_from_one_host_is_one_finding():
    run = Run(130, at(30, "background", loss=0.3), at(90, "background", loss=0), nics=128,
              peers=120, background=0)
    assert run.story == [("start", "loss"), ("end", "loss")]


def test_rails_that_were_cut_off_at_the_start_are_tried_again():
    run = Run(500, at(0, "background", loss=1), at(10, "background", loss=0), turn_seconds=5)
    assert run.figures["links"] >= 128 and run.figures["open"] == 0


def test_a_task_that_is_gone_does_not_hold_up_the_traces():
    run = Run(130, at(2, "kill", host=3), at(30, "reroute"), at(70, "break", loss=1, on="link"),
              at(90, "repair"), nics=128, seed=2)
    assert run.story == [("start", "task-missing"), ("start", "bad-path"), ("end", "bad-path")]
    assert run.events[1]["right"]


def test_the_second_reboot_of_a_host_ends_as_soon_as_the_first():
    run = Run(900, at(100, "kill", host=3), at(250, "join", host=3), at(600, "kill", host=3),
              at(750, "join", host=3), turn_seconds=8, rate=32)
    assert run.story == [("start", "task-missing"), ("end", "task-missing")] * 2


def test_tasks_that_come_late_or_restart_and_a_pause_lose_nothing():
    run = Run(150, at(20, "join", host=7), at(30, "kill", host=3), at(32, "join", host=3),
              at(50, "kill", host=2), at(80, "join", host=2), at(110, "pause", seconds=30),
              late_hosts=1, background=0)
    assert run.story == [("start", "task-missing"), ("end", "task-missing")]
    assert run.events[0]["host"] == "n2"
    assert run.figures["lost"] == 0 and run.figures["nics"] == 64


def test_a_listed_peer_that_dies_is_named_until_it_leaves_the_list():
    run = Run(110, at(30, "break", loss=1, on="peer", peer=100), at(70, "list", peers=90),
              nics=128, peers=120)
    start, end = run.only_fault()
    assert start["cause"] == "unreachable" and end["unwatched"]
    assert run.figures["nics"] == 8 + 90


def test_the_rate_is_raised_only_for_a_while():
    figures = Run(120, at(10, "break", loss=1, on="nic")).figures
    assert figures["highest_rate"] == 250
    assert figures["sent"] == figures["inbound"] == figures["ordered"]
    assert 100 <= figures["sent"] / 64 / figures["turns"] <= 105


@pytest.mark.parametrize("turn_seconds", [7200, pytest.param(30, marks=soak)])
def test_sixty_days(turn_seconds):
    run = Run(60 * DAY, at(20 * DAY, "break", loss=1), at(22 * DAY, "repair"),
              at(49 * DAY, "break", loss=0.2), at(51 * DAY, "repair"),
              turn_seconds=turn_seconds, near_wrap=True, rate=32)
    assert run.story == [("start", "unreachable"), ("end", "unreachable"),
                         ("start", "loss"), ("end", "loss")]
    assert run.events[0]["right"] and run.events[2]["right"]
    assert run.events[3]["first_seen"] == pytest.approx(49 * DAY, abs=DAY / 4)
    assert run.events[3]["last_seen"] == pytest.approx(51 * DAY, abs=DAY / 4)
    figures = run.figures
    assert figures["round_wraps"] == 1 and figures["port_wraps"] >= 1
    assert figures["sent"] == NEAR_WRAP + figures["ordered"] > 2**32
    assert figures["round_trips"] > 2**32 and figures["has_nic_counter"]
    assert figures["nics"] == 64 and figures["flows"] <= 2 * 32 * 64 + 64
    assert figures["heap_bytes"][-1] <= 1.1 * max(figures["heap_bytes"][:4])


@soak
@pytest.mark.parametrize("background", [1e-6, 1e-4, 1e-3])
def test_a_healthy_fabric_gives_no_finding_in_six_hours(background):
    assert Run(DAY // 4, nics=128, background=background).events == []
