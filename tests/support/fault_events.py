"""Holds the events of a Monitor against the cables of a Fabric."""
import datetime
import time

from .cluster import all_links, blamed
from .fabric import Host

POLL_SECONDS = 0.25


def time_of(event, key="time"):
    """In seconds, like time.time()."""
    return datetime.datetime.strptime(event[key], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()


def router_links(fabric):
    return [link for link in all_links(fabric)
            if not isinstance(link.sender, Host) and not isinstance(link.receiver, Host)]


def place_of(fabric, event):
    return blamed(fabric, event["finding"])


def await_slowly(monitor, condition, what, seconds=120):
    """Polls seldom, so that the test leaves the CPUs to the tasks."""
    return monitor.wait_until(lambda: condition() or time.sleep(POLL_SECONDS), what, seconds)


def await_links(monitor, count):
    """Until probes have been counted on so many links between routers."""
    def has_them():
        series = monitor.scrape().series("rdmapkt_link_probes_total")
        return sum(probes > 0 for _, probes in series) >= count

    await_slowly(monitor, has_them, f"probes on {count} links")


def await_map(monitor, fabric):
    await_links(monitor, len(router_links(fabric)))


def await_more_turns(monitor, count):
    def turns():
        return monitor.scrape().total("rdmapkt_turns_total")

    wanted = turns() + count
    await_slowly(monitor, lambda: turns() >= wanted, f"{count} turns", 60 + 5 * count)


def await_start(monitor, number=1, seconds=120):
    return await_slowly(monitor, lambda: monitor.events("fault-starts", number=number),
                        f"the start of fault {number}", seconds)[0]


def await_end(monitor, start, seconds=300):
    return await_slowly(monitor, lambda: monitor.events("fault-ends", number=start["number"]),
                        f"the end of fault {start['number']}", seconds)[0]


def outline(monitor):
    """A line for each event about a fault, to show when a test fails."""
    keys = "time event number cause host link switch last_seen returns summary".split()
    return "\n".join(" ".join(str(event[key]) for key in keys if event.get(key))
                     for event in monitor.events() if "number" in event)
