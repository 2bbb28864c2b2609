"""The dashboard's socket, which only this machine can reach."""

import os
import socket

from ..twin.core.errors import InputError


def listen_on(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = f"{os.strerror(error.errno or 0)}; choose another --port"
        raise InputError(f"cannot serve on port {port}: {cause}") from None
