"""A program with known call chains. The argument is the mode: see MODES at the end."""
import ctypes
import json
import os
import re
import sys
import threading
import time
import zlib


def say(word):
    os.write(1, word.encode() + b"\n")


def hot_loop(count):
    total = 0
    for number in range(count):
        total += number * number % 7
    return total


def checkout():
    return hot_loop(50000)


def serve():
    while True:
        checkout()
        say("round")


def start(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


# hang: each thread waits for ever, in a place of its own.

class Stock:
    def __init__(self, lock):
        self.reserve(lock)  # builds a Stock

    def reserve(self, lock):
        lock.acquire()  # waits for the lock


def restock(lock):
    for _ in range(100):  # often enough for the call to be specialized
        Stock(threading.Lock())
    Stock(lock)  # is the last Stock


def café():
    time.sleep(3600)  # has a Latin-1 name


def 结账():
    café()


def 𠮷():
    结账()


def orders():
    yield time.sleep(3600)  # is in a generator


def sort_in_c(compare):
    numbers = (ctypes.c_int * 2)(2, 1)
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort(numbers, 2, 4, callback)


def compare_slowly(left, right):
    time.sleep(3600)


def descend(depth, then):
    return descend(depth - 1, then) if depth else then()


def wait_for_payment():
    time.sleep(3600)  # waits for the payment


def hang():
    lock = threading.Lock()
    lock.acquire()
    start(restock, lock)
    start(𠮷)
    start(lambda: sum(orders()))
    start(sort_in_c, compare_slowly)
    start(descend, 300, lambda: time.sleep(3600))
    say("ready")
    wait_for_payment()  # is called by hang


# gil: one thread keeps the GIL while it waits in C.

def want_gil():
    while True:
        time.sleep(0.01)


def gil():
    start(want_gil)
    say("ready")
    ctypes.PyDLL(None).pause()


# crowd: the busy thread is amid many idle ones, and works in a callback from C.

def compare_busily(left, right):
    serve()


def crowd():
    threading.stack_size(256 * 1024)
    for number in range(300):
        start(time.sleep, 3600)
        if number == 150:
            all_started = threading.Event()
            start(lambda: all_started.wait() and sort_in_c(compare_busily))
    say("ready")
    all_started.set()
    time.sleep(3600)


# churn: functions are freed at once, and the next ones get their addresses.

def run_new(name):
    scope = {}
    exec(f"def {name}():\n    for _ in range(20000): pass", scope)
    scope.pop(name)()


def run_tea():
    run_new("made_for_tea")


def run_jam():
    run_new("made_for_jam")


def churn():
    say("ready")
    while True:
        run_tea()
        run_jam()


# mixed: allocation, garbage collection, libraries and system calls.

def handle(number):
    order = {"id": number, "items": [{"name": f"item {i}", "price": i * 1.5} for i in range(100)]}
    order["items"].sort(key=lambda item: -item["price"])
    text = json.dumps(order)
    order["self"] = order
    re.sub(r"\d+", lambda match: match.group()[::-1], text)
    os.stat("/")
    return json.loads(zlib.decompress(zlib.compress(text.encode())))


def mixed():
    say("ready")
    while True:
        descend(40, lambda: [handle(number) for number in range(10)])


def deep():
    say("ready")
    sys.setrecursionlimit(2000)
    descend(1100, serve)


def cache_reply(replies):
    replies.append(b"x" * 200000)


def leak():
    say("ready")
    replies, start = [], time.monotonic()
    while True:
        cache_reply(replies)
        time.sleep(max(0, start + len(replies) / 20 - time.monotonic()))


def validate_address(text):
    return re.match(r"^([a-z]+)+@", text)


def backtrack():
    say("ready")
    validate_address("a" * 60)


MODES = {mode.__name__: mode for mode in (hang, gil, crowd, churn, mixed, deep, leak, backtrack)}


def main():
    if sys.argv[1] == "spin":
        say("ready")
        serve()
    MODES[sys.argv[1]]()  # runs the mode


main()  # starts it all
