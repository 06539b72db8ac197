"""Host snapshots of format version 1, made to order."""
import copy
import ipaddress
import json

from .program import ROOT, rdmapkt

SNAPSHOTS = ROOT / "tests/cli/snapshots"
VARIABLES = "NCCL_IB_HCA", "NCCL_IB_GID_INDEX", "NCCL_IB_TC", "UCX_NET_DEVICES"


class Snapshot:
    """A host with that many ConnectX rails. Rail i has 198.18.i.<number> at GID index 3."""

    def __init__(self, number, rails=0):
        self.number = number
        self.data = json.loads((SNAPSHOTS / "rails-good.json").read_text())
        self._port, self._netdev = self.data["ports"][0], self.data["netdevs"][1]
        self.data.update(name=f"node{number}", ports=[], netdevs=[], routes=[])
        for i in range(rails):
            self.add(f"198.18.{i}.{number}/24")

    def add(self, *addresses, netdev=None, mtu=9000, gateway=None, pfc=None, trust="unknown",
            **keys):
        """One more port. `gateway` gives it a default route in a table of its own."""
        i = len(self.data["ports"])
        name = netdev or f"rail{i}"
        own = [ipaddress.ip_interface(one) for one in (f"fe80::{self.number}:{i}/64", *addresses)]
        gids = [{"index": 2 * at + version - 1, "gid": str(one.ip), "roce_version": version,
                 "netdev": name} for at, one in enumerate(own) for version in (1, 2)]
        self.data["ports"].append(copy.deepcopy(self._port) | {
            "device": f"mlx5_{i}", "netdev": name, "gids": gids,
            "active_mtu_bytes": 4096 if mtu > 4200 else 1024,
            "device_file": f"/dev/infiniband/uverbs{i}", **keys})
        self.data["netdevs"].append(copy.deepcopy(self._netdev) | {
            "name": name, "mtu_bytes": mtu, "pfc_mask": pfc, "trust": trust,
            "addresses": [{"ip": str(one.ip), "prefix": one.network.prefixlen} for one in own]})
        for one in own[1:]:
            self._route(one.network, one.ip, name, None, 254)
        if gateway:
            self._route(ipaddress.ip_network("0.0.0.0/0"), own[1].ip, name, gateway, 100 + i)
        return self

    def _route(self, to, source, netdev, gateway, table):
        self.data["routes"].append({
            "to": {"ip": str(to.network_address), "prefix": to.prefixlen}, "gateway": gateway,
            "source": str(source), "netdev": netdev, "table": table, "metric": 0})

    def with_job(self, **variables):
        """Makes it version 2, which has a job's variables. Add the ports first."""
        self.data.update(version=2, rules=[], lookups=[], rdma_cm="ok")
        self.data["process"]["settings"] = {
            "unreadable": False, **{name: str(variables.get(name, "")) for name in VARIABLES}}
        for port in self.data["ports"]:
            port["node_guid"] = "0200:00ff:fe00:0001"
        for netdev in self.data["netdevs"]:
            netdev.update(dscp_map=[], rp_filter=0, vrf_table=None)
        for route in self.data["routes"]:
            route.update(type="unicast", multipath=False)
        return self

    def asked(self, **question):
        self.data["question"].update(question)
        return self

    def save(self, directory):
        path = directory / f"node{self.number}.json"
        path.write_text(json.dumps(self.data))
        return path


def with_variables(**variables):
    """A prefix for a command, after which a job's variables are these and no others."""
    return ["env", *(f"-u{name}" for name in VARIABLES),
            *(f"{name}={value}" for name, value in variables.items())]


def judged(directory, here, *args, against=None, **variables):
    other = ["--against", against.save(directory)] if against else []
    return rdmapkt("doctor --json --from", here.save(directory), other, *args,
                   prefix=with_variables(**variables))


def nccl(run, key="use"):
    return run.json[key]["nccl"]


def note(run, topic):
    return " ".join(one["summary"] for one in run.json["notes"] if one["topic"] == topic)
