"""Fails on an include that points up the layers of docs/architecture.md, or that spreads DPDK."""
import functools
import pathlib
import re
import sys
from typing import Iterator, Optional

# From the bottom up. Those of one line may not use each other.
LAYERS = """base
    wire
    rc evidence
    capture host verdict
    cluster flow meeting port transit
    monitor peer
    agent craft experiment measure serve probe
    ranks trace
    diag
    cli
    render
    cmd"""
HEIGHT = {name: height for height, line in enumerate(LAYERS.splitlines()) for name in line.split()}
TOPS = ["engine", "apps"]
WITHOUT_DPDK = {"cli", "render"}  # beside those below port/
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def includes(path: pathlib.Path) -> list[tuple[int, str, str]]:
    matches = enumerate(map(INCLUDE.match, path.read_text().splitlines()), 1)
    return [(number, match[1], match[2]) for number, match in matches if match]


@functools.cache
def way_to_dpdk(root: pathlib.Path, header: str) -> list[str]:
    """The chain of headers from this one to one of DPDK's; empty if there is none."""
    chains, seen = [[header]], {header}
    for chain in chains:
        if chain[-1].startswith("rte_"):
            return chain
        for path in filter(pathlib.Path.is_file, [root / top / chain[-1] for top in TOPS]):
            fresh = sorted({name for _, _, name in includes(path)} - seen)
            seen.update(fresh)
            chains += [[*chain, name] for name in fresh]
    return []


def fault(root: pathlib.Path, layer: str, bracket: str, header: str) -> Optional[str]:
    other = header.partition("/")[0]
    if header.startswith("rte_"):
        return None if layer == "port" else "only port/ may include DPDK"
    if other not in HEIGHT:
        return None if bracket == "<" else "name the header with its folder, like wire/packet.h"
    if other != layer and HEIGHT[other] >= HEIGHT[layer]:
        return f"{other}/ is not below {layer}/"
    if other == "verdict" and layer not in ("verdict", "monitor", "cmd"):
        return "only cmd/ and monitor/ may include verdict/"
    if layer in WITHOUT_DPDK and (chain := way_to_dpdk(root, header)):
        return "it brings in DPDK, through " + " and ".join(chain[1:])
    return None


def faults(root: pathlib.Path) -> Iterator[str]:
    for path in sorted(path for top in TOPS for path in (root / top).rglob("*.[ch]")):
        name = path.relative_to(root)
        layer = name.parts[1]
        if layer not in HEIGHT:
            yield f"{name}: {layer} has no place among the layers; add it to layers.py"
            continue
        for number, bracket, header in includes(path):
            if why := fault(root, layer, bracket, header):
                yield f"{name}:{number}: {header}: {why}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(pathlib.Path(sys.argv[1]))) or None)
