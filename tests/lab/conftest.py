"""The lab. It boots once, and nothing of it outlives the test run.

    near (v0) ------------------------- s0 [switch] tap0 --- guest (Soft-RoCE)
    remote (v0) --- r1 [router] r0 ---- s1     tap1 --- tester (runs rdmapkt), once a test needs it
    far (v1), for rdmapkt serve ------- s2
"""
import contextlib
import dataclasses
import os

import pytest

import fabric_guest
from guest import Guest, MTU
from tester import Tester
from support.netns import Namespace, Switch
from support.program import ROOT

IMAGE = ROOT / "build" / "lab"


@dataclasses.dataclass
class Lab:
    switch: Switch
    near: Namespace
    router: Namespace
    remote: Namespace
    far: Namespace
    guest: Guest


def wire_up(switch, near, router, remote, far):
    switch.plug("s2", far, "v1", MTU, "02:00:00:00:00:05")
    far.set_up("v1", "192.0.2.5/24", "2001:db8::5/64")
    far.run("ip route add default via 192.0.2.254")
    far.run("ip route add default via 2001:db8::fe")
    switch.plug("s0", near, "v0", MTU, "02:00:00:00:00:01")
    near.set_up("v0", "192.0.2.1/24", "2001:db8::1/64")
    switch.plug("s1", router, "r0", MTU, "02:00:00:00:00:fe")
    router.set_up("r0", "192.0.2.254/24", "2001:db8::fe/64")
    router.veth("r1", remote, "v0", MTU, mac="02:00:00:00:01:fe")
    router.set_up("r1", "198.51.100.254/24", "2001:db8:1::fe/64")
    router.run("sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1")
    remote.set_up("v0", "198.51.100.1/24", "2001:db8:1::1/64")
    remote.run("ip route add default via 198.51.100.254")
    remote.run("ip route add default via 2001:db8:1::fe")


@pytest.fixture(scope="session")
def lab():
    if os.geteuid() != 0 or not (IMAGE / "initrd").exists():
        pytest.skip("the lab needs root and its guest image; ./dev test provides both")
    with contextlib.ExitStack() as stack:
        switch = stack.enter_context(Switch())
        near, router, remote, far = (stack.enter_context(Namespace()) for _ in range(4))
        guest = stack.enter_context(Guest(IMAGE, switch))
        wire_up(switch, near, router, remote, far)
        guest.await_boot()
        yield Lab(switch, near, router, remote, far, guest)


@pytest.fixture(scope="session")
def tester(lab):
    with Tester(IMAGE, lab.switch) as guest:
        guest.await_boot()
        yield guest


@pytest.fixture(scope="session")
def may_make_namespaces():
    if os.geteuid() != 0:
        pytest.skip("network namespaces need root; ./dev test provides that")


@pytest.fixture(scope="module")
def linux7(may_make_namespaces):
    image = ROOT / "build" / "lab-linux7"
    if not (image / "initrd").exists():
        pytest.skip("the Linux 7 guest needs its image; ./dev test provides it")
    with Namespace() as namespace, fabric_guest.booted(image, namespace) as guest:
        yield guest
