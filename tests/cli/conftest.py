import dataclasses
import os
import pathlib
import shutil
import tempfile

import pytest

from support.card import Host
from support.netns import FAR_MAC, Namespace, Switch, bridged_hosts, two_hosts
from support.program import PROGRAM


@dataclasses.dataclass
class Hosts:
    near: Namespace
    far: Namespace
    switch: Switch = None


@pytest.fixture
def root():
    if os.geteuid() != 0:
        pytest.skip("network namespaces need root; ./dev test provides it")


@pytest.fixture
def veth(root):
    with two_hosts(9000) as (near, far):
        yield Hosts(near, far)


@pytest.fixture
def bridged(root):
    """Two hosts, on the ports s0 and s1 of a switch."""
    with bridged_hosts() as made:
        yield Hosts(*made)


@pytest.fixture
def host(root, tmp_path):
    """A host with no hardware yet."""
    with Host(tmp_path / "host") as made:
        yield made


@pytest.fixture
def other(root, tmp_path):
    """A second one."""
    with Host(tmp_path / "other") as made:
        yield made


@pytest.fixture
def carded(host):
    """`host` with the cable of a card, and v1 at 192.0.2.2 behind a switch. No rule is broken."""
    with Namespace() as far, Switch() as switch:
        switch.plug("s0", host, "wire", 9000)
        switch.plug("s1", far, "v1", 9000, FAR_MAC)
        far.set_up("v1", "192.0.2.2/24", "2001:db8::2/64")
        yield Hosts(host, far, switch)
    assert host.events("violation") == []


@pytest.fixture
def ordinary():
    """Arguments for rdmapkt() that run a copy of the program as a user without privileges."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups --pdeathsig KILL".split()
        yield {"program": pathlib.Path(shutil.copy(PROGRAM, directory)),
               "prefix": nobody if os.geteuid() == 0 else []}
