"""`onn-server` and `onn-client`. As a module, this is the server that `serve` starts."""

import os
import signal
import sys
import threading

from . import _native


def server() -> int:
    _leave_ctrl_c_to_rust()
    return _native.server_main(["onn-server", *sys.argv[1:]])


def client() -> int:
    _leave_ctrl_c_to_rust()
    return _native.client_main(["onn-client", *sys.argv[1:]])


def _leave_ctrl_c_to_rust() -> None:
    """Python's own handler would only note the signal, for when the program has ended."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _stop_with_parent() -> None:
    """The parent holds the other end of the standard input, however it ends."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    sys.exit(server())
