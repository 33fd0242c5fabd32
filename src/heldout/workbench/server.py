"""Serve the workbench to this machine alone."""

import socket

from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from heldout.support.errors import InputError
from heldout.workbench.app import create_app
from heldout.workbench.catalogue import Catalogue

HOST = "127.0.0.1"


class _Quiet(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Errors are still logged."""


def listen(catalogue: Catalogue, port: int = 0) -> BaseWSGIServer:
    """A server that is ready for `serve_forever`. Port 0 is any free one."""
    try:  # bound here, since Werkzeug exits the process when a port is taken
        bound = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used: {error.strerror}. Name another, or leave out --port."
        ) from None
    with bound:
        app = create_app(catalogue)
        return make_server(HOST, port, app, True, request_handler=_Quiet, fd=bound.fileno())
