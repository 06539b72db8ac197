"""The commands that the manual and each --help give as examples."""
import functools
import re

from .program import ROOT, rdmapkt


@functools.cache
def blocks():
    pages = [path.read_text() for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])]
    texts = re.findall(r"```sh\n(.*?)```", "".join(pages), re.DOTALL)
    for command in re.findall(r"^  (\w+) ", rdmapkt("--help").out, re.MULTILINE):
        texts.append(rdmapkt(command, "--help").out.split("\n\n")[1])
    return texts


def lines(start=r"(?:rdmapkt|\./dev run) "):
    """What follows `start` in the lines that begin with it, without comments."""
    found = re.findall(rf"^ *{start}([^#\n]+)", "\n".join(blocks()), re.MULTILINE)
    return list(dict.fromkeys(map(str.strip, found)))
