"""Sends plain UDP to the RoCE port. On IPv6 the flow label follows the source port, as in diag.

Usage: send_udp.py ADDRESS PAYLOAD_BYTES TRAFFIC_CLASS SOURCE_PORT...
"""
import errno
import socket
import sys
import time

ROCE_PORT = 4791
IP_MTU_DISCOVER, IPV6_MTU_DISCOVER, PMTUDISC_PROBE = 10, 23, 3
IPV6_FLOWINFO_SEND, IPV6_AUTOFLOWLABEL = 33, 70


def bind(sender: socket.socket, port: int) -> None:
    """`rdmapkt serve` keeps the ports of a trace for a moment after that has ended."""
    for tries_left in reversed(range(300)):
        try:
            return sender.bind(("", port))
        except OSError as error:
            if error.errno != errno.EADDRINUSE or not tries_left:
                raise
        time.sleep(0.1)


def send_ipv4(address, payload, traffic_class, port):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        sender.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, PMTUDISC_PROBE)
        sender.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, traffic_class)
        bind(sender, port)
        sender.sendto(payload, (address, ROCE_PORT))


def send_ipv6(address, payload, traffic_class, port):
    with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as sender:
        sender.setsockopt(socket.IPPROTO_IPV6, IPV6_MTU_DISCOVER, PMTUDISC_PROBE)
        sender.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_TCLASS, traffic_class)
        sender.setsockopt(socket.IPPROTO_IPV6, IPV6_AUTOFLOWLABEL, 0)
        sender.setsockopt(socket.IPPROTO_IPV6, IPV6_FLOWINFO_SEND, 1)
        bind(sender, port)
        sender.sendto(payload, (address, ROCE_PORT, port & 0x3fff))


def main(address, payload_bytes, traffic_class, *ports):
    send = send_ipv6 if ":" in address else send_ipv4
    for port in ports:
        send(address, bytes(int(payload_bytes)), int(traffic_class), int(port))


main(*sys.argv[1:])
