"""monitor's metrics server among slow, dead, flooding and malformed clients."""
import concurrent.futures
import contextlib
import re
import resource
import select
import signal
import socket
import struct
import subprocess
import threading
import time

import pytest

from support.netns import Namespace, wait_for
from support.prometheus import METRICS_PORT, request, scrape
from support.publisher import PUBLISHER, Publisher

CLIENTS_MAX = 32
GET = b"GET /metrics HTTP/1.1\r\nHost: monitor\r\n\r\n"
MANY = 400  # peers, whose metrics do not fit into the buffers of a connection


@pytest.fixture
def node(root):
    with Namespace() as namespace:
        yield namespace


@pytest.fixture
def connect(node):
    """Opens a connection that lasts until the test ends, and sends something on it."""
    with contextlib.ExitStack() as stack:
        def connect(data=b"", source="127.0.0.1"):
            client = stack.enter_context(node.call(socket.socket))
            client.settimeout(60)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32 << 10)
            client.bind((source, 0))
            client.connect(("127.0.0.1", METRICS_PORT))
            with contextlib.suppress(ConnectionError):
                client.sendall(data)
            return client

        yield connect


def read_all(client):
    chunks = []
    with contextlib.suppress(ConnectionError):
        for chunk in iter(lambda: client.recv(1 << 20), b""):
            chunks.append(chunk)
    return b"".join(chunks)


def is_whole(answer):
    head, _, body = answer.partition(b"\r\n\r\n")
    return f"Content-Length: {len(body)}\r\n".encode() in head + b"\r\n"


def stall(client):
    """Waits until the answer has begun, and leaves it unread."""
    assert client.recv(1, socket.MSG_PEEK)
    return client


def reset(client):
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()


def turn(node):
    return int(re.search(r"^rdmapkt_turns_total (\d+)", request(node, "/metrics").text, re.M)[1])


def test_pages_and_methods(node):
    with Publisher(node):
        metrics = request(node, "/metrics?any=thing")
        assert metrics.getheader("Content-Type") == "text/plain; version=0.0.4; charset=utf-8"
        assert "\nrdmapkt_turns_total 0\n" in metrics.text
        head = request(node, "/metrics", method="HEAD")
        assert (head.status, head.getheader("Content-Length")) == (200, str(len(metrics.text)))
        assert "/metrics" in request(node, "/").text
        assert request(node, "/metrics/../etc/passwd").status == 404
        refused = request(node, "/metrics", method="POST")
        assert (refused.status, refused.getheader("Allow")) == (405, "GET, HEAD")


def test_all_addresses_of_ipv6_include_ipv4(node):
    with Publisher(node, address="::"):
        assert scrape(node, address="::1").samples == scrape(node).samples


def test_a_restart_gets_the_port_at_once(node, connect):
    for _ in range(2):
        with Publisher(node):
            assert is_whole(read_all(connect(GET)))


@pytest.mark.parametrize("address, port, message", [
    ("127.0.0.1", METRICS_PORT, "127.0.0.1:9791, because that port is in use"),
    ("2001:db8::1", 9000, "[2001:db8::1]:9000, because this host does not have that address"),
    ("127.0.0.1", 80, "127.0.0.1:80, because this user may not use that port"),
])
def test_it_says_why_it_cannot_listen(node, address, port, message):
    with Publisher(node):
        run = subprocess.run([*node.enter, "setpriv", "--bounding-set=-net_bind_service", PUBLISHER,
                              address, str(port), "0", "0"],
                             input="", capture_output=True, text=True, timeout=60)
    assert run.returncode == 2
    assert message in run.stderr and "--listen" in run.stderr


def test_its_thread_takes_no_signal(node):
    with Publisher(node) as publisher:
        scrape(node)
        masks = {}
        for task in (publisher.proc / "task").iterdir():
            blocked = re.search(r"SigBlk:\s*(\w+)", (task / "status").read_text())[1]
            masks[(task / "comm").read_text().strip()] = int(blocked, 16)
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGPIPE:
        assert masks["metrics"] >> (number - 1) & 1
        assert not masks["publisher"] >> (number - 1) & 1


def test_malformed_requests_get_no_metrics(node, connect):
    with Publisher(node) as publisher:
        idle = publisher.descriptors()
        for data in [
            bytes(range(256)) * 200, b"GET\r\n\r\n", b"GET /metrics HTTP/9.9\r\n\r\n",
            b"GET /" + b"a" * 100_000 + b" HTTP/1.1\r\n\r\n",
            GET[:-2] + b"a: b\r\n" * 20_000 + b"\r\n",
            b"PUT /metrics HTTP/1.1\r\nHost: a\r\nContent-Length: 99999999999\r\n\r\n",
            b"POST /metrics HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n-1\r\n",
        ]:
            assert b"rdmapkt_" not in read_all(connect(data)), data[:40]
        assert publisher.publish() == turn(node)
        wait_for(lambda: publisher.descriptors() == idle, "the connections to be closed")


