"""The options of trace: one flow, names, the plot, the text and a port that is bound to DPDK."""
import contextlib
import dataclasses
import xml.etree.ElementTree

import pytest

import trace_checks as checks
import trace_rows as rows
from support import faults, routers
from support.fabric import run_batch
from support.resolver import name_server
from trace_rows import Row

pytestmark = [pytest.mark.soak, pytest.mark.usefixtures("may_make_namespaces")]
each_family = pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])

HEALTHY = Row("healthy")
WITH_DNS = Row("healthy", command="trace --json -d v0")
DEAD = Row("dead", rows.TWO_TIERS, rows.DEAD, ("spine2", "leaf1"))
PORTS = range(49152, 49152 + 100)


@each_family
@pytest.mark.parametrize("is_bad", [False, True], ids=["good flow", "bad flow"])
def test_one_flow(ipv6, is_bad):
    row = dataclasses.replace(DEAD, ipv6=ipv6)
    with rows.fabric_for(row) as fabric:
        taken = fabric.links_taken(*fabric.hosts, PORTS, ipv6)
        port = min(port for port in PORTS if (fabric.link(*row.link) in taken[port]) == is_bad)
        trial = rows.run_command(fabric, row, "--sport", port)
    with checks.explained(trial):
        (path,) = checks.paths_of(trial.run, "forward")
        assert path["source_ports"] == [port]
        assert path["end"] == ("stops" if is_bad else "arrives")
        checks.check_paths(trial)
        assert trial.run.status == int(is_bad)
        if is_bad:
            checks.check_link(trial)


def names_of_hops(trial):
    return {hop["address"]: hop["name"] for path in trial.run.json["paths"] for hop in path["hops"]}


def names_file(fabric, folder, ipv6=False):
    path = folder / "names"
    lines = [f"{address}\t{fabric.names[router]} alias  # a comment\n" for router in fabric.routers
             for address in sorted(fabric.addresses(router, ipv6))]
    path.write_text("# The routers\n\n" + "".join(lines))
    return path


@each_family
def test_names_from_a_file(tmp_path, ipv6):
    row = dataclasses.replace(HEALTHY, ipv6=ipv6)
    with rows.fabric_for(row) as fabric:
        trial = rows.run_command(fabric, row, "--names", names_file(fabric, tmp_path, ipv6))
    checks.check(trial)
    for address, name in names_of_hops(trial).items():
        assert address in fabric.addresses(fabric.node(name), ipv6)


def dns_name(address):
    return f"port-{address.replace('.', '-')}.example"


def run_with_name_server(row, name_of):
    with rows.fabric_for(row) as fabric, name_server(fabric.hosts[0].node, name_of) as asked:
        trial = rows.run_command(fabric, row)
    checks.check(trial)
    return names_of_hops(trial), asked


def test_names_from_dns():
    names, _ = run_with_name_server(WITH_DNS, dns_name)
    assert names == {address: dns_name(address) for address in names}


def test_n_asks_for_no_names():
    names, asked = run_with_name_server(HEALTHY, dns_name)
    assert set(names.values()) == {None}
    assert asked == []


def test_a_resolver_that_never_answers():
    """One lookup takes 150 s to fail, which is longer than any run is given."""
    names, asked = run_with_name_server(WITH_DNS, None)
    assert set(names.values()) == {None}
    assert asked


def test_the_text_and_the_plot_name_the_link(tmp_path):
    plot = tmp_path / "paths.svg"
    with rows.fabric_for(HEALTHY) as fabric, routers.no_icmp_limits(fabric), \
            faults.silent_mtu(fabric.link("spine2", "leaf1"), 1500):
        near, far = fabric.hosts
        run = rows.run_on(near.node, "trace -n -d v0 --names", names_file(fabric, tmp_path),
                          "--plot", plot, far.address())
    assert run.status == 1
    finding = run.out[run.out.index("path-mtu"):]
    assert "spine2" in finding and "leaf1" in finding
    drawing = xml.etree.ElementTree.parse(plot).getroot()
    assert drawing.tag == "{http://www.w3.org/2000/svg}svg"
    labels = " ".join(drawing.itertext())
    assert all(name in labels for name in ("leaf0", "spine2", "leaf1"))


@contextlib.contextmanager
def hidden_from_the_kernel(fabric, host):
    """Like a port that is bound to DPDK, it has no address, and so no socket can use it."""
    host.node.run("ip address flush scope global dev", host.port)
    try:
        yield
    finally:
        run_batch(host.node, host.set_up_commands() + fabric.route_commands(host.node))


@each_family
@pytest.mark.parametrize("row", [
    HEALTHY, DEAD, Row("a rewrite", rows.TWO_TIERS, rows.DSCP_REWRITE, ("leaf1", "spine0"))],
    ids=lambda row: row.name)
def test_a_port_that_is_bound_to_dpdk(row, ipv6):
    row = dataclasses.replace(row, ipv6=ipv6)
    with rows.fabric_for(row) as fabric:
        near = fabric.hosts[0]
        gateway = fabric.link("leaf0", "host0").sender

        def start(*args):
            with hidden_from_the_kernel(fabric, near):
                return rows.run_on(near.node, "trace --json -n --vdev net_af_packet0,iface=v0",
                                   "--sgid", near.address(ipv6), "--gateway", gateway.address(ipv6),
                                   *args)

        checks.check(rows.run_in(fabric, row, start))
