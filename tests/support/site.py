"""The hosts of a Fabric as nodes that a launcher can use: node0, node1 and so on, and `login`.

    login, node0, node1, ... (mgmt0) --- [management switch]

They share a hosts file, a home and one PID namespace. So no daemon outlives the site.
"""
import contextlib
import os
import pathlib
import subprocess
import tempfile

from . import process
from .netns import Namespace, Switch
from .program import Running

LOGIN = "login"
MANAGEMENT = "mgmt0"

# A host's own name resolves to 127.0.1.1 there, as Debian's installer sets it up.
ON_NODE = """#!/bin/sh
name=$1
shift
exec nsenter --net="{folder}/$name.net" unshare --uts --mount sh -ec '
    hostname "$0"; mount --bind "{folder}/$0.hosts" /etc/hosts; exec "$@"' "$name" "$@"
"""


class Site(contextlib.AbstractContextManager):
    def __init__(self, fabric):
        self.fabric = fabric
        self.nodes = {f"node{number}": host.node for number, host in enumerate(fabric.hosts)}
        with contextlib.ExitStack() as stack:
            # Not below pytest's folder, whose path is too long for a Unix socket.
            self.folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self.switch = stack.enter_context(Switch())
            self._machines = {LOGIN: stack.enter_context(Namespace()), **self.nodes}
            self.addresses = {name: f"198.51.100.{number}"
                              for number, name in enumerate(self._machines, 1)}
            self._wire_up()
            self._write_files()
            self._holder = self._start_holder()
            stack.callback(self._end_holder)
            self._parts = stack.pop_all()

    def __exit__(self, *_):
        self._parts.close()

    def _wire_up(self):
        for name, machine in self._machines.items():
            self.switch.plug(name, machine, MANAGEMENT, 1500)
            machine.set_up(MANAGEMENT, f"{self.addresses[name]}/24")

    def _write_files(self):
        for own_name in self._machines:
            addresses = {"localhost": "127.0.0.1", **self.addresses, own_name: "127.0.1.1"}
            lines = [f"{address} {name}\n" for name, address in addresses.items()]
            (self.folder / f"{own_name}.hosts").write_text("".join(lines))
            (self.folder / f"{own_name}.net").touch()
        (self.folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        self.on_node = self.script("on-node", ON_NODE.format(folder=self.folder))

    def _start_holder(self):
        """The namespaces get names first, because the new /proc does not show their holders."""
        steps = [f"mount --bind /proc/{machine.pid}/ns/net {name}.net"
                 for name, machine in self._machines.items()]
        steps += ["mount --bind nsswitch.conf /etc/nsswitch.conf", "mount -t proc proc /proc",
                  "mount -t tmpfs none /dev/shm", "echo ready", "cat"]
        holder = process.start("unshare --mount --pid --kill-child sh -ec", ["; ".join(steps)],
                               cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert holder.stdout.readline(), "cannot make the site's namespaces"
        return holder

    def _end_holder(self):
        """Its first process ends with its input, and the kernel then kills all the others."""
        self._holder.communicate(timeout=60)

    def add_name(self, name, address):
        for machine in self._machines:
            with open(self.folder / f"{machine}.hosts", "a") as hosts:
                hosts.write(f"{address} {name}\n")

    def script(self, name, text):
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o755)
        return path

    def enter(self, name, **variables):
        """A prefix for a command on that machine. It inherits only the sanitizers' settings."""
        own = f"/proc/{self._holder.pid}/ns"
        variables = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": self.folder,
                     "TMPDIR": self.folder, **variables}
        variables.update(item for item in os.environ.items() if item[0].endswith("SAN_OPTIONS"))
        return ["nsenter", f"--mount={own}/mnt", f"--pid={own}/pid_for_children",
                "env", "-i", f"--chdir={self.folder}",
                *(f"{key}={value}" for key, value in variables.items()), self.on_node, name]

    def start(self, name, program, *args, **variables):
        return Running(*args, prefix=self.enter(name, **variables), program=program)
