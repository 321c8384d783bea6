"""A busy program that puts its first argument in its log and in its functions' names. SIGUSR1 crashes it."""
import json
import signal
import sys
import threading
import time

TEXT = sys.argv[1]


def renamed(function, suffix):
    name = TEXT + suffix
    function.__code__ = function.__code__.replace(co_name=name, co_qualname=name)


def total_of(basket):
    return sum(item * item % 7 for item in basket)


def render_receipt(basket):
    return json.dumps([{"item": item} for item in basket[:2000]])


def checkout():
    basket = list(range(20000))
    return total_of(basket), render_receipt(basket)


def wait_for_orders():
    time.sleep(3600)


def crash(*_):
    raise KeyError(TEXT + " has no price")


renamed(checkout, " runs")
renamed(wait_for_orders, " rests")
signal.signal(signal.SIGUSR1, crash)
for _ in range(3):
    threading.Thread(target=wait_for_orders, daemon=True).start()
print(TEXT + " is logged")
print("\033[32mgreen\033[0m and \033]0;title\007 \u202ebackwards")
print("connecting with password=hunter2", file=sys.stderr)
print("ready")
while True:
    checkout()
