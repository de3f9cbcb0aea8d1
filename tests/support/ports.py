"""Ports on loopback for the servers that tests start."""

import socket
from contextlib import ExitStack


def free_ports(count):
    with ExitStack() as held:  # all at once, so that they differ
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def free_port():
    return free_ports(1)[0]
