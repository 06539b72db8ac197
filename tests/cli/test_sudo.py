"""What rdmapkt makes through sudo, and what it says about it."""
import os

import pytest

from support.netns import Namespace
from support.program import rdmapkt

USER = 65534
SUDO = ["env", f"SUDO_UID={USER}", f"SUDO_GID={USER}"]


@pytest.fixture
def home(root, tmp_path):
    os.chown(tmp_path, USER, USER)
    return tmp_path


def owners(folder):
    return {str(path.relative_to(folder)): path.stat().st_uid for path in folder.rglob("*")}


def test_new_files_in_the_users_directory_are_the_users(home):
    (home / "roots").mkdir()
    (home / "earlier").touch()
    through_sudo = [*SUDO, "env", f"--chdir={home}"]
    rdmapkt("lat --loopback -n 10 --pcap pcap --plot plot", prefix=through_sudo)
    rdmapkt("lat --loopback -n 10 --pcap roots/pcap --plot earlier", prefix=through_sudo)
    rdmapkt("doctor --save snapshot", prefix=through_sudo)
    assert owners(home) == {"pcap": USER, "plot": USER, "snapshot": USER,
                            "roots": 0, "roots/pcap": 0, "earlier": 0}


def test_the_secret_in_the_users_home_is_the_users(home):
    with Namespace() as alone:
        rdmapkt("fabric --rank 1 --ranks 2 --coordinator 127.0.0.1 --wait 1", inside=alone,
                prefix=[*SUDO, "env", "--unset=RDMAPKT_TOKEN", "--unset=XDG_CONFIG_HOME",
                        f"HOME={home}"])
    assert owners(home) == dict.fromkeys([".config", ".config/rdmapkt", ".config/rdmapkt/token"],
                                         USER)


def test_doctor_says_that_it_sees_roots_settings(root):
    assert "sudo" in rdmapkt("doctor --json", prefix=SUDO).topics
    assert "sudo" not in rdmapkt("doctor --json").topics
    assert "sudo" not in rdmapkt("doctor --json --pid", os.getpid(), prefix=SUDO).topics
