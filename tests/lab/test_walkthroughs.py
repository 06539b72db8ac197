"""The walkthroughs of the manual. With RDMAPKT_REWRITE=1, each test rewrites its page's output."""
import contextlib
import os
import re
import shutil

import pytest

import fabric_guest
from guest_terminal import GuestTerminal
from support import faults, process, routers
from support.fabric import Fabric
from support.monitor import scrape
from support.netns import Namespace, two_hosts, wait_for
from support.program import PROGRAM, ROOT
from support.site import LOGIN, Site
from support.slurm import Slurm
from support.walkthrough import SECONDS, Terminal, Walkthrough, wait_for_text
from tester import NOBODY

soak = pytest.mark.soak
NOBODY_ID = 65534


@soak
def test_readme(may_make_namespaces, tmp_path):
    with Fabric(spines=4, seed=7) as fabric, routers.no_icmp_limits(fabric), \
            faults.loss(fabric.link("spine2", "leaf1"), 20), \
            Walkthrough("README.md", ["#% of", "--sport #"]) as page:
        near, far = fabric.hosts
        (tmp_path / "switches.txt").write_text(routers.names_file(fabric))
        with page.started(Terminal("gpu02#", far.node.enter)) as server:
            wait_for_text(server, "Serving")
            page.run(Terminal("gpu01#", [*near.node.enter, "env", f"--chdir={tmp_path}"]), status=1)


@soak
def test_nccl(linux7):
    path_figures = r"of # (# [mu]s|-) #(, #)*( \+#)?"
    varying = ["at least # of #", rf"[1-9]\d* {path_figures}", path_figures]
    with linux7.fabric(spines=4, seed=7) as fabric, routers.no_icmp_limits(fabric), \
            Walkthrough("docs/nccl.md", varying) as page:
        near, far = fabric.hosts
        assert f"localGid ::ffff:{near.address()} remoteGids::ffff:{far.address()} " in page.text
        near.node.run("tee /run/switches.txt", stdin=routers.names_file(fabric))
        gpu01 = GuestTerminal(linux7, "gpu01$", near.node, NOBODY)
        gpu02 = GuestTerminal(linux7, "gpu02$", far.node, NOBODY)
        with faults.silent_mtu(fabric.link("spine2", "leaf1"), 1500):
            page.run(gpu01)
            with page.started(gpu02) as server:
                wait_for_text(server, "Serving")
                page.run(gpu01, status=1)
                page.run(gpu01, status=1)


def login_terminal(site, slurm):
    """An ordinary user, whose home has a copy of the program and the names of the switches."""
    home = site.folder / "home"
    home.mkdir()
    os.chown(home, NOBODY_ID, NOBODY_ID)
    shutil.copy(PROGRAM, home)
    (home / "switches.txt").write_text(routers.names_file(site.fabric))
    prefix = [*site.enter(LOGIN, HOME=home, TMPDIR=home, **slurm.variables), *NOBODY,
              "env", f"--chdir={home}"]
    return home, Terminal("login$", prefix, programs=home)


def await_all_links_known(node, count):
    def is_known():
        return len(scrape(node).series("rdmapkt_link_probes_total")) >= count

    wait_for(is_known, "monitor's map", SECONDS)


@soak
def test_new_rack(may_make_namespaces):
    varying = [r"(?<=Probes )[1-9]\d* of # probes", "of # probes", "# of # flows",
               "#% of frames", "loss above #%", r"on node\d", r"--sport # 10\.2\.[01]\.2"]
    with Fabric(spines=2, leaves=3, hosts_per_leaf=2) as fabric, Site(fabric) as site, \
            Walkthrough("docs/new-rack.md", varying) as page:
        home, login = login_terminal(site, Slurm(site))
        with faults.loss(fabric.link("spine1", "leaf2"), 20):
            page.run(login, status=1)
        assert "wire/bad-path" in (home / "faulty.html").read_text()
        page.run(login)
        page.run(login)
        assert "No fault was found" in (home / "rack7.html").read_text()
        with page.started(login) as monitor:
            wait_for_text(monitor, "Watching")
            await_all_links_known(site.nodes["node0"], 12)
            with faults.loss(fabric.link("leaf0", "spine0"), 20):
                wait_for_text(monitor, "Fault 1 starts")
            wait_for_text(monitor, "Fault 1 ends")


DEDICATED_CORES = "## 3. Give each end a core of its own"
ROUND_TRIPS = r"(?<=round trip)( #){10}"


@contextlib.contextmanager
def busy_program(core):
    hog = process.start("taskset -c", core, "sh -c", ["while :; do :; done"])
    try:
        yield
    finally:
        process.end(hog)


def test_latency(may_make_namespaces):
    """Hugepages and the right to lock memory are up to this machine."""
    varying = [r"(?<=64 1000)( #){7}", ROUND_TRIPS, r"(?<=by the peer)( #){10}",
               r"loop (# times?|once|twice)", "(no )?hugepages, memory (not )?locked"]
    with two_hosts(9000) as (near_host, far_host), \
            Walkthrough("docs/latency.md", varying, end=DEDICATED_CORES) as page:
        near, far = Terminal("near#", near_host.enter), Terminal("far#", far_host.enter)
        with page.started(far) as server:
            server.await_text("Dest MAC")
            page.run(near)
            assert server.finish().status == 0
        with page.started(far) as server, busy_program(core=0):
            server.await_text("Waiting")
            page.run(near)
            assert server.finish().status == 0


@soak
def test_latency_on_dedicated_cores(may_make_namespaces):
    with Walkthrough("docs/latency.md", [ROUND_TRIPS], start=DEDICATED_CORES) as page:
        options = re.search(r"`(isolcpus=.*?)`", page.text)[1].replace("=2", "=1,2")
        with Namespace() as namespace, \
                fabric_guest.booted(ROOT / "build/lab-linux7", namespace, 3, options) as guest, \
                guest.two_hosts() as (near_host, far_host):
            near = GuestTerminal(guest, "near#", near_host)
            page.run(near)
            page.run(near)
            with page.started(GuestTerminal(guest, "far#", far_host)) as server:
                wait_for_text(server, "Waiting")
                assert "not isolated" not in page.run(near)


def container(memlock, files=(), own_network=False):
    """A prefix for a command. It gets its own /dev/infiniband and processes, and no capability."""
    steps = ["mkdir -p /run/devices", "mount --bind /dev/infiniband /run/devices",
             "mount -t tmpfs none /dev/infiniband",
             *(f"cp -a /run/devices/{file} /dev/infiniband" for file in files), 'exec "$@"']
    return ["unshare", "--mount", "--pid", "--kill-child", *["--net"] * own_network,
            "sh", "-ec", "; ".join(steps), "sh", "prlimit", f"--memlock={memlock}",
            *NOBODY, "--bounding-set=-all", "--pdeathsig=KILL"]


@soak
def test_containers(linux7):
    files = "uverbs0", "rdma_cm"
    with linux7.fabric(spines=1) as fabric, \
            Walkthrough("docs/containers.md", ["PID #"]) as page:
        node = fabric.hosts[0].node

        def pod(*settings, **more):
            return GuestTerminal(linux7, "pod$", node, container(*settings, **more))

        page.run(pod(64 << 10, own_network=True), status=1)
        page.run(pod("unlimited", files))
        page.run(pod("unlimited", files))
        node.run("cp /bin/sleep /run/train")
        with pod(8 << 20, files).start(f"train {SECONDS}"):
            wait_for(lambda: linux7.attempt("pidof train")[0] == 0, "the job", SECONDS)
            page.run(GuestTerminal(linux7, "gpu01#", node), status=1)
