"""Clients and servers that behave well or badly: network.py ROLE ARGUMENT... [+ ROLE ...]

A role returns once it is set up, and leaves what goes on to a thread. An address is HOST:PORT, or
the path of a UNIX socket.
"""
import os
import socket
import struct
import sys
import threading
import time

kept = []


def start(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def repeat(pause, work):
    def loop():
        while True:
            try:
                work()
            except OSError:
                pass
            time.sleep(float(pause))

    start(loop)


def parse(address):
    host, _, port = address.rpartition(":")
    return (host, int(port)) if host else address


def bound(address, kind):
    server = socket.socket(socket.AF_INET if ":" in address else socket.AF_UNIX, kind)
    server.bind(parse(address))
    kept.append(server)
    return server


def dial(address, timeout=None):
    if ":" in address:
        return socket.create_connection(parse(address), timeout)
    client = socket.socket(socket.AF_UNIX)
    client.connect(address)
    return client


def talk(client, manner):
    if manner == "deaf":
        kept.append(client)
        return
    with client:
        if manner == "reset":
            client.recv(1)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        while manner in ("echo", "mute") and (data := client.recv(65536)):
            if manner == "echo":
                client.sendall(data)


def serve(address, manner, backlog=128):
    """echo; mute, which only reads; deaf, which only accepts; reset; or asleep, which only listens."""
    server = bound(address, socket.SOCK_STREAM)
    server.listen(int(backlog))
    if manner != "asleep":
        repeat(0, lambda: start(talk, server.accept()[0], manner))


def call(address, pause=0.2, timeout=None):
    """A request on a new connection, again and again."""

    def once():
        with dial(address, timeout and float(timeout)) as client:
            client.sendall(b"GET /\n")
            client.recv(100)

    repeat(pause, once)


def hold(address, count, manner):
    """Connections that stay: idle after a reply; subscribed, which then waits; or told, with no reply."""
    for _ in range(int(count)):
        client = dial(address)
        client.sendall(b"hello\n")
        if manner != "told":
            client.recv(100)
        if manner == "subscribed":
            start(client.recv, 100)
        kept.append(client)


def stream(address, size, pause):
    client = dial(address)
    repeat(pause, lambda: client.sendall(b"x" * int(size)))


def resolve(name, pause=0.2):
    repeat(pause, lambda: socket.getaddrinfo(name, 80, type=socket.SOCK_STREAM))


def name_server(address, manner, *records):
    """Has the records NAME=ADDRESS. It is good, slow, or answers SERVFAIL."""
    server = bound(address + ":53", socket.SOCK_DGRAM)
    known = dict(record.split("=") for record in records)

    def answer(query, client):
        at, labels = 12, []
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode())
            at += 1 + query[at]
        found = known.get(".".join(labels))
        code = 2 if manner == "servfail" else 0 if found else 3
        record = b""
        if code == 0 and query[at + 2] == 1:
            record = struct.pack("!HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(found)
        time.sleep(0.5 if manner == "slow" else 0)
        head = struct.pack("!HHHHH", 0x8180 | code, 1, bool(record), 0, 0)
        server.sendto(query[:2] + head + query[12 : at + 5] + record, client)

    repeat(0, lambda: start(answer, *server.recvfrom(512)))


def receive(address, manner):
    """A datagram socket that is read, or deaf."""
    server = bound(address, socket.SOCK_DGRAM)
    if manner == "deaf":
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    else:
        repeat(0, lambda: server.recv(2048))


def send(address, pause):
    client = socket.socket(socket.AF_INET if ":" in address else socket.AF_UNIX, socket.SOCK_DGRAM)
    client.connect(parse(address))
    repeat(pause, lambda: client.send(b"x" * 200))


def flood_netlink():
    """Asks about its loopback interface again and again, and never reads the answers."""
    route = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
    route.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    get_link = struct.pack("IHHII BxHiII", 32, 18, 1, 0, 0, 0, 0, 1, 0, 0)
    repeat(0.01, lambda: route.send(get_link))


def wait_for(path):
    print("ready", flush=True)
    while not os.path.exists(path):
        time.sleep(0.02)


for step in " ".join(sys.argv[1:]).split(" + "):
    role, *words = step.split()
    globals()[role](*words)
print("ready", flush=True)
time.sleep(900)
