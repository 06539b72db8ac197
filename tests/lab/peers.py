"""The kinds of peer that diag can have. Each yields the flags that lead to it."""
import contextlib
import dataclasses
import socket

import guest
from support.program import Running
from support.sysfs import gid_text


@dataclasses.dataclass
class Peer:
    kind: str
    ipv6: bool

    @property
    def port(self):
        """Of the switch."""
        return "s2" if self.kind == "serve" else "tap0"

    @property
    def address(self):
        return self.numbered(5 if self.kind == "serve" else 2)

    @property
    def ip(self):
        """As nftables has it."""
        return "ip6" if self.ipv6 else "ip"

    def numbered(self, number):
        return f"2001:db8::{number}" if self.ipv6 else f"192.0.2.{number}"

    @contextlib.contextmanager
    def started(self, lab, op="write", options=""):
        if self.kind == "qp1":
            yield self.address
        elif self.kind == "serve":
            with Running("serve -d v1 -D 170", inside=lab.far).await_text("Serving"):
                yield self.address
        elif self.kind == "rping":
            with lab.guest.rping(self.address) as port:
                yield f"--peer cm:{port} {self.address}"
        else:
            with lab.guest.server(op, options, self.address) as server:
                if self.kind == "perftest":
                    yield f"--peer perftest:{server.port} --peer-host {guest.IPV4} {self.address}"
                else:
                    with lab.near.connect(guest.IPV4, server.port) as exchange:
                        yield f"{borrow(exchange, self.numbered(1))} {self.address}"


def borrow(exchange, our_gid):
    """Has a stock server connect its QP to one of ours, and returns the flags that name it."""
    def trade(message):
        exchange.sendall(message)
        return exchange.recv(len(message), socket.MSG_WAITALL)

    gid = bytes.fromhex(gid_text(our_gid).replace(":", "")).hex(":")
    key = f"0000:0001:00abcd:001000:00000000:{0:016x}:{gid}:00000000:\0".encode()
    for message in b"6.06".ljust(16, b"\0"), (4096).to_bytes(4), (64).to_bytes(4), b"5\0", key, key:
        trade(message)
    _, _, qpn, _, rkey, addr = trade(key).decode().split(":")[:6]
    return f"--force --dqpn 0x{qpn} --sqpn 0xabcd --psn 0x1000 --rkey 0x{rkey} --addr 0x{addr}"
