"""Collects the licences of the Debian packages from which the archive has code."""
import collections
import pathlib
import re
import shutil
import subprocess
import sys

COMMON = pathlib.Path("/usr/share/common-licenses")
INTRODUCTION = """\
This archive holds unchanged code from the following packages of {system}.
Each package's licence is in PACKAGE.txt. Where that refers to /usr/share/common-licenses, the text
is in common-licenses/ here. 'apt-get source SOURCE=VERSION' fetches a package's source code, and
https://snapshot.debian.org/ keeps the versions that Debian has replaced.

The .so and .o files are below lib/rdmapkt, where you may replace them. The .a files were linked
into bin/rdmapkt and lib/rdmapkt/librdmapkt-*.so.
"""


def package_of(file: pathlib.Path) -> str:
    """dpkg knows a file either below /lib or below /usr/lib."""
    pattern = "*" + str(file.resolve()).removeprefix("/usr")
    found = subprocess.run(["dpkg-query", "--search", pattern], capture_output=True, text=True)
    if found.returncode:
        sys.exit(f"{file} is from no package, so its licence is unknown. "
                 "Build with Debian's own libraries.")
    return found.stdout.split(": ")[0]


def copy_licence(name: str, directory: pathlib.Path) -> None:
    source = pathlib.Path("/usr/share/doc", name, "copyright")
    if not source.exists():
        sys.exit(f"{source} is missing. Let dpkg install documentation, and reinstall {name}.")
    shutil.copyfile(source, directory / f"{name}.txt")


def collect(files: list[pathlib.Path], directory: pathlib.Path) -> None:
    packages = collections.defaultdict(list)
    for file in files:
        packages[package_of(file)].append(file.name)
    system = re.search(r'PRETTY_NAME="(.*)"', pathlib.Path("/etc/os-release").read_text())[1]
    paragraphs = [INTRODUCTION.format(system=system)]
    shutil.copytree(COMMON, directory / COMMON.name)
    for package, names in sorted(packages.items()):
        copy_licence(package.partition(":")[0], directory)
        fields = subprocess.check_output(
            ["dpkg-query", "--show", "--showformat",
             "Package: ${Package} ${Version}\nSource: ${source:Package}=${source:Version}\n",
             package], text=True)
        paragraphs.append(f"{fields}Files: {' '.join(sorted(names))}\n")
    (directory / "README").write_text("\n".join(paragraphs))
