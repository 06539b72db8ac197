"""Bad input gets one line with the value and the remedy, and status 2."""
import os
import re
import subprocess

import pytest

from support import process
from support.program import PROGRAM, assert_refused, rdmapkt

COMMANDS = ["ping", "lat", "bw", "diag", "serve"]


@pytest.mark.parametrize("args, phrases", [
    ("latency", ["'latency'", "--help"]),
    ("lat", ["-d", "--loopback"]),
    ("lat --loopback -E 02:00:00:00:00", ["'02:00:00:00:00'", "02:00:00:00:00:01"]),
    ("lat --loopback -B 03:00:00:00:00:01", ["03:00:00:00:00:01", "multicast"]),
    ("lat --loopback --sgid 192.0.2", ["'192.0.2'", "192.0.2.1"]),
    ("lat --loopback --dgid fe80:::1", ["'fe80:::1'"]),
    ("lat --loopback 192.0.2.256", ["'192.0.2.256'"]),
    ("lat --loopback 224.0.0.1", ["'224.0.0.1'", "unicast"]),
    ("lat --loopback 192.0.2.2 192.0.2.3", ["192.0.2.3", "one"]),
    ("lat -d nosuch0 --server", ["'nosuch0'"]),
    ("lat -d lo --server", ["'lo'", "Ethernet"]),
    ("lat -d 0000:fe:1f.7 --server", ["0000:fe:1f.7", "lspci"]),
    ("lat --vdev net_nosuch0", ["net_nosuch0", "--verbose"]),
    ("lat --vdev net_null0 --loopback", ["--vdev", "--loopback"]),
    ("lat --loopback --cores 1000", ["'1000'", "choose from"]),
    ("lat --loopback --cores 99999999999999999999", ["choose from"]),
    ("lat --loopback --cores 1-0", ["'1-0'", "2,4-6"]),
    ("lat --loopback --eal=--bogus", ["--eal"]),
    ("lat --loopback -s 20000", ["20000", "9600"]),
    ("lat --loopback -s -1", ["'-1'"]),
    ("lat --loopback -s 3G --op write", ["'3G'", "2147483648"]),
    ("lat --loopback -s", ["-s needs a value"]),
    ("lat --loopback -n 0", ["'0'", "from 1"]),
    ("lat --loopback -D 2 -f 1", ["-f 1", "-D 2"]),
    ("lat --loopback --timeout 5", ["'5'", "unit"]),
    ("lat --loopback --op write -m 4000", ["4000", "4096"]),
    ("lat --loopback --op atomic", ["'atomic'", "write|send|read"]),
    ("lat --loopback --dscp 256", ["'256'", "63"]),
    ("diag --loopback --dscp 1 --tclass 106", ["--dscp", "--tclass", "26"]),
    ("lat --loopback --json=yes", ["--json", "'=yes'"]),
    ("lat --loop", ["--loop", "--help"]),
    ("lat --loopback --rate 1", ["--rate_units", "Write the name in full"]),
    ("lat --loopback --open-loop", ["--open-loop", "not for this command"]),
    ("lat --loopback --pcap /nonexistent/p", ["/nonexistent/p", "--pcap"]),
    ("lat --vdev net_null0 --inject loss=1%", ["--inject", "--loopback"]),
    ("diag --loopback --inject loss=5", ["'loss=5'", "5%"]),
    ("diag --loopback --inject speed=1", ["'speed=1'", "mtu"]),
    ("diag --loopback --inject nak=no", ["'nak=no'", "remote-access"]),
    ("lat --loopback --inject nak=rnr", ["nak", "--op write"]),
    ("diag --loopback --op raw", ["raw", "write"]),
    ("diag --vdev net_null0 --peer perftest", ["PEER"]),
    ("diag --vdev net_null0 --peer perftest:70000 192.0.2.2", ["70000", "65535"]),
    ("diag --vdev net_null0 --peer perftest:1 -p 2 192.0.2.2", ["-p", "--peer"]),
    ("bw --vdev net_null0 --open-loop --op read", ["READ", "write"]),
    ("bw --vdev net_null0 --client --op write", ["--client"]),
    *((f"{command} --vdev net_null0 --dqpn 17 192.0.2.2", ["0x11", "--force"])
      for command in COMMANDS if command != "ping"),
])
def test_refusals(args, phrases):
    assert_refused(rdmapkt(args), *phrases)


