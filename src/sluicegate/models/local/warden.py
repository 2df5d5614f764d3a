"""Runs a command for as long as its own standard input stays open.

The proxy holds the other end of that pipe, and the kernel closes it however the proxy ends. So
even `kill -9` leaves no model server behind to hold a GPU. This is run as a script, as the leader
of a new process group, and imports nothing of Sluicegate.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading

_GRACE_SECONDS = 5


def _stop_when_abandoned(server: subprocess.Popen[bytes], stopping: threading.Event) -> None:
    while os.read(0, 1):
        pass
    stopping.set()
    os.killpg(0, signal.SIGTERM)
    os.killpg(0, signal.SIGCONT)  # a stopped process would not see it
    with contextlib.suppress(subprocess.TimeoutExpired):
        server.wait(_GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)  # whatever is left, and this process


def main(command: list[str]) -> int:
    # A handler, because the server would inherit SIG_IGN.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    except OSError as error:
        print(error, file=sys.stderr)
        return 127
    stopping = threading.Event()
    watcher = threading.Thread(target=_stop_when_abandoned, args=(server, stopping), daemon=True)
    watcher.start()
    status = server.wait()
    if stopping.is_set():
        watcher.join()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
