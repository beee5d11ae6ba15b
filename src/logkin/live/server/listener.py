"""The socket, and the server's thread."""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from threading import Thread

import uvicorn

from logkin.base.errors import LogkinError, UsageError
from logkin.base.notices import warn
from logkin.live.server.app import Answers, application
from logkin.live.server.guard import Guard

LARGEST_HEAD = 64 << 10


class Listener:
    """The server's socket. It takes its port at once, so that a busy one is an error before any log is read."""

    def __init__(self, host: str, port: int) -> None:
        if not 0 <= port <= 65535:
            raise UsageError("--port takes a number from 0 to 65535.")
        try:
            family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4 first
            self._socket = socket.create_server(address[:2], family=family)
        except (OSError, UnicodeError) as error:
            if getattr(error, "errno", None) == errno.EADDRINUSE:
                raise LogkinError(
                    f"port {port} is in use. Choose another with --port, or any free one with --port 0."
                ) from None
            raise LogkinError(f"cannot listen on '{host}', port {port}: {error}. Check --host and --port.") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits for an ACK
        self._host, self.is_serving = host, False
        address, self._port = self._socket.getsockname()[:2]
        self._address = ip_address(address)
        if not self._address.is_loopback:
            warn("other machines can reach this port, and it has no TLS. Prefer an SSH tunnel, or nginx in front.")

    def __enter__(self) -> "Listener":
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    @property
    def url(self) -> str:
        host = self._host
        if self._address.is_unspecified:
            host = "127.0.0.1" if self._address.version == 4 else "::1"
        return f"http://{f'[{host}]' if ':' in host else host}:{self._port}/"

    @contextmanager
    def serving(self, answers: Answers, token: str, policy: str) -> Iterator[None]:
        """Nothing is logged, since a URL may hold the token."""
        guard = Guard(token, self._host, self._port, is_local=self._address.is_loopback)
        config = uvicorn.Config(
            application(answers, guard, policy),
            http="h11",
            ws="none",
            loop="asyncio",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            h11_max_incomplete_event_size=LARGEST_HEAD,
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        thread = Thread(target=server.run, args=[[self._socket]], daemon=True)
        thread.start()
        self.is_serving = True
        try:
            yield
        finally:
            server.should_exit = True
            thread.join(2)
