"""Runs the application: it takes its port, warms the model up, listens, and stops cleanly."""

import contextvars
import ipaddress
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn

from pu_keras.classifier.manifest import read_spec
from pu_keras.serving.app import create_app
from pu_keras.serving.model import Watcher
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike
from pu_keras.utils.limits import cores
from pu_keras.utils.sockets import bound

IDLE_SECONDS = 75
"""How long an idle connection stays open. Proxies expect theirs to last a minute."""
SHUTDOWN_SECONDS = 30
"""How long the requests in progress may take once the server is told to stop."""


def run(
    path: PathLike, name: str, host: str, port: int, custom_objects: dict[str, Any] | None
) -> None:
    """See `serve`."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
        raise PUError(f"`name` may hold only letters, digits, _, . and -. Received: {name!r}")
    read_spec(Path(path))

    with bound(host, port) as listener, ThreadPoolExecutor(cores()) as scorers:
        watcher, stop = Watcher(Path(path), custom_objects), threading.Event()
        config = uvicorn.Config(
            create_app(watcher, name, scorers),
            log_config=None,
            log_level="error",
            access_log=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        in_context = contextvars.copy_context().run  # which holds the verbosity
        watching = threading.Thread(target=in_context, args=(watcher.watch, stop))
        listener.listen(config.backlog)
        watching.start()
        try:
            with suppress(KeyboardInterrupt):
                _announce(listener, path, name)
                uvicorn.Server(config).run([listener])
        finally:
            stop.set()
            watching.join()
    progress.say("Stopped.")


def _announce(listener: socket.socket, path: PathLike, name: str) -> None:
    host, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(host).is_loopback:
        progress.say("Warning: other machines can reach this server, and it has no authentication.")
    base = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    progress.say(f"Serving {path} at {base}/v1/models/{name}:predict. Try it at {base}/docs")
