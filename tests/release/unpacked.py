"""The archive RDMAPKT_ARCHIVE on this machine, which has a DPDK of its own, and in the lab."""
import os
import pathlib
import re
import shlex
import shutil
import subprocess
import tempfile

import pytest

from guest import MTU, Guest
from support import process
from support.card import Host
from support.netns import FAR_MAC, NEAR_MAC, Namespace, Switch
from support.program import ROOT, Outcome, Running, assert_refused, assert_verdict, rdmapkt
from test_fallback import AS_A_CONNECTX, after
from tester import NOBODY, Tester

TEST_LIBRARIES = pathlib.Path(os.environ["RDMAPKT_TEST_LIBRARIES"])
HOSTS_LIBRARIES = re.compile(r"(ld-linux|lib(c|m|ibverbs|rdmacm|nl|mlx5))[.-].*")
BREAK_LIBMLX5 = "mount --bind /dev/null $(realpath /usr/lib/*/libmlx5.so.1)"


@pytest.fixture(scope="module")
def top():
    with tempfile.TemporaryDirectory(prefix="shared home [1] ", dir="/tmp") as directory:
        os.chmod(directory, 0o755)
        process.check("tar -x -f", [os.environ["RDMAPKT_ARCHIVE"], "-C", directory])
        (only,) = pathlib.Path(directory).iterdir()
        yield only


@pytest.fixture(scope="module")
def program(top):
    return top / "bin/rdmapkt"


def with_mounts(command, *args):
    return ["unshare", "--mount", "sh", "-ec", f'{command}; exec "$@"', *(args or ["sh"])]


def test_only_glibc_and_rdma_core_are_the_hosts(top, program, tmp_path):
    """Clusters' modules set LD_LIBRARY_PATH."""
    (tmp_path / "libz.so.1").write_text("another zlib")
    with Running("serve --vdev net_null0 -D 60", program=program,
                 prefix=["env", f"LD_LIBRARY_PATH={tmp_path}"]) as server:
        server.await_text("Serving")
        maps = pathlib.Path(f"/proc/{server.process.pid}/maps").read_text()
    mapped = set(map(pathlib.Path, re.findall(r" (/.*\.so.*)", maps)))
    ours = {path for path in mapped if top in path.parents}
    assert [path for path in mapped - ours if not HOSTS_LIBRARIES.fullmatch(path.name)] == []
    assert set(top.glob("lib/rdmapkt/lib*")) - ours == {top / "lib/rdmapkt/librdmapkt-mlx5.so"}


def test_through_a_link_from_a_read_only_place(top, program, tmp_path):
    (tmp_path / "rdmapkt").symlink_to(program)
    run = rdmapkt("run --loopback write", program=tmp_path / "rdmapkt",
                  prefix=with_mounts('mount --bind -o ro "$0" "$0"', top))
    assert (run.status, "\n1 passed" in run.out) == (0, True)


def test_no_link_leads_out_of_it(top):
    links = [path for path in top.rglob("*") if path.is_symlink()]
    assert {path.resolve() for path in links} == {top / "bin/rdmapkt"}


def test_each_library_has_its_licence(top):
    licences = top / "share/doc/rdmapkt/licences"
    listed = re.findall(r"Package: (\S+) \S+\nSource: \S+=\S+\nFiles: (.+)",
                        (licences / "README").read_text())
    files = {name for _, names in listed for name in names.split()}
    assert {path.name for path in top.glob("lib/rdmapkt/**/*.*")} - files == {
        "librdmapkt-dpdk.so", "librdmapkt-mlx5.so"}
    assert {"libarchive.a", "librte_eal.a", "librte_net_mlx5.a"} <= files
    assert [name for name, _ in listed if not (licences / f"{name}.txt").read_text()] == []
    assert "LESSER GENERAL PUBLIC" in (licences / "common-licenses/LGPL-2.1").read_text()


