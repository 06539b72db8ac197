"""What a running program uses, with all its threads."""
import os
import pathlib
import re


def _file(running, name):
    return pathlib.Path(f"/proc/{running.process.pid}/{name}")


def memory_kib(running, key):
    """A key of its status in /proc, such as VmHWM for the peak."""
    return int(re.search(rf"^{key}:\s*(\d+)", _file(running, "status").read_text(), re.M)[1])


def descriptors(running):
    return len(os.listdir(_file(running, "fd")))


def cpu_seconds(running):
    user, system = _file(running, "stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
