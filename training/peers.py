"""Connections between the workers' hosts, for messages whose lengths only their senders know.

JAX's collectives have one shape on all ranks. Every part would be padded to the longest, every new
length would compile, and on a GPU the host's numbers would go through the card.
"""

import hmac
import secrets
import select
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

_SECONDS_TO_CONNECT = 120
_SECONDS_TO_GREET = 10  # So long may a stranger's connection hold up the others.
_LENGTH_BYTES = 8
_KEY_CHARACTERS = 32


class Peers:
    """A connection to each other rank. `gather` returns every rank's text, in their order."""

    def __init__(self, host: str, rank: int, gather: Callable[[str], list[str]]) -> None:
        self._rank = rank
        self._sockets: dict[int, socket.socket] = {}
        self.bytes_sent, self.seconds_waiting = 0, 0.0
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, 0), family=family, backlog=socket.SOMAXCONN) as server:
            own = f"{host} {server.getsockname()[1]} {secrets.token_hex(_KEY_CHARACTERS // 2)}"
            hosts, ports, keys = zip(*map(str.split, gather(own)), strict=True)
            for other in range(rank):
                address = hosts[other], int(ports[other])
                self._sockets[other] = socket.create_connection(address, _SECONDS_TO_CONNECT)
                self._sockets[other].sendall(keys[rank].encode())
            self._accept(server, keys)
        for connection in self._sockets.values():
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            connection.setblocking(False)

    def _accept(self, server: socket.socket, keys: Sequence[str]) -> None:
        """Each later rank names itself by its key, which only the group has seen."""
        server.settimeout(_SECONDS_TO_CONNECT)
        while len(self._sockets) < len(keys) - 1:
            connection, greeting = server.accept()[0], np.zeros(_KEY_CHARACTERS, np.uint8)
            connection.settimeout(_SECONDS_TO_GREET)
            with suppress(OSError):
                next(_fill(connection, greeting), None)
            for other in range(self._rank + 1, len(keys)):
                if hmac.compare_digest(greeting.tobytes(), keys[other].encode()):
                    self._sockets[other] = connection
                    break
            else:
                connection.close()

    def exchange(self, messages: Sequence[Bytes]) -> list[Bytes]:
        """Send each rank its message, and return what each sent here. Waiting takes no CPU."""
        arrived = list(messages)
        transfers: dict[tuple[int, int], Iterator[None]] = {}
        for other, connection in self._sockets.items():
            transfers[connection.fileno(), select.POLLOUT] = _send(connection, messages[other])
            self.bytes_sent += _LENGTH_BYTES + len(messages[other])
        for other, connection in self._sockets.items():
            transfers[connection.fileno(), select.POLLIN] = _receive(connection, arrived, other)
        ready = list(transfers)
        while True:
            for key in ready:
                if next(transfers[key], True):
                    del transfers[key]
            if not transfers:
                return arrived
            ready = self._wait(list(transfers))

    def _wait(self, keys: list[tuple[int, int]]) -> list[tuple[int, int]]:
        wanted: dict[int, int] = {}
        poll = select.poll()
        for number, event in keys:
            wanted[number] = wanted.get(number, 0) | event
            poll.register(number, wanted[number])
        began = time.perf_counter()
        woken = dict(poll.poll())
        self.seconds_waiting += time.perf_counter() - began
        return [key for key in keys if key[0] in woken]

    def close(self) -> None:
        for connection in self._sockets.values():
            connection.close()


# These yield whenever their connection would block.


def _send(connection: socket.socket, message: Bytes) -> Iterator[None]:
    length = len(message).to_bytes(_LENGTH_BYTES, "little")
    sent = 0
    while sent < _LENGTH_BYTES + len(message):
        try:
            sent += connection.sendmsg(
                [length[sent:], message[max(0, sent - _LENGTH_BYTES) :].data]
            )
        except BlockingIOError:
            yield


def _receive(connection: socket.socket, arrived: list[Bytes], sender: int) -> Iterator[None]:
    length = np.empty(_LENGTH_BYTES, np.uint8)
    yield from _fill(connection, length)
    arrived[sender] = np.empty(int.from_bytes(length.data, "little"), np.uint8)
    yield from _fill(connection, arrived[sender])


def _fill(connection: socket.socket, buffer: Bytes) -> Iterator[None]:
    rest = buffer.data
    while rest:
        try:
            count = connection.recv_into(rest)
        except BlockingIOError:
            yield
            continue
        if not count:
            raise ConnectionError("Another worker has stopped.")
        rest = rest[count:]
