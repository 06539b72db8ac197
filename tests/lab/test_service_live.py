"""monitor's unit under systemd, in a guest with Soft-RoCE. It watches the lab's other guest."""
import base64
import shlex

import pytest

from guest import IPV4 as PEER
from support import service
from support.netns import wait_for
from support.program import ROOT
from support.prometheus import scrape
from tester import Tester

pytestmark = pytest.mark.soak

KEPT_IN_ETC = "group ld.so.cache libibverbs.d passwd"
TARGETS = "sysinit", "basic", "default", "network-online"
ADDRESS, ABSENT_PEER = "192.0.2.7", "192.0.2.99"


class Systemd:
    """The first process of a PID namespace in the guest. It knows only the units written here."""

    def __init__(self, guest):
        self._guest, self._pid = guest, None
        guest.run(f"mkdir /tmp/etc && cd /host/etc && cp -r {KEPT_IN_ETC} /tmp/etc && "
                  "mount -t tmpfs -o mode=755 tmpfs /host/etc && cp -r /tmp/etc/. /host/etc && "
                  "mount -t tmpfs tmpfs /host/tmp && mount -t tmpfs tmpfs /host/var/tmp")
        for target in TARGETS:
            self.write(f"/run/units/{target}.target", "[Unit]\nDefaultDependencies=no\n")

    def write(self, path, text, mode=644):
        coded = base64.b64encode(text.encode()).decode()
        self._guest.run(f"mkdir -p $(dirname /host{path}) && echo {coded} | base64 -d >/host{path}"
                        f" && chmod {mode} /host{path}")

    def boot(self):
        start = ("mount -t proc proc /host/proc; exec chroot /host /usr/bin/env container=lab "
                 "SYSTEMD_UNIT_PATH=/run/units SYSTEMD_GENERATOR_PATH=/none /lib/systemd/systemd")
        parent = int(self._guest.run(
            f"unshare -fpm sh -c {shlex.quote(start)} >/tmp/systemd.log 2>&1 & echo $!"))
        wait_for(lambda: self._guest.attempt("test -S /host/run/systemd/private")[0] == 0,
                 "systemd to start", 120)
        self._pid = int(self._guest.run(f"cat /proc/{parent}/task/{parent}/children"))

    def control(self, words):
        return self._guest.run(f"nsenter -t {self._pid} -p -m -r /usr/bin/env "
                               f"/bin/systemctl --no-pager {words} {service.NAME}").strip()

    def property(self, name):
        return self.control(f"show --value -p {name}")


@pytest.fixture
def guest(lab):
    with Tester(ROOT / "build/lab", lab.switch, number=7) as tester:
        tester.await_boot()
        yield tester
        print(tester.attempt("cat /tmp/systemd.log /host/run/monitor.log")[1])


def test_it_probes_reloads_restarts_and_stops(lab, guest):
    def answered():
        try:
            metrics = scrape(lab.near, address=ADDRESS)
        except ConnectionError:
            return False
        return metrics.total("rdmapkt_round_trip_seconds_count", address=PEER) > 100 and metrics

    guest.run("echo 61184 65519 >/proc/sys/net/ipv4/ping_group_range")
    systemd = Systemd(guest)
    systemd.write(f"/run/units/{service.NAME}", service.unit_text("/run/rdmapkt"))
    systemd.write(f"/run/units/{service.NAME}.d/no-journal.conf",
                  "[Service]\nStandardOutput=append:/run/monitor.log\n")
    systemd.write("/etc/rdmapkt/hosts", f"{PEER}\n")
    systemd.write("/etc/default/rdmapkt-monitor",
                  f"MONITOR_OPTIONS=--hosts /etc/rdmapkt/hosts --listen {ADDRESS}:9791\n", mode=600)
    systemd.boot()
    systemd.control("start")
    metrics = wait_for(answered, "answers to the probes", 120)
    assert metrics.value("rdmapkt_probes_sent_total", nic="rxe0") > 100
    assert metrics.series("rdmapkt_nic_errors_total", nic="rxe0", event="retry")
    assert metrics.series("rdmapkt_finding", cause="no-capability") == []
    assert metrics.series("rdmapkt_finding", cause="memlock") == []
    status = guest.run("cat /proc/$(pidof rdmapkt)/status").splitlines()
    assert {"CapEff:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"} <= set(status)
    assert 61184 <= int(systemd.property("UID")) <= 65519

    systemd.write("/etc/rdmapkt/hosts", f"{PEER}\n{ABSENT_PEER}\n")
    systemd.control("reload")
    wait_for(lambda: answered().series("rdmapkt_inbound_probes_total", address=ABSENT_PEER),
             "the new peer", 120)
    assert systemd.property("NRestarts") == "0"

    guest.run("kill -9 $(pidof rdmapkt)")
    wait_for(lambda: systemd.property("NRestarts") == "1" and answered(), "the restart", 120)
    systemd.control("stop")
    assert systemd.property("Result") == "success"