def test_a_connection_gets_one_answer(node, connect):
    with Publisher(node):
        assert read_all(connect(GET * 3)).count(b"200 OK") == 1


def test_clients_that_die_during_the_answer(node, connect):
    with Publisher(node, peers=MANY) as publisher:
        idle = publisher.descriptors()
        publisher.publish()
        for _ in range(20):
            connect(GET).close()
            reset(stall(connect(GET)))
        wait_for(lambda: publisher.descriptors() == idle, "the connections to be closed")
        assert publisher.publish() == turn(node)


@pytest.mark.parametrize("data", [b"", GET[:-1], GET], ids=["silent", "unfinished", "unread"])
def test_a_crowd_does_not_lock_out_the_next_scraper(node, connect, data):
    with Publisher(node, peers=MANY) as publisher:
        idle = publisher.descriptors()
        publisher.publish()
        for _ in range(3 * CLIENTS_MAX):
            connect(data)
        assert publisher.publish() == turn(node)
        assert publisher.descriptors() <= idle + CLIENTS_MAX


def test_a_crowd_from_another_address_does_not_end_a_scrape(node, connect):
    with Publisher(node, peers=MANY) as publisher:
        publisher.publish()
        scraper = stall(connect(GET))
        for _ in range(2 * CLIENTS_MAX):
            stall(connect(GET, source="127.0.0.2"))
        assert is_whole(read_all(scraper))


def test_a_silent_crowd_from_the_same_address_does_not_end_a_scrape(node, connect):
    with Publisher(node, peers=MANY) as publisher:
        publisher.publish()
        scraper = stall(connect(GET))
        for _ in range(2 * CLIENTS_MAX):
            connect()
        assert turn(node) == 1
        assert is_whole(read_all(scraper))


def test_slow_readers_hold_two_bodies_at_most(node, connect):
    with Publisher(node, peers=MANY) as publisher:
        readers = []
        for _ in range(3):
            publisher.publish()
            readers.append(stall(connect(GET)))
        assert turn(node) == 2
        for reader, number in zip(readers, [1, 2, 2]):
            answer = read_all(reader)
            assert is_whole(answer) and b"\nrdmapkt_turns_total %d\n" % number in answer
        wait_for(lambda: turn(node) == 3, "the latest figures")


def test_it_recovers_when_the_process_runs_out_of_files(node, connect):
    with Publisher(node) as publisher:
        scrape(node)
        pid = publisher.process.pid
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        client = connect(GET)
        assert select.select([client], [], [], 0.1)[0] == []
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        assert is_whole(read_all(client))


@pytest.mark.soak
def test_trickling_and_stalled_clients_are_dropped(node, connect):
    def trickle_and_check():
        with contextlib.suppress(ConnectionError):
            writer.send(b"a")
        with contextlib.suppress(ConnectionError):
            reader.recv(4096)
        time.sleep(0.1)
        return publisher.descriptors() == idle

    with Publisher(node, peers=4 * MANY) as publisher:
        idle = publisher.descriptors()
        publisher.publish()
        connect()
        writer = connect(GET[:-2] + b"Slow: ")
        reader, stalled = stall(connect(GET)), stall(connect(GET))
        wait_for(trickle_and_check, "the deadlines", 25)
        assert not is_whole(read_all(stalled))
        assert node.run("ss -Htn state fin-wait-1 sport", METRICS_PORT) == ""


@pytest.mark.soak
def test_a_flood_costs_no_scrape_and_no_memory(node):
    done = threading.Event()

    def flood():
        held = []
        for count in range(1_000_000):
            if done.is_set():
                break
            client = socket.create_connection(("127.0.0.1", METRICS_PORT), 60, ("127.0.0.2", 0))
            with contextlib.suppress(ConnectionError):
                client.sendall([b"", GET[:9], GET, b"\xff" * 999][count % 4])
            held.append(client)
            if len(held) > 200:
                reset(held.pop(0))
        for client in held:
            reset(client)
        return count

    def memory_after(scrapes):
        for _ in range(scrapes):
            publisher.publish()
            assert turn(node) > 0
            assert publisher.descriptors() <= idle + CLIENTS_MAX
        return publisher.kibibytes("VmHWM")

    with Publisher(node, peers=1024) as publisher, concurrent.futures.ThreadPoolExecutor() as pool:
        idle = publisher.descriptors()
        publisher.publish()
        flooding = pool.submit(node.call, flood)
        try:
            early, late = memory_after(100), memory_after(200)
        finally:
            done.set()
        assert flooding.result() > 1000
    print(f"peak memory: {early} KiB, then {late} KiB")
    assert late < early + 3 * 1024
