"""Debian's munged, slurmctld and slurmd on a Site. They end with it, and keep all state in it."""
import os

from . import process
from .netns import wait_for
from .site import LOGIN

CONFIGURATION = """ClusterName=lab
SlurmctldHost={login}({login_address})
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmdLogFile={folder}/slurmd-%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MpiDefault=none
MailProg=/bin/true
MessageTimeout=60
ReturnToService=2
{nodes}
PartitionName=all Nodes=ALL Default=YES State=UP
"""
CPUS = 4


class Slurm:
    def __init__(self, site):
        self.site = site
        folder = site.folder
        self.variables = {"SLURM_CONF": folder / "slurm.conf"}
        nodes = [f"NodeName={name} NodeAddr={site.addresses[name]} CPUs={CPUS}"
                 for name in site.nodes]
        (folder / "slurm.conf").write_text(CONFIGURATION.format(
            login=LOGIN, login_address=site.addresses[LOGIN], folder=folder,
            nodes="\n".join(nodes)))
        # Otherwise slurmd wants systemd to make it a cgroup, though no plugin here uses one.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        self._start_munge()
        self.check("slurmctld")
        for name in site.nodes:
            self.check("slurmd -N", name, on=name)
        self._await_idle()

    def _start_munge(self):
        folder = self.site.folder
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        folder.chmod(0o755)  # munged wants every user to reach its socket
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "log-file": "log",
                 "seed-file": "seed"}
        self.check("munged", [f"--{option}={folder}/munge.{suffix}"
                              for option, suffix in files.items()])

    def _await_idle(self):
        def idle():
            return self.check("sinfo --noheader --Node --format=%t").split() == expected

        expected = ["idle"] * len(self.site.nodes)
        wait_for(idle, "Slurm's nodes", seconds=60)

    def check(self, *command, on=LOGIN):
        return process.check(self.site.enter(on, **self.variables), *command)

    def start(self, command, *args, **variables):
        """srun, salloc or sbatch, on the login node."""
        return self.site.start(LOGIN, command, *args, **self.variables, **variables)
