"""The systemd unit of monitor, as meson has configured it."""
import re

from .program import BUILD

NAME = "rdmapkt-monitor.service"


def unit_text(program):
    """With `program` in place of the installed one."""
    text = (BUILD / "deploy" / NAME).read_text()
    text, count = re.subn(r"(?m)^ExecStart=/\S+/rdmapkt ", f"ExecStart={program} ", text)
    assert count == 1
    return text
