"""audit.py DIRECTORY: fails if an ELF file there needs more than glibc 2.34 and rdma-core 37."""
import os
import pathlib
import re
import subprocess
import sys
from typing import Iterator

GLIBC = re.compile(r"lib(c|dl|m|pthread|resolv|rt)\.so\.\d|ld-linux.*")
RDMA_CORE = re.compile(r"lib(ibverbs|rdmacm)\.so\.1")
# These must match the host's kernel and providers, so the archive never has its own.
NEVER_BUNDLED = re.compile(
    rf"{GLIBC.pattern}|lib(ibverbs|rdmacm|mlx5|nl)[.-].*|.*-rdmav\d+\.so")
# RHEL 9.0 has glibc 2.34 and rdma-core 37. Ubuntu 22.04 has 2.35 and 39.
NEWEST = {"GLIBC": "2.34", "IBVERBS": "1.14", "RDMACM": "1.3"}
PLUGIN = "librdmapkt-mlx5.so"
PLUGIN_NEWEST = {"MLX5": "1.24"}  # rdma-core 42, which port/portable.c and docs/install.md name
LIBRARIES = "lib/rdmapkt"


def headers(path: pathlib.Path) -> str:
    return subprocess.check_output(["objdump", "--private-headers", path], text=True,
                                   env={**os.environ, "LC_ALL": "C"})


def entries(path: pathlib.Path, tag: str) -> list[str]:
    """The values of that tag in the dynamic section."""
    return re.findall(rf"^  {tag} +(.+)", headers(path), re.MULTILINE)


def versions(path: pathlib.Path) -> Iterator[tuple[str, str]]:
    """Each symbol version that the file needs, after its library."""
    for library, lines in re.findall(r"required from (.+):\n((?:    .+\n)+)", headers(path)):
        for line in lines.splitlines():
            yield library, line.split()[-1]


def elf_files(top: pathlib.Path) -> list[pathlib.Path]:
    files = [path for path in top.rglob("*") if path.is_file() and not path.is_symlink()]
    return sorted(path for path in files if path.read_bytes().startswith(b"\x7fELF"))


def is_the_hosts(library: str, user: pathlib.Path) -> bool:
    if user.name == PLUGIN and library == "libmlx5.so.1":
        return True
    return bool(GLIBC.fullmatch(library) or RDMA_CORE.fullmatch(library))


def numbers(text: str) -> list[int]:
    return [int(part) for part in text.split(".")]


def is_too_new(version: str) -> bool:
    """A name without a number, such as GLIBC_PRIVATE, fits only the release that it is from."""
    family, _, number = version.partition("_")
    newest = {**NEWEST, **PLUGIN_NEWEST}.get(family)
    if not newest or not re.fullmatch(r"[\d.]+", number):
        return True
    return numbers(number) > numbers(newest)


def symbols_of(path: pathlib.Path, version: str) -> str:
    table = subprocess.check_output(["objdump", "--dynamic-syms", path], text=True)
    names = re.findall(rf"\b{re.escape(version)}\)? +(\S+)$", table, re.MULTILINE)
    return ", ".join(names) or "no symbol"


def faults_of(path: pathlib.Path, bundled: set[str]) -> Iterator[str]:
    if NEVER_BUNDLED.fullmatch(path.name):
        yield "must come from the host"
    if entries(path, "RUNPATH"):
        yield "has a RUNPATH, which hides the bundled libraries from it"
    for library in entries(path, "NEEDED"):
        if library not in bundled and not is_the_hosts(library, path):
            yield f"needs {library}, which is neither bundled nor part of glibc or rdma-core"
    for library, version in versions(path):
        if is_the_hosts(library, path) and is_too_new(version):
            yield f"needs {version} of {library}, for {symbols_of(path, version)}"


def audit(top: pathlib.Path) -> None:
    files = elf_files(top)
    bundled = {path.name for path in files if path.parent == top / LIBRARIES}
    faults = [f"{path.relative_to(top)} {fault}."
              for path in files for fault in faults_of(path, bundled)]
    if not files:
        sys.exit(f"{top} has no ELF file.")
    if faults:
        sys.exit("\n".join([
            *faults, "The archive would not run on every host with glibc 2.34 and rdma-core 37.",
            "Build it on Debian 12. If you did, avoid these symbols and libraries."]))


if __name__ == "__main__":
    audit(pathlib.Path(sys.argv[1]))
