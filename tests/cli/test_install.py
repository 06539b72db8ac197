"""What 'meson install' gives: man pages, completion and the manual."""
import re
import shutil
import subprocess
import sys

import pytest

from support import process
from support.program import BUILD, PROGRAM, ROOT, rdmapkt

COMMANDS = "doctor ping diag trace fabric monitor lat bw serve decode analyze send run".split()


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    directory = tmp_path_factory.mktemp("installed")
    process.check("meson install --no-rebuild -C", BUILD, "--destdir", directory)
    return next(directory.rglob("bin/rdmapkt")).parents[1] / "share"


def man(share, name):
    return process.check("env MANWIDTH=300 LC_ALL=C man -l", share / f"man/man1/{name}.1")


def test_the_first_page_names_every_command(share):
    assert re.findall(r"^  (\w+) ", rdmapkt("--help").out, re.MULTILINE) == COMMANDS
    assert re.findall(r"rdmapkt-(\w+)\(1\)", man(share, "rdmapkt")) == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_a_page_has_every_word_of_the_options_and_examples(share, command):
    sections = rdmapkt(command, "--help").out.split("\n\n")[1:]
    sections = [section.removeprefix("Exit status") for section in sections if "\n" in section]
    assert len(sections) > 2
    assert set(" ".join(sections).split()) - set(man(share, f"rdmapkt-{command}").split()) == {
        "Examples"}


def test_no_command_has_a_huge_static_buffer():
    """lat, bw and serve lock the whole program into memory, with what other commands keep there."""
    symbols = [line.split() for line in process.check("nm -S --size-sort", PROGRAM).splitlines()]
    assert len(symbols) > 100
    assert [name for _, size, _, name in symbols if int(size, 16) > 4 << 20] == []


def test_the_hardware_check_is_installed_beside_the_program(share):
    assert "--serve" in process.check(share.parent / "bin/rdmapkt-hardware-check", "--help")


def test_the_files_for_monitor_are_installed_and_its_unit_is_off(share):
    units = share.parent / "lib/systemd"
    assert [path.name for path in units.rglob("*")] == ["system", "rdmapkt-monitor.service"]
    assert "RdmapktFinding" in (share / "rdmapkt/alerts.yml").read_text()
    assert "UNTESTED" in (share / "rdmapkt/kubernetes.yaml").read_text()


def test_the_whole_manual_is_installed(share):
    assert {path.name for path in (share / "doc/rdmapkt/docs").iterdir()} == {
        path.name for path in (ROOT / "docs").iterdir()
        if path.suffix in (".md", ".svg", ".png", ".json")}


@pytest.mark.parametrize("typed, offered", [
    ("d", "doctor diag decode"),
    ("diag --loo", "--loopback"),
    ("decode --loo", ""),
    ("monitor --li", "--listen"),
    ("diag --driver af", "af_packet af_xdp"),
    ("diag --peer ", "auto cm: perftest"),
    ("lat -d l", "lo"),
    ("run --loopback wrong-", "wrong-gid wrong-pkey wrong-rkey"),
    ("run --pcap wrong-", ""),
])
def test_completion(share, tmp_path, typed, offered):
    words = [str(PROGRAM), *typed.split(" ")]
    script = tmp_path / "script"
    script.write_text(f"""mount -t sysfs sysfs /sys
        . {share}/bash-completion/completions/rdmapkt
        COMP_WORDS=({' '.join(map(repr, words))}) COMP_CWORD={len(words) - 1}
        _rdmapkt {PROGRAM} {words[-1]!r} {words[-2]!r}
        echo ${{COMPREPLY[@]}}""")
    assert process.check("unshare --mount --net bash", script).strip() == offered


def test_its_links_lead_to_what_is_installed(share):
    links = [(page, *link) for page in (share / "doc/rdmapkt").rglob("*.md")
             for link in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text())
             if not link[0].startswith("https://")]
    assert len(links) > 50
    for page, name, anchor in links:
        text = (page.parent / name if name else page).read_text(errors="replace")
        headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
        assert anchor in ["", *(re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings)]


