"""Listens on a sandbox's loopback, and carries every connection to the host over the standard streams.

A frame is a connection's number, a length, and that many bytes. An empty frame closes the connection.
The first frame has the number 0, and holds the port.
"""

import os
import socket
import struct
import sys
import threading
from contextlib import suppress
from itertools import count
from queue import SimpleQueue

HEADER = struct.Struct(">II")
MAX_CONNECTIONS = 64

writing = threading.Lock()
outboxes: "dict[int, SimpleQueue[bytes]]" = {}


def send_to_host(number: int, data: bytes) -> None:
    with writing:
        sys.stdout.buffer.write(HEADER.pack(number, len(data)) + data)
        sys.stdout.buffer.flush()


def read_from(number: int, client: socket.socket) -> None:
    with suppress(OSError):
        while data := client.recv(1 << 16):
            send_to_host(number, data)
    send_to_host(number, b"")
    outboxes.pop(number).put(b"")


def write_to(outbox: "SimpleQueue[bytes]", client: socket.socket) -> None:
    """Each client has a thread of its own, so that one which does not read holds up no other."""
    with client, suppress(OSError):
        while data := outbox.get():
            client.sendall(data)
        client.shutdown(socket.SHUT_RDWR)


def accept(server: socket.socket) -> None:
    for number in count(1):
        client, _ = server.accept()
        if len(outboxes) >= MAX_CONNECTIONS:
            client.close()
            continue
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        outboxes[number] = SimpleQueue()
        threading.Thread(target=write_to, args=(outboxes[number], client)).start()
        threading.Thread(target=read_from, args=(number, client)).start()


def main() -> None:
    server = socket.create_server(("127.0.0.1", 0))
    send_to_host(0, str(server.getsockname()[1]).encode())
    threading.Thread(target=accept, args=(server,)).start()
    while len(header := sys.stdin.buffer.read(HEADER.size)) == HEADER.size:
        number, length = HEADER.unpack(header)
        data = sys.stdin.buffer.read(length)
        if outbox := outboxes.get(number):
            outbox.put(data)
    os._exit(0)


main()
