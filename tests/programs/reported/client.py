"""client.py URL SECONDS [BODY]: a user, who asks at that interval and prints each result."""
import sys
import threading
import time
import urllib.request


def ask(url, body):
    try:
        with urllib.request.urlopen(url, body, timeout=10) as reply:
            result = f"status {reply.status}"
    except OSError as error:
        result = str(error)
    print(result, flush=True)


print("ready", flush=True)
while True:
    body = sys.argv[3].encode() if len(sys.argv) > 3 else None
    threading.Thread(target=ask, args=(sys.argv[1], body)).start()
    time.sleep(float(sys.argv[2]))
