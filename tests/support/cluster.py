"""Runs `rdmapkt fabric` on every host of a Fabric, and holds its findings against the cables."""
import collections
import contextlib

from .netns import Switch
from .program import Running

MANAGEMENT = "mgmt0"
TOKEN = "RDMAPKT_TOKEN=a-token-for-the-tests"
FAST = "--rate 2000"


class Cluster(contextlib.AbstractContextManager):
    """The tasks meet on a management network. Their hosts are named like the fabric's nodes."""

    def __init__(self, fabric):
        self.fabric = fabric
        self._switch = Switch()
        for rank, host in enumerate(fabric.hosts):
            self._switch.plug(f"port{rank}", host.node, MANAGEMENT, 1500)
            host.node.set_up(MANAGEMENT, f"198.51.100.{rank + 1}/24")

    def __exit__(self, *_):
        self._switch.__exit__()

    def task(self, rank, prefix=(), name=None):
        """The arguments and the options of Running for that rank, but for the command."""
        node = self.fabric.hosts[rank].node
        named = ["unshare", "--uts", "sh", "-ec", 'printf %s "$0" >/proc/sys/kernel/hostname; '
                 'exec "$@"', name or self.fabric.names[node], "env", TOKEN, *prefix]
        return (f"-n --coordinator 198.51.100.1 --rank {rank} --ranks {len(self.fabric.hosts)}",
                {"inside": node, "prefix": named})

    def start(self, rank, *args, **options):
        place, running_options = self.task(rank, **options)
        return Running("fabric", place, *args, **running_options)

    @contextlib.contextmanager
    def started(self, *args, absent=(), **options):
        """Gives the tasks by rank."""
        with contextlib.ExitStack() as stack:
            yield {rank: stack.enter_context(self.start(rank, *args, **options))
                   for rank in range(len(self.fabric.hosts)) if rank not in absent}

    def run(self, *args, devices="-d v0", **options):
        """The outcome of rank 0. The others must end well and in silence."""
        with self.started(devices, *args, **options) as tasks:
            outcome = tasks.pop(0).finish(300)
            for task in tasks.values():
                assert task.process.wait(60) == 0
                assert task.printed() == ""
            return outcome


def cable_of(link):
    return frozenset(link.fabric.names[end.node] for end in (link.sender, link.receiver))


def all_links(fabric):
    return [link for node in fabric.names for link in fabric.links_from(node)]


def node_named_by(fabric, address):
    """None for null."""
    for node, name in fabric.names.items():
        if address in fabric.addresses(node, False) | fabric.addresses(node, True):
            return name
    assert address is None, f"no node has {address}"
    return None


def blamed(fabric, finding):
    """The names of the nodes at the two ends of its cable, or of its switch."""
    if "switch" in finding:
        return frozenset(node_named_by(fabric, one) for one in finding["switch"]["addresses"])
    if "nic" in finding:
        name = node_named_by(fabric, finding["nic"]["address"])
        (host,) = (host for host in fabric.hosts if fabric.names[host.node] == name)
        return frozenset([name, fabric.names[host.leaf]])
    link = finding.get("link", {})
    return frozenset(node_named_by(fabric, link.get(end)) for end in ("from", "to"))


def assert_names_exactly(outcome, *links):
    found = [blamed(links[0].fabric, finding) for finding in outcome.json["findings"]]
    assert collections.Counter(found) == collections.Counter({cable_of(link) for link in links})
    assert outcome.status == 1
