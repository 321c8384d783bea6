"""A server with a pool of threads. `serve` keeps it under load, and the other modes break it."""
import fcntl
import multiprocessing
import os
import queue
import socket
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

stock_lock = threading.Lock()
till_lock = threading.Lock()
both_hold_one = threading.Barrier(2)
kept = []


def start(count, run, *arguments):
    for _ in range(count):
        threading.Thread(target=run, args=arguments, daemon=True).start()


def answer(connection):
    while request := connection.recv(1):
        with stock_lock:
            time.sleep(0.002)
        connection.send(request)


def acceptor(listener, pool):
    while True:
        with till_lock:
            connection, _ = listener.accept()
        pool.submit(answer, connection)


def client():
    connection = socket.socket()
    connection.connect(("127.0.0.1", 8080))
    while connection.send(b"?") and connection.recv(1):
        time.sleep(0.005)


def subscriber(news):
    news.get()


def serve():
    kept.append(multiprocessing.get_context("fork").Pool(3))
    pool = ThreadPoolExecutor(8)
    list(pool.map(time.sleep, [0.01] * 8))
    start(3, acceptor, socket.create_server(("127.0.0.1", 8080)), pool)
    start(4, client)
    start(2, subscriber, queue.Queue())
    start(2, subscriber, queue.SimpleQueue())
    start(1, threading.Event().wait)


def sell():
    with stock_lock:
        both_hold_one.wait()
        with till_lock:
            pass


def refund():
    with till_lock:
        both_hold_one.wait()
        stock_lock.acquire()


def cycle():
    start(1, sell)
    start(1, refund)


def migrate(kind, path):
    kept.append(open(path, "a"))
    if kind == "posix":
        fcntl.lockf(kept[-1], fcntl.LOCK_EX)
    else:
        fcntl.fcntl(kept[-1], fcntl.F_OFD_SETLKW, struct.pack("hhqqi", fcntl.F_WRLCK, 0, 0, 0, 0))


def convert():
    subprocess.Popen(["seq", "1000000"], stdout=subprocess.PIPE).wait()


def confirm():
    _, terminal = os.openpty()
    os.dup2(terminal, 0)
    input("Overwrite the database?\n")


def later(mode, *arguments):
    start(1, globals()[mode], *arguments)


globals()[sys.argv[1]](*sys.argv[2:])
print("ready", flush=True)
time.sleep(900)
