"""fabric under real launchers, on four hosts. Its tasks find their ranks and rank 0 unaided."""
import contextlib
import json
import subprocess

import pytest

from support import faults, mpi, process, routers
from support.fabric import Fabric
from support.netns import wait_for
from support.program import PROGRAM, assert_refused
from support.site import LOGIN, MANAGEMENT, Site
from support.slurm import Slurm

soak = pytest.mark.soak
FABRIC = [PROGRAM, "fabric", "-d", "v0", "-n", "--json"]
QUICK = [*FABRIC, "--rate", "2000"]
NODES = ["node0", "node1", "node2", "node3"]
TOKEN = "correct-horse-battery-staple"


@pytest.fixture(scope="module")
def site(may_make_namespaces):
    with Fabric(spines=2, leaves=2, hosts_per_leaf=2) as fabric, \
            routers.no_icmp_limits(fabric), Site(fabric) as made:
        yield made


@pytest.fixture(scope="module")
def slurm(site):
    return Slurm(site)


@pytest.fixture
def dead_link(site):
    link = site.fabric.link("spine1", "leaf0")
    with faults.dead(link):
        yield link


def finish(running):
    with running:
        return running.finish()


def states(document):
    return [(host["name"], host["state"]) for host in document["hosts"]]


def assert_names_link(document, link, nodes=NODES):
    (finding,) = document["findings"]
    assert finding["link"]["from"] in link.fabric.addresses(link.sender.node)
    assert finding["link"]["to"] in link.fabric.addresses(link.receiver.node)
    assert states(document) == [(node, "works") for node in nodes]


def assert_healthy(run, nodes=NODES):
    assert run.status == 0
    assert run.json["verdict"]["layer"] == "ok"
    assert states(run.json) == [(node, "works") for node in nodes]


def assert_only_host_is_blamed(document, rank, state):
    (finding,) = document["findings"]
    assert finding["layer"] == "host"
    assert finding["host"] == {"rank": rank, "name": NODES[rank]}
    assert states(document) == [(node, state if node == NODES[rank] else "works")
                                for node in NODES]


def srun_with_script(slurm, script, *command, **variables):
    """Each task runs that shell script, and then the command."""
    return slurm.start("srun", "-N4 sh -c", [f'{script}; exec "$@"', "sh"], *command, **variables)


def test_srun_names_a_dead_link(slurm, dead_link, tmp_path):
    run = finish(slurm.start("srun", f"-N4 --output={tmp_path}/out%t --error={tmp_path}/err%t",
                             QUICK))
    printed = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert run.status == 1, printed
    assert_names_link(json.loads(printed["out0"]), dead_link)
    assert [printed[f"{kind}{rank}"] for kind in ("out", "err") for rank in (1, 2, 3)] == [""] * 6
    assert run.err.count("Exited with exit code") == 1


def test_mpirun_on_a_login_node_names_a_dead_link(site, dead_link, tmp_path):
    nodes = NODES[::-1]
    run = finish(mpi.mpirun(site, LOGIN, nodes, "--output-filename", tmp_path, QUICK))
    assert run.status == 1
    assert_names_link(run.json, dead_link, nodes)
    assert [path.read_text() for path in tmp_path.glob("*/rank.[1-3]/std*")] == [""] * 6


@soak
def test_mpirun_on_one_of_the_hosts(site):
    run = finish(mpi.mpirun(site, "node2", NODES, QUICK))
    assert_healthy(run, ["node2", "node0", "node1", "node3"])


@soak
def test_mpirun_in_an_allocation(slurm):
    assert_healthy(finish(slurm.start("salloc", "-N4", mpi.MPIRUN, "-npernode 1", QUICK)))


@soak
def test_srun_with_pmi(slurm):
    assert_healthy(finish(slurm.start("srun", "-N4 --mpi=pmi2", QUICK)))


@soak
def test_a_batch_script_that_forgets_srun_is_told_so(slurm, tmp_path):
    run = finish(slurm.start("sbatch", f"--wait -N4 --output={tmp_path}/out --wrap",
                             [f"{PROGRAM} fabric"]))
    assert run.status == 2
    assert "srun did not start it" in (tmp_path / "out").read_text()


