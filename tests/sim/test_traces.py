"""Seeded mixes of traffic, faults and bad captures: analyze may not know, but is never wrong."""
import collections
import random

import pytest

from support import packets as p
from support.captures import analyze, verdict_of
from support.traffic import Traffic, above, from_host, merged, unharmed


def sometimes(chance, dice, change):
    return lambda frame: change(frame) if dice.random() < chance else frame


def connection(dice, index, **fault):
    ipv4_id = dice.random() < 0.5
    way = p.Way(dqpn=0x100 + index, sport=0xc000 + index, counts=ipv4_id)
    return Traffic(dice.choice(["write", "send", "read"]), dice.choice([64, 1000, 4400, 9000]),
                   messages=40, pmtu=4096, window=dice.choice([1, 4, 16]),
                   psn=dice.choice([0, dice.getrandbits(24)]), way=way,
                   back=way.back(0x200 + index, sport=way.sport + dice.choice([0, 0, 99])),
                   delay=dice.choice([5, 50, 900]) * p.US, start=dice.randrange(p.MS), **fault)


def mix(seed):
    """The records, and the verdicts that are right."""
    dice = random.Random(seed)
    at, way = dice.choice(["requester", "responder"]), dice.choice(["forward", "reverse"])
    fault, right = dice.choice([
        (unharmed, {"ok"}), (unharmed, {"ok"}),
        (sometimes(0.08, dice, lambda frame: None), {"wire/loss"}),
        (sometimes(0.08, dice, lambda frame: p.flipped(frame, -5)),
         {"wire/corruption", "wire/loss"}),
        (above(1518), {"mtu/path-mtu"})])
    hurt = []

    def noted(frame):
        passed = fault(frame)
        hurt.append(passed != frame)
        return passed

    connections = [connection(dice, index, at=at, **{way: noted})
                   for index in range(dice.choice([1, 1, 4]))]
    records = merged(*(each.run() for each in connections))
    if sum(each.went_back for each in connections) < 2:
        right = right | {"ok"}
    flaw = dice.choice(["none", "none", "gaps", "twice", "late start", "one way"])
    if flaw == "gaps":
        records = [record for record in records if dice.random() < 0.8]
    elif flaw == "twice":
        records = merged(records, [(time + 2 * p.US, frame) for time, frame in records])
    elif flaw == "late start":
        records = records[len(records) // 3:]
    elif flaw == "one way":
        records = from_host(records, dice.choice(["192.0.2.1", "192.0.2.2"]))
    return records, right if any(hurt) else {"ok"}


def outcome(seed):
    records, right = mix(seed)
    run = analyze(records)
    verdict = verdict_of(run)
    if set(run.causes) - right:
        blamed = right == {"ok"} or any(
            found["confidence"] == "proven" and f"{found['layer']}/{found['cause']}" not in right
            for found in run.json["findings"])
        assert not blamed, f"seed {seed}: {run.causes}, not {right}"
        return "likely and wrong"
    return "right" if verdict in right else "missed" if verdict == "ok" else verdict


def test_copies_that_fall_on_one_slot_with_other_frames():
    assert outcome(1995) == "right"


@pytest.mark.parametrize("count", [200, pytest.param(5000, marks=pytest.mark.soak)])
def test_mixes(count):
    outcomes = collections.Counter(map(outcome, range(count)))
    print(dict(outcomes))
    assert outcomes["right"] >= 0.7 * count and outcomes["likely and wrong"] <= 0.02 * count
