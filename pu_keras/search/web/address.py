"""The live page's port and token, which stay the same from one start to the next.

The folder keeps the ports and a salt. The token is an HMAC of the salt under a key that lies in the
user's own home, so a copy of the folder gives nobody access.
"""

import hmac
import json
import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field

from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import atomic, share_like
from pu_keras.utils.sockets import bound

ADDRESS_FILE, HOST = ".page.json", "127.0.0.1"
MOST_PORTS = 8


class _Kept(BaseModel):
    """What the folder keeps. A later port serves where the earlier ones are taken."""

    salt: str = Field(default_factory=lambda: secrets.token_hex(16))
    ports: list[int] = []


def take_address(folder: Path, began: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket and the token, for the search that `began` then in `folder`.

    Args:
        port: With 0 it is the port of the last start, or else a free one.
    """
    path, kept = folder / ADDRESS_FILE, _Kept()
    with suppress(OSError, ValueError):
        kept = _Kept.model_validate_json(path.read_bytes())
    listener = _listening(port) if port else _first_free(kept.ports)
    taken = listener.getsockname()[1]
    ports = [taken, *kept.ports] if port else [*kept.ports[: MOST_PORTS - 1], taken]
    before, kept = kept, _Kept(salt=kept.salt, ports=[*dict.fromkeys(ports)][:MOST_PORTS])
    try:
        key = _key_of_user()
        if kept != before:
            with atomic(path, overwrite=True) as draft:
                draft.write_text(kept.model_dump_json(), "utf-8")
                share_like(folder, draft)
    except (OSError, PUError, RuntimeError) as error:  # the last if the user has no home
        progress.say(f"Warning: the page's address will change at the next start. {error}")
        key = secrets.token_bytes(32)
    subject = json.dumps([kept.salt, str(folder.resolve()), began]).encode()
    return listener, hmac.new(key, subject, "sha256").hexdigest()[:32]


def _listening(port: int) -> socket.socket:
    listener = bound(HOST, port)
    listener.listen()
    return listener


def _first_free(ports: list[int]) -> socket.socket:
    for port in ports:
        with suppress(PUError):
            return _listening(port)
        progress.say(f"Port {port}, which the page has had before, is taken.")
    return _listening(0)


def _key_of_user() -> bytes:
    """A random key, in a file that only the user may read. The first call makes it."""
    home = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    path = Path(home) / "pu-keras" / "page.key"
    if not path.exists() or not path.stat().st_size:
        with atomic(path, overwrite=True) as draft:
            draft.touch(0o600)
            draft.write_bytes(secrets.token_bytes(32))
    return path.read_bytes()
