"""Terminals in a FabricGuest, for the steps of a Walkthrough."""
import contextlib
import itertools
import shlex

from support.program import Outcome

_job_numbers = itertools.count()


class GuestTerminal:
    """A shell on `node`, whose host has the prompt's name. It starts in /run, beside rdmapkt."""

    def __init__(self, guest, prompt, node, *prefix):
        self.prompt, self._guest, self._node, self._prefix = prompt, guest, node, prefix

    def start(self, command):
        line = self._node.command(*self._prefix, "sh -c",
                                  [f"PATH=/run:$PATH; cd /run; exec env {command}"])
        named = shlex.quote(f"hostname {self.prompt[:-1]}; exec {line}")
        return GuestJob(self._guest, f"unshare -u sh -c {named}")


class GuestJob(contextlib.AbstractContextManager):
    """As much of Running as a Walkthrough needs."""

    def __init__(self, guest, command):
        self._guest = guest
        self._files = files = f"/tmp/job{next(_job_numbers)}"
        guest.run(f": >{files}.out; ({command} >{files}.out 2>&1 & echo $! >{files}.pid; "
                  f"wait $!; echo $? >{files}.status) >/dev/null 2>&1 &")

    def __exit__(self, *_):
        self._guest.run(f"test -s {self._files}.status || kill -9 $(cat {self._files}.pid) || true")
        self.finish(60)

    def printed(self):
        return self._guest.run(f"sleep 0.2; cat {self._files}.out")

    def finish(self, seconds):
        self._guest.attempt(f"for i in $(seq {seconds}); do "
                            f"test -s {self._files}.status && break; sleep 1; done", 2 * seconds)
        return Outcome(int(self._guest.run(f"cat {self._files}.status")), self.printed(), "")
