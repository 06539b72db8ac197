"""A name server of the test's own, and a way to make a program ask only that one."""
import contextlib
import select
import socket
import struct
import threading

HEADER_BYTES = 12
FILES = {"resolv.conf": "nameserver 127.0.0.1\noptions timeout:30 attempts:5\n",
         "nsswitch.conf": "hosts: dns\n"}


def only_local_resolver(folder):
    """A prefix for a command, which then asks 127.0.0.1 of its namespace and nothing else."""
    for name, text in FILES.items():
        (folder / name).write_text(text)
    mounts = "".join(f'mount --bind "$0/{name}" /etc/{name}; ' for name in FILES)
    return ["unshare", "--mount", "sh", "-ec", mounts + 'exec "$@"', folder]


def question_of(query):
    """The labels of the name that it asks about, and the bytes of the whole question."""
    labels, offset = [], HEADER_BYTES
    while length := query[offset]:
        labels.append(query[offset + 1:offset + 1 + length].decode())
        offset += 1 + length
    return labels, query[HEADER_BYTES:offset + 5]


def answer(query, question, name):
    """With one PTR record."""
    data = b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"
    header = query[:2] + struct.pack("!5H", 0x8180, 1, 1, 0, 0)
    record = struct.pack("!HHHIH", 0xc000 | HEADER_BYTES, 12, 1, 60, len(data))
    return header + question + record + data


@contextlib.contextmanager
def name_server(node, name_of=None):
    """Gives the list of the IPv4 addresses asked about. Without `name_of`, it never answers."""
    asked, done = [], threading.Event()

    def serve():
        while not done.is_set():
            if select.select([server], [], [], 0.1)[0]:
                query, client = server.recvfrom(512)
                labels, question = question_of(query)
                asked.append(".".join(reversed(labels[:4])))
                if name_of:
                    server.sendto(answer(query, question, name_of(asked[-1])), client)

    with node.call(lambda: socket.socket(socket.AF_INET, socket.SOCK_DGRAM)) as server:
        server.bind(("127.0.0.1", 53))
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield asked
        finally:
            done.set()
            thread.join()
