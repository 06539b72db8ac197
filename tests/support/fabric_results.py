"""Made-up results of fabric, in the format of docs/fabric-result.md, for a Clos of any size."""
import collections
import ipaddress
import json
import random
import statistics

PROBES, FLOWS, MATRIX_ROWS = 64, 16, 128
STARTED_AT = "2026-03-02T09:30:00.000Z"
TEXT_KEYS = {"label", "name", "host", "device", "netdev", "driver", "firmware", "usual", "value",
             "summary", "next_step", "command_line", "version"}


class Result:
    """Each pod has `leaves` leaves and `uplinks` switches of tier 2. Several pods have a tier 3.

    Faults are added first, and document() then sends the flows through them.
    """

    def __init__(self, pods=1, leaves=2, nics_on_leaf=4, uplinks=2, nics_on_host=1, ipv6=False):
        self._random = random.Random(1)
        self._next_address = ipaddress.ip_address("2001:db8:aaaa:bbbb::1" if ipv6 else "10.0.0.1")
        self.hosts, self.nics, self.routers, self.findings, self.differences = [], [], [], [], []
        self.links = {}  # by their two ends, each of which is ("nic" or "router", index)
        self._loss = {}
        self._nics_on_host = nics_on_host
        self.cores = [[self._add_router(f"core{plane}-{i}", 3) for i in range(uplinks)]
                      for plane in range(uplinks if pods > 1 else 0)]
        self.spines = [[self._add_router(f"spine{pod * uplinks + i}", 2) for i in range(uplinks)]
                       for pod in range(pods)]
        self.leaves = [self._add_router(f"leaf{i}", 1) for i in range(pods * leaves)]
        self._spines_of = {leaf: self.spines[i // leaves] for i, leaf in enumerate(self.leaves)}
        for spines in self.spines:
            for spine, cores in zip(spines, self.cores):
                for core in cores:
                    self._add_cable(spine, core)
        for leaf in self.leaves:
            for spine in self._spines_of[leaf]:
                self._add_cable(leaf, spine)
            for _ in range(nics_on_leaf):
                self._add_cable(self._add_nic(leaf), leaf)

    def _new_address(self):
        self._next_address += 1
        return str(self._next_address)

    def _add_router(self, name, tier):
        self.routers.append({"addresses": [], "name": name, "label": name, "tier": tier, "nics": 0,
                             "finding": None})
        return "router", len(self.routers) - 1

    def _add_nic(self, leaf):
        rank, number = divmod(len(self.nics), self._nics_on_host)
        if number == 0:
            self.hosts.append({"rank": rank, "name": f"gpu{rank:03}", "state": "works",
                               "longest_stall_ns": 0, "finding": None})
        self.routers[leaf[1]]["nics"] += 1
        self.nics.append({
            "label": f"gpu{rank:03} mlx5_{number}", "host": f"gpu{rank:03}", "rank": rank,
            "device": f"mlx5_{number}", "netdev": f"eth{number}", "address": self._new_address(),
            "usable": True, "rail": 0, "router": leaf[1],
            "settings": {"mtu": 9000, "roce_mtu": 4096, "gid_index": 3, "driver": "mlx5_core",
                         "firmware": "28.39.1002", "pfc": 8, "trust": "dscp"},
            "out": {"sent": 0, "lost": 0}, "in": {"sent": 0, "lost": 0}, "rtt_ns": 24000,
            "write_from": "works", "write_to": "works", "finding": None})
        return "nic", len(self.nics) - 1

    def _add_port(self, end):
        kind, index = end
        if kind == "nic":
            return self.nics[index]["address"]
        self.routers[index]["addresses"].append(self._new_address())
        return self.routers[index]["addresses"][-1]

    def _add_cable(self, a, b):
        addresses = {a: self._add_port(a), b: self._add_port(b)}
        for start, end in (a, b), (b, a):
            self.links[start, end] = {
                "from": addresses[start], "to": addresses[end], "from_nic": None,
                "from_router": None, "to_nic": None, "to_router": None,
                f"from_{start[0]}": start[1], f"to_{end[0]}": end[1], "bundle": False,
                "unseen": False, "flows": 0, "sent": 0, "lost": 0, "finding": None}

    def _label(self, end):
        return (self.nics if end[0] == "nic" else self.routers)[end[1]]["label"]

    def _add_finding(self, name, summary, next_step, **keys):
        layer, cause = name.split("/")
        self.findings.append({
            "layer": layer, "cause": cause, "confidence": "proven", "peer": None,
            "summary": summary, "evidence": ["This result was made up for a test."],
            "next_step": next_step, "sent": None, "lost": None, **keys})
        return len(self.findings) - 1

    def _blame_nic(self, index):
        nic = self.nics[index]
        nic["finding"] = len(self.findings)
        named = {"index": index,
                 **{key: nic[key] for key in ("label", "host", "device", "netdev", "address")}}
        return {"nic": named, "nics": [named]}

    def break_link(self, start, end, loss, both_ways=False):
        keys = {"flows": []}
        ways = [("link", "forward", (start, end)), ("return_link", "reverse", (end, start))]
        for key, direction, ends in ways[:1 + both_ways]:
            link = self.links[ends]
            link["finding"] = len(self.findings)
            self._loss[ends] = loss
            keys[key] = {"from": link["from"], "to": link["to"], "from_hop": 1, "to_hop": 2,
                         "direction": direction, "confidence": "proven"}
        for kind, index in start, end:
            if kind == "nic":
                keys.update(self._blame_nic(index))
        self._add_finding(
            "wire/bad-path",
            f"The link from {self._label(start)} to {self._label(end)} loses {loss:.0%} of frames.",
            "Read the error counters at both ends of that cable.", **keys)

    def break_switch(self, node, loss):
        router = self.routers[node[1]]
        self._loss.update({ends: loss for ends in self.links if ends[1] == node})
        router["finding"] = self._add_finding(
            "wire/bad-path", f"The switch {router['label']} loses {loss:.0%} of frames.",
            "Read its drop counters.",
            switch={"index": node[1], "addresses": router["addresses"], "name": router["name"]})

    def lose_task(self, name, state):
        host = {"rank": len(self.hosts), "name": name}
        finding = self._add_finding("host/task-missing", f"The task of {name} is missing.",
                                    "Read the log of the launcher.", host=host, hosts=[host])
        self.hosts.append({**host, "state": state, "longest_stall_ns": 0, "finding": finding})

    def change_firmware(self, nics, value):
        for index in nics:
            self.nics[index]["settings"]["firmware"] = value
        self.differences.append({"setting": "firmware", "rail": 0, "usual": "28.39.1002",
                                 "usual_nics": len(self.nics) - len(nics), "value": value,
                                 "nics": list(nics)})

    def _path(self, sender, receiver):
        first, last = (("router", self.nics[nic]["router"]) for nic in (sender, receiver))
        plane = self._random.randrange(len(self.spines[0]))
        up, down = self._spines_of[first][plane], self._spines_of[last][plane]
        if first == last:
            routers = [first]
        elif up == down:
            routers = [first, up, last]
        else:
            routers = [first, up, self._random.choice(self.cores[plane]), down, last]
        nodes = [("nic", sender), *routers, ("nic", receiver)]
        return list(zip(nodes, nodes[1:]))

    def _send_flow(self, sender, receiver):
        path = self._path(sender, receiver)
        lost = min(PROBES, sum(round(self._loss.get(ends, 0) * PROBES) for ends in path))
        flow = {"from": self.nics[sender]["address"], "to": self.nics[receiver]["address"],
                "from_nic": sender, "to_nic": receiver, "sent": PROBES, "lost": lost,
                "source_port": self._random.randrange(49152, 65536)}
        links = [self.links[ends] for ends in path]
        for counts in self.nics[sender]["out"], self.nics[receiver]["in"], *links:
            counts["sent"] += PROBES
            counts["lost"] += lost
        for link in links:
            link["flows"] += 1
            if link["finding"] is not None and len(self.findings[link["finding"]]["flows"]) < 64:
                self.findings[link["finding"]]["flows"].append(flow)
        return {**flow, "rtt_ns": 5000 * len(path) + self._random.randrange(4000)}

    def _rows(self):
        if len(self.nics) <= MATRIX_ROWS:
            return "nic", [(nic["label"], [i]) for i, nic in enumerate(self.nics)]
        run = -(-len(self.leaves) // MATRIX_ROWS)
        size = run * len(self.nics) // len(self.leaves)
        rows = []
        for first in range(0, len(self.nics), size):
            nics = list(range(first, min(first + size, len(self.nics))))
            ends = [self.routers[self.nics[nic]["router"]]["label"] for nic in (first, nics[-1])]
            rows.append((" to ".join(dict.fromkeys(ends)), nics))
        return "leaf" if run == 1 else "leaves", rows

    def _matrix(self, flows):
        grouping, rows = self._rows()
        row_of = {nic: row for row, (_, nics) in enumerate(rows) for nic in nics}
        pairs = collections.defaultdict(list)
        for flow in flows:
            pairs[row_of[flow["from_nic"]], row_of[flow["to_nic"]]].append(flow)
        cells = []
        for (sender, receiver), own in sorted(pairs.items()):
            times = [flow["rtt_ns"] for flow in own if flow["lost"] < PROBES]
            cells.append({"from": sender, "to": receiver, "flows": len(own),
                          "sent": PROBES * len(own), "lost": sum(flow["lost"] for flow in own),
                          "rtt_ns": statistics.median_low(times) if times else None})
        return {"grouping": grouping, "cells": cells,
                "rows": [{"label": label, "rail": 0, "nics": nics} for label, nics in rows]}

    def _coverage(self, flows):
        count = len(self.nics)
        return {"hosts": len(self.hosts), "nics": count, "probed_nics": count, "rails": 1,
                "working_hosts": sum(host["state"] == "works" for host in self.hosts),
                "routers": len(self.routers), "links": len(self.links), "flows": len(flows),
                "traced_flows": len(flows), "probes": PROBES * len(flows),
                "lost": sum(flow["lost"] for flow in flows),
                "writes": {"tried": count, "worked": count},
                "load": {"probes_per_second": 250, "mbps": 8.3}, "started_at": STARTED_AT,
                "seconds": 21.5, "interrupted": False,
                "background": {"sent": PROBES * sum(not flow["lost"] for flow in flows),
                               "lost": 0, "loss": 0.0}}

    def document(self):
        count = len(self.nics)
        flows = [self._send_flow(sender, (sender + self._random.randrange(1, count)) % count)
                 for sender in range(count) for _ in range(FLOWS)]
        ok = {"layer": "ok", "cause": None, "confidence": "proven", "peer": None,
              "summary": f"All {count} NICs reach their peers.",
              "evidence": ["This result was made up for a test."], "next_step": "Run the job.",
              "sent": None, "lost": None}
        return json.loads(json.dumps({
            "schema": 1, "command": "fabric", "command_line": "rdmapkt fabric --json",
            "version": "0.1.0", "started_at": STARTED_AT, "host": "gpu000",
            "format": "rdmapkt-fabric", "format_version": 1,
            "verdict": self.findings[0] if self.findings else ok, "findings": self.findings,
            "notes": [{"topic": "test", "summary": "Nothing here was measured.", "peer": None}],
            "settings": {"from_one_host": False, "all_pairs": False, "dscp": 26, "ecn": 2,
                         "probes_per_second": 250, "seed": "0x1"},
            "coverage": self._coverage(flows), "hosts": self.hosts, "nics": self.nics,
            "routers": self.routers, "links": list(self.links.values()),
            "differences": self.differences, "matrix": self._matrix(flows)}))


SHAPES = {
    8: {},
    64: {"leaves": 8, "nics_on_leaf": 8, "uplinks": 4},
    1024: {"pods": 8, "leaves": 8, "nics_on_leaf": 16, "uplinks": 8, "nics_on_host": 8},
    16384: {"pods": 32, "leaves": 16, "nics_on_leaf": 32, "uplinks": 16, "nics_on_host": 8},
}


def healthy(nics, **options):
    return Result(**SHAPES[nics], **options).document()


def faulty(nics, **options):
    """A bad uplink, a bad cable of a NIC, a missing task, and with three tiers a bad switch."""
    result = Result(**SHAPES[nics], **options)
    result.break_link(result.leaves[1], result.spines[0][1], 0.3)
    result.break_link(("nic", 2), ("router", result.nics[2]["router"]), 0.05, both_ways=True)
    result.lose_task("spare7", "never-joined")
    if result.cores:
        result.break_switch(result.cores[2][3], 0.02)
    result.change_firmware([3, 5], "28.36.1010")
    return result.document()


def from_one_host(document):
    """Makes it look like a result of --hosts, in which only the first NIC sends."""
    document["settings"]["from_one_host"] = True
    document["matrix"]["cells"] = [cell for cell in document["matrix"]["cells"] if not cell["from"]]
    return document


def renamed(value, rename):
    """A copy in which `rename` has changed every name and every sentence."""
    if isinstance(value, list):
        return [renamed(item, rename) for item in value]
    if not isinstance(value, dict):
        return value
    copy = {key: renamed(item, rename) for key, item in value.items()}
    for key in TEXT_KEYS & copy.keys():
        if isinstance(copy[key], str):
            copy[key] = rename(copy[key])
    if "evidence" in copy:
        copy["evidence"] = [rename(line) for line in copy["evidence"]]
    return copy
