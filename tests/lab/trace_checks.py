"""Compares what a Trial of trace_rows.py said with what its fabric really did."""
import contextlib

from support.program import assert_verdict
from trace_rows import DIRECTIONS

ENDS = "arrives", "stops", "loops", "unfinished"


@contextlib.contextmanager
def explained(trial):
    try:
        yield
    except (AssertionError, KeyError):
        print(trial)
        raise


def paths_of(run, direction):
    return [path for path in run.json["paths"] if path["direction"] == direction]


def addresses(trial, nodes):
    return {address for node in nodes for address in trial.fabric.addresses(node, trial.row.ipv6)}


def check_hop(trial, hop, link, alternatives):
    """A flow came to that hop over `link`. Other flows come over the `alternatives`."""
    behaviour, router = trial.row.behaviour, link.receiver.node
    tier = {other.receiver.node for other in alternatives}
    assert set(hop.get("addresses", [])) <= addresses(trial, tier)
    assert behaviour.sprays or not hop.get("sprayed")
    if hop["address"] is None:
        return
    assert hop["rtt_ns"] is None or hop["rtt_ns"] > 0
    assert hop["address"] in addresses(trial, [router])
    if behaviour.sprays:
        assert len(tier) == 1, "a sprayed flow has no router of its own"
    elif behaviour.answers_from_inbound:
        assert hop["address"] == link.receiver.address(trial.row.ipv6)
    assert not trial.fabric.names[router].startswith(behaviour.silent)


def check_flow(trial, path, links):
    """`links` are those of one of its ports."""
    fault, hops = trial.row.fault, path["hops"]
    meets_fault = trial.link in links or (fault and trial.row.behaviour.sprays)
    if not meets_fault:
        assert path["end"] in ("arrives", "unfinished")
    elif trial.row.behaviour.sprays:
        hops = hops[:1] if fault.loops else hops
    elif fault.loops:
        assert path["end"] != "arrives"
        hops = hops[:links.index(trial.link) + 1]
    elif fault.stops_all:
        assert path["end"] in ("stops", "unfinished")
        # Where REJs can only be counted, a late one is taken for that of the next request.
        assert path["lost"] >= path["sent"] * (1 if trial.row.served else 0.7)
        assert not any(hop["address"] for hop in hops[links.index(trial.link):])
    if path["end"] == "arrives":
        assert len(path["hops"]) == len(links) - 1
    assert len(hops) < len(links), "only routers are hops"
    for hop, link, alternatives in zip(hops, links, trial.links_by_hop(path["direction"])):
        check_hop(trial, hop, link, alternatives)


def check_paths(trial):
    """All that it says about paths is true. It need not have found each of them."""
    traced = {path["direction"] for path in trial.run.json["paths"]}
    assert "forward" in traced
    if not trial.row.served:
        assert traced == {"forward"}
    elif not trial.row.fault or trial.place()[0] == "reverse":
        assert traced == set(DIRECTIONS)
    for direction in traced:
        ports = [port for path in paths_of(trial.run, direction) for port in path["source_ports"]]
        assert len(ports) == len(set(ports)), "a flow is on two paths"
    for path in trial.run.json["paths"]:
        assert path["source_ports"] and path["end"] in ENDS
        assert 0 <= path["lost"] <= path["sent"]
        for links in {tuple(trial.taken[path["direction"]][port]) for port in path["source_ports"]}:
            check_flow(trial, path, links)


def has_every_link(trial, direction):
    """For routers that answer from the inbound port, whose address names the link."""
    found = {hop["address"] for path in paths_of(trial.run, direction) for hop in path["hops"]}
    return all(link.receiver.address(trial.row.ipv6) in found
               for links in trial.links_by_hop(direction)[:-1] for link in links)


def nodes_around(trial):
    """For each hop, the nodes that a flow over the bad link can cross there."""
    direction, hop = trial.place()
    links = trial.links_by_hop(direction)
    nodes = {hop: {trial.link.sender.node}, hop + 1: {trial.link.receiver.node}}
    for before in reversed(range(hop)):
        nodes[before] = {link.sender.node for link in links[before]
                         if link.receiver.node in nodes[before + 1]}
    for after in range(hop + 1, len(links)):
        nodes[after + 1] = {link.receiver.node for link in links[after]
                            if link.sender.node in nodes[after]}
    return nodes


def is_the_way_back_of_the_loop(trial, said):
    """Either direction of the cable names a loop."""
    return (trial.row.fault.loops and said["from"] in addresses(trial, [trial.link.receiver.node])
            and said["to"] in addresses(trial, [trial.link.sender.node]))


def contains_the_link(trial, said):
    """`said` is the link of a finding. It spans more hops if routers are silent."""
    if not trial.link:
        return False
    direction, hop = trial.place()
    if said["direction"] != direction:
        return False
    if is_the_way_back_of_the_loop(trial, said):
        return True
    nodes = nodes_around(trial)
    return said["from_hop"] <= hop < said["to_hop"] and all(
        said[end] is None or said[end] in addresses(trial, nodes.get(said[f"{end}_hop"], []))
        for end in ("from", "to"))


def check_nothing_false_is_proven(trial):
    for finding in trial.run.json["findings"]:
        said = finding.get("link")
        if said and said["confidence"] == "proven":
            assert contains_the_link(trial, said), f"a healthy link is named as proven: {said}"


def check_link(trial):
    """It names the bad link and no more. If `to` is null, only the ports tell it from others."""
    (finding,) = trial.run.json["findings"]
    said = finding["link"]
    assert said["confidence"] in ("proven", "likely")
    assert contains_the_link(trial, said)
    assert said["to_hop"] == said["from_hop"] + 1
    assert said["from"] is not None
    assert said["to"] is not None or trial.row.fault.stops_all
    direction, hop = trial.place()
    ports = finding.get("source_ports", [])
    assert ports or len(trial.links_by_hop(direction)[hop]) == 1
    assert [port for port in ports if trial.link not in trial.taken[direction][port]] == []


def check_verdict(trial):
    row = trial.row
    assert trial.frames_hit != 0, "no frame met the fault"
    if row.verdict or not row.fault:
        assert_verdict(trial.run, row.verdict or "ok")
    else:
        assert_verdict(trial.run, row.fault.verdict, **row.fault.keys)


def check_no_loss(trial):
    for path in trial.run.json["paths"]:
        assert path["lost"] == 0
        if path["end"] == "arrives":
            assert path["sent"] > 0


def check(trial, must_name_link=True):
    with explained(trial):
        check_verdict(trial)
        check_nothing_false_is_proven(trial)
        if trial.row.fault and must_name_link:
            check_link(trial)
        if not trial.row.fault and trial.row.served:
            check_no_loss(trial)
        check_paths(trial)


def assert_mostly_right(trials, check_one=check):
    """Two in 40 may be wrong, but none may prove something about a healthy link."""
    wrong = []
    for trial in trials:
        with explained(trial):
            check_nothing_false_is_proven(trial)
        try:
            check_one(trial)
        except (AssertionError, KeyError) as error:
            wrong.append(f"seed {trial.row.seed}: {error!r}")
    print(f"{len(trials) - len(wrong)} of {len(trials)} are right.", *wrong, sep="\n")
    assert len(wrong) <= len(trials) // 20
