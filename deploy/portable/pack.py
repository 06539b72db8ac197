"""pack.py BUILD: makes the portable archive from that build, and prints its path."""
import json
import os
import pathlib
import platform
import re
import shutil
import subprocess
import sys
import tempfile

import audit
import licences


def output(*command, **options) -> str:
    return subprocess.check_output(command, text=True, **options)


def install(build: pathlib.Path, top: pathlib.Path) -> None:
    with tempfile.TemporaryDirectory(dir=top.parent) as staging:
        output("meson", "install", "--no-rebuild", "--strip", "-C", build, "--destdir", staging)
        program = next(pathlib.Path(staging).rglob("bin/rdmapkt"))
        program.parents[1].rename(top)


def bundle_libraries(top: pathlib.Path) -> list[pathlib.Path]:
    """Copies what the files there need, and what that needs. Returns the originals."""
    waiting, originals = audit.elf_files(top), []
    while waiting:
        user = waiting.pop()
        found = dict(re.findall(r"^\t(\S+) => (/.*) \(", output("/usr/bin/ldd", user, env={}),
                                re.MULTILINE))
        for name in audit.entries(user, "NEEDED"):
            copy = top / audit.LIBRARIES / name
            if copy.exists() or name not in found or audit.NEVER_BUNDLED.fullmatch(name):
                continue
            shutil.copyfile(found[name], copy)
            originals.append(pathlib.Path(found[name]))
            waiting.append(copy)
    return originals


def bundle_bpf_programs(top: pathlib.Path) -> list[pathlib.Path]:
    """Those that libxdp loads for af_xdp. Returns the originals."""
    source = pathlib.Path(output("pkg-config", "--variable=libdir", "libxdp").strip(), "bpf")
    originals = [source / "xdp-dispatcher.o", *source.glob("xsk_def_xdp_prog*.o")]
    directory = top / audit.LIBRARIES / "bpf"
    directory.mkdir()
    for original in originals:
        shutil.copyfile(original, directory / original.name)
    return originals


def static_libraries(build: pathlib.Path) -> list[pathlib.Path]:
    """Those of this machine. The build's own have relative paths."""
    commands = output("ninja", "-C", build, "-t", "commands", "all")
    return [pathlib.Path(path) for path in set(re.findall(r"(?<= )/\S+\.a(?=\s)", commands))]


def main(build: pathlib.Path) -> None:
    version = json.loads(output("meson", "introspect", "--projectinfo", build))["version"]
    name = f"rdmapkt-{version}"
    archive = build / f"{name}-linux-{platform.machine()}.tar.gz"
    for old in build.glob("rdmapkt-*.tar.gz"):
        old.unlink()
    os.umask(0o022)
    with tempfile.TemporaryDirectory(dir=build.resolve()) as scratch:
        top = pathlib.Path(scratch, name)
        install(build, top)
        bundled = bundle_libraries(top) + bundle_bpf_programs(top)
        audit.audit(top)
        licences.collect(bundled + static_libraries(build), top / "share/doc/rdmapkt/licences")
        output("tar", "--create", "--gzip", "--file", archive, "--sort=name", "--owner=0",
               "--group=0", "--numeric-owner", "--directory", scratch, name)
    print(archive)


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
