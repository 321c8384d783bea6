"""Sends a burst of timings to statsd each second, as a fleet does whose clocks agree."""
import socket
import time

statsd = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
print("ready", flush=True)
while True:
    for number in range(4000):
        statsd.sendto(b"shop.page%d.time:%d|ms" % (number % 700, number), ("10.8.0.2", 8125))
    time.sleep(1)
