"""retry.py SETUP STEP: runs the first piece of code once, and the second for ever.

A step that fails is tried again in silence, as a careless program would, so that only its system
calls show the cause. With LOUD in the environment, each error is logged.
"""
import ctypes
import fcntl
import mmap
import os
import resource
import socket
import subprocess
import sys
import time

libc = ctypes.CDLL(None, use_errno=True)


def check(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except OSError:
        return None


def exhaust(function):
    """Calls it until it fails, and returns the results."""
    return list(iter(lambda: attempt(function), None))


def limit(name, value):
    resource.setrlimit(getattr(resource, "RLIMIT_" + name), (value, value))


def write(path, text="x"):
    with open(path, "w") as file:
        file.write(text)


scope = globals()
exec(sys.argv[1], scope)
step = compile(sys.argv[2], "step", "exec")
print("ready", flush=True)
while True:
    try:
        exec(step, scope)
    except (OSError, MemoryError) as error:
        if "LOUD" in os.environ:
            print("ERROR", error, file=sys.stderr, flush=True)
    time.sleep(0.05)
