"""The steps of `mer-tf serve`."""

import ipaddress
import signal
import socket
import sys
from collections.abc import Sequence
from pathlib import Path

import uvicorn

import mer_tf
from mer_tf.errors import UsageError
from mer_tf.library import database, scorer
from mer_tf.server import app
from mer_tf.server.guard import Guard
from mer_tf.system.console import say


def serve_until_stopped(
    library: Path | None,
    model_folder: Path | None,
    listeners: str | None,
    address: tuple[str, int],
    names: Sequence[str],
    max_megabytes: int,
) -> None:
    with _listening(*address) as listener:
        host, port, *_ = listener.getsockname()
        is_open = not ipaddress.ip_address(host).is_loopback
        # Other machines see a library only if it was named.
        if library is None and not is_open and not names and database.default_path().exists():
            library = database.default_path()
        if library:
            with database.reading(library) as opened:
                model = scorer.load(opened, model_folder, listeners)
        else:
            model = mer_tf.load(scorer.named(model_folder), listeners=listeners)
        guarded = Guard(app.build(model, library, max_megabytes), [address[0], *names], is_open)
        shown = f"[{host}]" if ":" in host else host
        say(f"Serving {library or 'without a library'} at http://{shown}:{port}/ until Ctrl-C")
        if is_open:
            say("It has no password, so whoever reaches this machine can use it.")
        config = uvicorn.Config(
            guarded, log_level="warning", ws="none", timeout_graceful_shutdown=5
        )
        # uvicorn raises the signal again after it has stopped. That must not skip the clean-up at exit.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        uvicorn.Server(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host or "127.0.0.1", port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise UsageError(f"{host}:{port}: {cause}; give another --port or --host") from error
    # Otherwise each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener
