"""A Linux 7 guest without NICs, which holds whole fabrics with Soft-RoCE on every host."""
import base64
import contextlib
import shlex

from guest import Guest
from support import process
from support.fabric import Fabric, has_all_links_up
from support.netns import wait_for
from support.program import PROGRAM, Outcome
from support.sysfs import gid_text
from tester import HOST_FILES, NOBODY

PATH = "PATH=/usr/sbin:/usr/bin:/sbin:/bin"
TOKEN = "known-only-in-the-guest"


class GuestNamespace(contextlib.AbstractContextManager):
    """Like Namespace. Its commands are the programs of the machine outside."""

    def __init__(self, guest):
        self._guest = guest
        self.pid = int(guest.run(
            "unshare -n sleep 86400 >/dev/null 2>&1 & "
            "while [ $(readlink /proc/$!/ns/net) = $(readlink /proc/1/ns/net) ]; do :; done; "
            "nsenter -t $! -n sh -c "
            "'/usr/bin/ip link set lo up; echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad' "
            "&& echo $!"))

    def __exit__(self, *_):
        self._guest.run(f"kill -9 {self.pid}")

    def command(self, *parts):
        """Without env, Busybox would run its own ip."""
        words = shlex.join(process.words(*parts))
        return f"nsenter -t {self.pid} -n chroot /host /usr/bin/env {PATH} {words}"

    def run(self, *parts, stdin=None):
        command = self.command(*parts)
        if stdin is not None:
            command = f"echo {base64.b64encode(stdin.encode()).decode()} | base64 -d | {command}"
        return self._guest.run(command)


class FabricGuest(Guest):
    def __init__(self, image, namespace, cores, kernel):
        super().__init__(image, namespace, nics=(), machine=f"-m 1024 -smp {cores} {HOST_FILES}",
                         kernel=kernel)

    def await_boot(self):
        self._answer()
        self.run(f"cp /host{PROGRAM} /host/run/")

    @contextlib.contextmanager
    def fabric(self, **shape):
        with Fabric(**shape, new_node=lambda: GuestNamespace(self)) as fabric, \
                contextlib.ExitStack() as devices:
            for number, host in enumerate(fabric.hosts):
                # Every namespace lists all devices, so their names must differ.
                devices.enter_context(self._soft_roce(host, f"rxe{number}"))
            self.run("chmod 666 /dev/infiniband/*")
            yield fabric

    @contextlib.contextmanager
    def two_hosts(self):
        """On one cable, and without Soft-RoCE: v0 at 192.0.2.1 and v1 at 192.0.2.2."""
        with GuestNamespace(self) as near, GuestNamespace(self) as far:
            near.run("ip link add v0 mtu 9000 type veth peer name v1 mtu 9000 netns", far.pid)
            for node, port, address in (near, "v0", "192.0.2.1/24"), (far, "v1", "192.0.2.2/24"):
                node.run("ip address add", address, "dev", port)
                node.run("ip link set", port, "up")
            wait_for(lambda: has_all_links_up(near) and has_all_links_up(far), "the link")
            yield near, far

    @contextlib.contextmanager
    def _soft_roce(self, host, name):
        gid = gid_text(host.address(ipv6=True))
        has_gid = f"grep -qs {gid} /sys/class/infiniband/{name}/ports/1/gids/?"
        host.node.run("rdma link add", name, "type rxe netdev", host.port)
        try:
            wait_for(lambda: self.attempt(has_gid)[0] == 0, f"the GIDs of {name}")
            yield
        finally:
            host.node.run("rdma link delete", name)

    def rdmapkt(self, host, *args):
        """As an ordinary user."""
        line = host.node.command(NOBODY, "/run/rdmapkt", *args)
        status, out = self.attempt(f"{line} 2>/tmp/err")
        return Outcome(status, out, self.run("cat /tmp/err"))

    def cluster(self, hosts, *args, seconds=600, command="fabric"):
        """Runs a task on each host, as an ordinary user. It gives rank 0's Outcome."""
        waiting = f"--wait {seconds}" if command == "fabric" else ""
        self.run("rm -rf /tmp/tasks; mkdir /tmp/tasks")
        for rank, host in enumerate(hosts):
            task = host.node.command(
                f"RDMAPKT_TOKEN={TOKEN}", NOBODY, "/run/rdmapkt", command, "--rank", rank,
                "--ranks", len(hosts), "--coordinator", hosts[0].address(), waiting, *args)
            named = shlex.quote(f"hostname host{rank}; exec {task}")
            files = f"/tmp/tasks/{rank}"
            self.run(f"(timeout {seconds} unshare -u sh -c {named} >{files}.out 2>{files}.err; "
                     f"echo $? >{files}.status) >/dev/null 2>&1 &")
        ended = f"[ $(cat /tmp/tasks/*.status 2>/dev/null | wc -l) = {len(hosts)} ]"
        self.attempt(f"for i in $(seq {seconds}); do {ended} && break; sleep 1; done", 2 * seconds)
        first, *others = (self._outcome(f"/tmp/tasks/{rank}") for rank in range(len(hosts)))
        assert others == [Outcome(0, "", "")] * len(others), first
        return first

    def _outcome(self, files):
        status, out, err = (self.run(f"cat {files}.{kind}") for kind in ("status", "out", "err"))
        return Outcome(int(status), out, err)

    def serving(self, host, *args):
        return self.background(host.node.command(NOBODY, "/run/rdmapkt serve", *args),
                               "grep -q Serving {log}")


@contextlib.contextmanager
def booted(image, namespace, cores=2, kernel=""):
    """On two emulated CPUs, Linux now and then crashes as it patches its own code at boot."""
    for tries_left in 2, 1, 0:
        with FabricGuest(image, namespace, cores, kernel) as guest:
            try:
                guest.await_boot()
            except RuntimeError as error:
                if tries_left and "Oops: int3" in str(error):
                    continue
                raise
            yield guest
            return