@pytest.mark.parametrize("line", ["lat --loopback -n 10", "bw --loopback --op write -n 10 -u 19"])
def test_a_cpu_without_avx(program, line):
    run = rdmapkt(line, "--json", program=program, prefix="qemu-x86_64 -cpu Nehalem".split())
    assert (run.status, run.result["received"]) == (0, 10)


def test_file_capabilities_hide_its_libraries_as_the_manual_says(program):
    copy = shutil.copy(program, program.with_name("capable"))
    process.check("setcap cap_net_raw+ep", copy)
    done = subprocess.run([*NOBODY, copy, "--version"], capture_output=True, text=True, timeout=60)
    copy.unlink()
    assert "librdmapkt-dpdk.so: cannot open shared object file" in done.stderr


@pytest.fixture
def hosts(tmp_path):
    """The first has what looks like a ConnectX without RoCE."""
    with Host(tmp_path / "host") as near, Namespace() as far:
        near.veth("eth0", far, "v1", 1500, NEAR_MAC, FAR_MAC)
        near.sysfs.nic("0000:03:00.0", "mlx5_0", "eth0", None)
        yield near, far


def test_a_connectx_without_libmlx5(hosts, program):
    near, far = hosts
    host = near.under(preload=False, first=with_mounts(BREAK_LIBMLX5))
    line = f"lat -d mlx5_0 -n 5 --timeout 5s -E {FAR_MAC}"
    assert_refused(rdmapkt(line, program=program, **host),
                   "mlx5 driver", "libmlx5.so.1", "rdma-core 42", "--driver af_packet")
    with Running("serve -d v1 -D 60", program=program, inside=far) as server:
        server.await_text("Serving")
        run = rdmapkt(line, "--json --driver af_packet", program=program, **host)
    assert (run.status, run.result["received"]) == (0, 5)


def test_the_mlx5_driver_on_the_mock_nic(program, tmp_path):
    (tmp_path / "apps").mkdir()
    (tmp_path / "apps/rdmapkt").symlink_to(program)
    (tmp_path / "tests").symlink_to(TEST_LIBRARIES)
    subprocess.run(["/usr/bin/python3", "-m", "pytest", "-c", "tests/pytest.ini", "-q", "-m",
                    "not soak", "tests/cli/test_mlx5_driver.py"], cwd=ROOT, check=True,
                   env={**os.environ, "RDMAPKT_BUILD": str(tmp_path)}, timeout=900)


@pytest.fixture(scope="module")
def in_guest(program):
    """Runs it on Soft-RoCE, with this machine's files. `serve` is at 192.0.2.5."""
    with Switch() as switch, Namespace() as far, Tester(ROOT / "build/lab", switch) as tester:
        def run(line, prefix):
            words = process.words("chroot /host", prefix, program, line, "--json 192.0.2.5")
            status, out = tester.attempt(f"{shlex.join(words)} 2>/tmp/err")
            outcome = Outcome(status, out, tester.run("cat /tmp/err"))
            print(outcome)
            return outcome

        switch.plug("s2", far, "v1", MTU)
        far.set_up("v1", "192.0.2.5/24")
        Guest.await_boot(tester)  # a Tester's own would copy the program of build/
        with Running("serve -d v1 -D 900", program=program, inside=far).await_text("Serving"):
            yield run


def test_verbs_use_the_hosts_provider(in_guest):
    run = in_guest("diag --driver verbs", [*NOBODY, "env", "LD_DEBUG=files"])
    assert_verdict(run, "ok")
    assert re.search(r"calling init: /usr/lib/\S+/libibverbs/librxe-rdmav\d+\.so", run.err)


@pytest.mark.parametrize("line", ["ping -c 1 -W 5", "diag"])
def test_these_need_no_libmlx5_to_open_a_connectx_and_turn_to_verbs(in_guest, line):
    run = in_guest(line, after(AS_A_CONNECTX, BREAK_LIBMLX5))
    assert (run.status, run.json["setup"]["driver"]) == (0, "verbs")
    assert "refused a sniffer" in " ".join(run.err.split())
