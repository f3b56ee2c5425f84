"""Takes a server's port."""

import os
import socket

from pu_keras.utils.errors import PUError, check_count


def bound(host: str, port: int) -> socket.socket:
    """A socket that has its port, and refuses connections until it listens."""
    if check_count("port", port, minimum=0) > 65535:
        raise PUError(f"`port` must be at most 65535. Received: {port}")
    listener = None
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP
        )[0]
        listener = socket.socket(family, kind, protocol)
        if os.name == "posix":  # so that a restart need not wait for old connections to expire
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        if listener is not None:
            listener.close()
        raise PUError(
            f"Can't listen on {host}, port {port}: {error}. Choose another `host` or `port`."
        ) from None
    return listener