@soak
def test_the_second_task_of_a_node_is_spare(slurm):
    run = finish(slurm.start("srun", "-N4 --ntasks-per-node=2", QUICK))
    assert run.status == 0
    assert sorted(states(run.json)) == [(node, state) for node in NODES
                                        for state in ("spare", "works")]


@soak
def test_a_killed_task_is_named_and_the_rest_complete(site, slurm, tmp_path):
    """The shell outlives the task, so that srun's status is that of rank 0."""
    script = f'[ $SLURM_PROCID != 2 ] || {{ "$@" & echo $! >{tmp_path}/pid; wait; exit 0; }}'
    with faults.only_counted(site.fabric.link("host2", "leaf1")) as probes, \
            srun_with_script(slurm, script, FABRIC) as running:
        wait_for(probes.frames, "the task's first probe", seconds=60)
        slurm.check("kill -KILL", (tmp_path / "pid").read_text(), on="node2")
        run = running.finish()
    assert run.status == 1
    assert_only_host_is_blamed(run.json, 2, "died")


@soak
def test_a_task_with_a_wrong_token_is_kept_out(slurm):
    script = "[ $SLURM_PROCID != 3 ] || RDMAPKT_TOKEN=not-the-right-one"
    run = finish(srun_with_script(slurm, script, QUICK, "--wait 10s", RDMAPKT_TOKEN=TOKEN))
    assert_only_host_is_blamed(run.json, 3, "never-joined")
    assert "refused" in run.topics
    assert "refused rank 3, because the two have different secrets" in run.err


@soak
def test_torchrun_under_srun(slurm):
    """Its ranks run against Slurm's, so the order of the hosts shows which were used."""
    script = ("export RANK=$((3 - SLURM_PROCID)) WORLD_SIZE=4 MASTER_ADDR=node3 MASTER_PORT=29500 "
              "TORCHELASTIC_RUN_ID=none")
    assert_healthy(finish(srun_with_script(slurm, script, QUICK)), NODES[::-1])


@soak
def test_kubernetes_with_a_name_that_resolves_late(site):
    def start(index):
        return stack.enter_context(site.start(
            NODES[index], *QUICK, "--ranks 4 --coordinator check-0.pods",
            JOB_COMPLETION_INDEX=index, RDMAPKT_TOKEN=TOKEN))

    with contextlib.ExitStack() as stack:
        others = [start(index) for index in (1, 2, 3)]
        first = start(0)
        wait_for(lambda: site.nodes["node0"].run("ss -Hltn sport = 14793"), "rank 0 to listen")
        site.add_name("check-0.pods", site.addresses["node0"])
        assert_healthy(first.finish())
        for run in (other.finish() for other in others):
            assert (run.status, run.out, run.err) == (0, "", "")


@soak
def test_no_launcher(site):
    assert_refused(finish(site.start("node0", PROGRAM, "fabric")),
                   "srun", "mpirun", "--rank", "--hosts")


@contextlib.contextmanager
def captured(node, path):
    with open(path, "wb") as file:
        tcpdump = process.start(node.enter, "tcpdump -Z root --immediate-mode -U -w - -i",
                                MANAGEMENT, stdout=file, stderr=subprocess.PIPE)
    try:
        assert b"listening on" in tcpdump.stderr.readline()
        yield
    finally:
        tcpdump.terminate()
        tcpdump.communicate(timeout=30)


@soak
def test_the_management_network_shows_neither_the_secret_nor_a_report(site, slurm, tmp_path):
    """The secret is the file's, since srun itself sends the environment in the clear."""
    with captured(site.nodes["node1"], tmp_path / "capture"):
        assert_healthy(finish(slurm.start("srun", "-N4", QUICK)))
    token = (site.folder / ".config/rdmapkt/token").read_text().strip()
    assert token.encode() not in (tmp_path / "capture").read_bytes()
    process.check("tcpdump -Z root -r", tmp_path / "capture", "-w", tmp_path / "ours",
                  "tcp port 14793")
    ours = (tmp_path / "ours").read_bytes()
    assert b"rpktfm" in ours and len(ours) > 2000
    assert bytes.fromhex(token) not in ours and b"node1" not in ours