def test_the_flows_are_found_whatever_the_path_is_called(share, tmp_path):
    top = shutil.copytree(share / "rdmapkt", tmp_path / r"a [b] *\c/share/rdmapkt").parents[1]
    (top / "share/rdmapkt/flows/write.yaml").rename(top / "share/rdmapkt/flows/only-here.yaml")
    (top / "bin").mkdir()
    shutil.copy(PROGRAM, top / "bin")
    assert "only-here" in rdmapkt("run --list", program=top / "bin/rdmapkt").out


def test_the_hardware_check_takes_the_program_beside_it(share, root):
    run = rdmapkt("-d nothing 192.0.2.2", program=share.parent / "bin/rdmapkt-hardware-check",
                  prefix="env -i PATH=/usr/bin:/usr/sbin".split())
    assert "'nothing' is not an Ethernet interface" in run.err


def test_completion_of_a_program_named_with_a_tilde(share):
    script = f""". {share}/bash-completion/completions/rdmapkt
        HOME={share.parent} COMP_WORDS=('~/bin/rdmapkt' tr) COMP_CWORD=1
        _rdmapkt '~/bin/rdmapkt' tr '~/bin/rdmapkt'
        echo ${{COMPREPLY[@]}}"""
    assert process.check(["bash", "-c", script]) == "trace\n"


def audit_of(directory, user, library, version, *link_args):
    """What the archive's audit says of a file that needs a function with that version."""
    (directory / "map").write_text(f"{version} {{ global: wanted; }};")
    compiler = "cc -shared -fPIC -nostdlib -x c - -x none -o"
    process.check(compiler, directory / "other", f"-Wl,-soname={library}",
                  f"-Wl,--version-script={directory}/map", stdin="void wanted(void) {}")
    (directory / "top/lib/rdmapkt").mkdir(parents=True)
    process.check(compiler, directory / "top/lib/rdmapkt" / user, directory / "other", *link_args,
                  stdin="void wanted(void); void user(void) { wanted(); }")
    return subprocess.run([sys.executable, ROOT / "deploy/portable/audit.py", directory / "top"],
                          capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("case", [
    "a.so libc.so.6 GLIBC_2.34", "a.so libm.so.6 GLIBC_2.4", "a.so libibverbs.so.1 IBVERBS_1.14",
    "librdmapkt-mlx5.so libmlx5.so.1 MLX5_1.24"])
def test_the_audit_of_the_archive_accepts(tmp_path, case):
    done = audit_of(tmp_path, *case.split())
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("case, cause", [
    ("a.so libm.so.6 GLIBC_2.35", "a.so needs GLIBC_2.35 of libm.so.6, for wanted."),
    ("a.so libc.so.6 GLIBC_PRIVATE", "needs GLIBC_PRIVATE"),
    ("a.so libibverbs.so.1 IBVERBS_1.15", "needs IBVERBS_1.15"),
    ("a.so librdmacm.so.1 RDMACM_1.4", "needs RDMACM_1.4"),
    ("librdmapkt-mlx5.so libmlx5.so.1 MLX5_1.25", "needs MLX5_1.25"),
    ("a.so libmlx5.so.1 MLX5_1.0", "needs libmlx5.so.1, which is neither bundled"),
    ("a.so libxml2.so.2 XML_1", "needs libxml2.so.2, which is neither bundled"),
    ("libibverbs.so.1 libc.so.6 GLIBC_2.34", "must come from the host"),
    ("a.so libc.so.6 GLIBC_2.34 -Wl,--enable-new-dtags,-rpath=/opt", "has a RUNPATH")])
def test_the_audit_of_the_archive_refuses(tmp_path, case, cause):
    done = audit_of(tmp_path, *case.split())
    assert done.returncode == 1 and cause in done.stderr