@pytest.mark.parametrize("args, cure", [
    ("diag --loopback --dscp 106", "use --tclass 106, which has DSCP 26."),
    ("fabric --dscp AF31", "--dscp 26."),
    ("lat --loopback --load 1 --load-dscp 106", "--load-dscp 26."),
    ("bw --loopback --rate_limit 100M", "Without --rate_units, 100 Mbit/s is --rate_limit 0.1."),
    ("lat --loopback --load 10Gb/s", "10 Gbit/s is --load 10."),
    ("bw --loopback --rate_limit 5Mpps", "or p for packets a second."),
    ("bw --loopback --rate_limit 5MB/s", "or p for packets a second."),
    ("bw --loopback --max-loss 1", "with its sign, like 0.1% or 10%."),
    ("bw --loopback --max-loss 101%", "up to 100%, like 0.1%."),
    ("diag --loopback -m 1500", "A port with MTU 1500 carries -m 1024."),
    ("diag --loopback -u 67ms", "Use -u 14, which is 67.1 ms."),
    ("diag --loopback -x -1", "rdmapkt chooses the GID."),
    ("doctor -d mlx5_0:1", "-i names one."),
    ("fabric -d =mlx5_0:1,mlx5_1:1", "without '='."),
    ("doctor -d=mlx5_0", "without '='."),
    ("doctor -d ^mlx5_0", "Name those to test."),
    ("diag --loopback -i eth0", "Name an interface with -d."),
    ("diag --loopback --sgid 192.0.2.1/24", "without a prefix length."),
    ("diag --loopback --peer 192.0.2.2", "without --peer."),
    ("diag --loopback --tos 106", "Did you mean --tclass?"),
    ("diag --loopback --ttl 5", "Did you mean --hop_limit?"),
    ("diag --loopback --bundle --json", "Put the name of the file before it."),
    ("lat --loopback --plot /dev/stdout", "Give a file or a FIFO."),
    ("fabric --from x --html -", "Give a file or a FIFO."),
    ("traceroute", "Did you mean 'trace'?"),
    ("doctor root@192.0.2.2", "Write only the address, 192.0.2.2."),
    ("doctor 192.0.2.2:4791", "Write only the address, 192.0.2.2."),
    ("doctor [2001:db8::2]:4791", "Write only the address, 2001:db8::2."),
    ("doctor fe80::2%v0", "name the interface with -d."),
    ("doctor 192.0.2.2<40001>", "shows on that host."),
    ("ping /etc/hosts", "with --hosts."),
    ("diag --loopback -dscp 26", "Write --dscp."),
    ("diag --dcsp 26", "Did you mean --dscp?"),
    ("diag --nothing", "--help lists the options."),
    ("daig", "Did you mean 'diag'?"),
    ("192.0.2.2", "run 'rdmapkt diag 192.0.2.2'."),
    ("--json diag", "Put the command before its options."),
])
def test_a_common_mistake_ends_with_its_cure(args, cure):
    run = rdmapkt(args)
    assert_refused(run)
    assert run.err.endswith(cure + "\n")


def test_the_help_groups_the_commands_by_job():
    jobs = [job.splitlines() for job in rdmapkt("--help").out.split("\n\n")[1:-1]]
    names = {heading: [line.split()[0] for line in lines] for heading, *lines in jobs}
    assert names["Check or watch a cluster"] == ["fabric", "monitor"]
    assert sum(map(len, names.values())) == 13


def test_a_value_cannot_break_the_line_or_drive_the_terminal():
    assert_refused(rdmapkt("lat --loopback -E", ["a\n\033[2J"]), "'a??[2J'")


@pytest.mark.parametrize("spelling", [
    ["--source_mac=02:00:00:00:00:0A", "--iters=0x10"],
    ["--source-mac", "02:00:00:00:00:0a", "--iter", "020"],
    ["-PB02-00-00-00-00-0a", "-n16"],
])
def test_spellings(spelling):
    run = rdmapkt("lat --loopback --json", spelling)
    assert (run.result["sent"], run.json["setup"]["source_mac"]) == (16, "02:00:00:00:00:0a")


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command):
    run = rdmapkt(command, "--help")
    assert (run.status, run.err) == (0, "")
    assert f"rdmapkt {command} " in run.out and "--json" in run.out
    assert max(map(len, run.out.splitlines())) <= 100
    assert command in rdmapkt("--help").out and rdmapkt("help", command).out == run.out
    names = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", run.out, re.MULTILINE)
    assert len(names) == len(set(names))


@pytest.mark.parametrize("command, flags", [
    ("lat", "--loopback --size --peer --json"), ("bw", "--duration --server"), ("ping", "--count"),
    ("diag", "--peer --gid-index --dscp"), ("serve", "--perftest"), ("run", "--all --peer")])
def test_the_common_flags_are_on_the_first_screen(command, flags):
    first_screen = rdmapkt(command, "--help").out.splitlines()[:30]
    listed = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", "\n".join(first_screen), re.MULTILINE)
    assert {"--ib-dev", *flags.split()} <= set(listed)


def test_file_capabilities_rule_out_what_loads_code(root, ordinary):
    process.check("setcap cap_net_raw+ep", ordinary["program"])
    for flags in "--vdev net_null0", "--loopback --eal=-dlib.so":
        # LeakSanitizer cannot inspect such a process, and fails after the message.
        done = subprocess.run(process.words(ordinary["prefix"], ordinary["program"], "lat", flags),
                              capture_output=True, text=True, timeout=60)
        assert done.returncode != 0 and "file capabilities" in done.stderr.splitlines()[0]


def test_a_full_disk_is_not_passed_over():
    run = rdmapkt("lat --loopback --pcap /dev/full")
    assert run.status == 2 and "/dev/full is incomplete" in run.err and "1000 sent" in run.out
    with open("/dev/full", "w") as full:
        done = subprocess.run([PROGRAM, "--help"], stdout=full, stderr=subprocess.PIPE, timeout=60)
    assert done.returncode == 2 and b"could not be written" in done.stderr


@pytest.mark.parametrize("line, status", [
    ("--help", 0), ("--version", 0), ("lat --help", 0), ("help diag", 0), ("run --list", 2),
    ("ping --loopback -c 0", 2), ("diag --loopback", 2)])
def test_a_reader_that_has_left_draws_no_message(line, status):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        done = subprocess.run(process.words(PROGRAM, line), stdout=pipe, stderr=subprocess.PIPE,
                              timeout=60)
    assert (done.returncode, done.stderr) == (status, b"")
