"""A TCP proxy on loopback that delays, throttles and counts, as a slow link. It can also go silent,
as a link does when a firewall forgets it."""

import socket
import threading
import time
from contextlib import suppress
from queue import SimpleQueue

BUFFER_SECONDS = 0.02  # how much a throttled link queues before it holds the sender back


def sleep_until(moment):
    if (wait := moment - time.monotonic()) > 0:
        time.sleep(wait)


class Direction:
    """One direction of the link. All connections share its bandwidth."""

    def __init__(self, delay_seconds, megabits):
        self.delay_seconds = delay_seconds
        self.seconds_per_byte = 8 / (megabits * 1e6) if megabits else 0
        self.bytes = 0
        self.free_at = 0
        self.lock = threading.Lock()

    def admit(self, size):
        """Counts the bytes, waits for room on the link, and returns when they are to arrive."""
        with self.lock:
            self.bytes += size
            self.free_at = max(self.free_at, time.monotonic()) + size * self.seconds_per_byte
            sent_at = self.free_at
        sleep_until(sent_at - BUFFER_SECONDS)
        return sent_at + self.delay_seconds


class Connection:
    def __init__(self):
        self.is_silent = False
        self.round_trips = 0
        self.was_answered = True


class Proxy:
    """Forwards to a port on loopback. A silent connection stays open, but nothing more is read
    from either end, and neither learns when the other closes.

    `round_trip_ms` is added to each exchange, half in each direction. `megabits` is the bandwidth
    of each direction, per second."""

    def __init__(self, server_port, round_trip_ms=0, megabits=None):
        self.server_port = server_port
        self.upward = Direction(round_trip_ms / 2000, megabits)
        self.downward = Direction(round_trip_ms / 2000, megabits)
        self.is_slow = bool(round_trip_ms or megabits)
        self.forwarded = []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.connections = 0
        self.is_silent = False  # for every connection, old and new
        self.marker = None
        self.marker_silences_all = False
        self.sockets, self.threads = [], []
        self.acceptor = threading.Thread(target=self.accept, daemon=True)
        self.acceptor.start()

    def address(self, endpoint):
        """The endpoint, with the proxy's port in place of the server's."""
        assert str(self.server_port) in endpoint
        return endpoint.replace(str(self.server_port), str(self.port))

    @property
    def bytes(self):
        """Carried so far, in both directions."""
        return self.upward.bytes + self.downward.bytes

    @property
    def round_trips(self):
        """How often a client sent first or after an answer, summed over the connections."""
        return sum(connection.round_trips for connection in self.forwarded)

    def go_silent(self):
        self.is_silent = True

    def go_silent_at(self, marker, all_connections=False):
        """Silences the first connection that carries these bytes, in either direction, before
        they arrive."""
        self.marker, self.marker_silences_all = marker, all_connections

    def accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                self.connections += 1
                self.sockets.append(client)
                if not self.is_silent:
                    self.connect(client)

    def connect(self, client):
        server = socket.create_connection(("127.0.0.1", self.server_port))
        self.sockets.append(server)
        connection = Connection()
        self.forwarded.append(connection)
        for origin, destination, direction in (
            (client, server, self.upward),
            (server, client, self.downward),
        ):
            origin.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            pieces = self.receive(origin, direction, connection)
            if self.is_slow:
                pieces = self.delay(pieces)
            self.start(self.send, pieces, destination, direction, connection)

    def start(self, function, *arguments):
        thread = threading.Thread(target=function, args=arguments, daemon=True)
        self.threads.append(thread)
        thread.start()

    def receive(self, origin, direction, connection):
        """Yields each piece with its time of arrival, until the end or silence."""
        previous = b""
        with suppress(OSError):
            while piece := origin.recv(1 << 16):
                marker = self.marker
                if marker and marker in previous[-len(marker) :] + piece:
                    self.marker = None
                    self.is_silent |= self.marker_silences_all
                    connection.is_silent = True
                if self.is_silent or connection.is_silent:
                    return
                if direction is self.upward and connection.was_answered:
                    connection.was_answered = False
                    connection.round_trips += 1
                yield piece, direction.admit(len(piece))
                previous = piece

    def delay(self, pieces):
        """Receives in a thread of its own, so that many pieces are under way at once."""
        under_way = SimpleQueue()

        def fill():
            for item in pieces:
                under_way.put(item)
            under_way.put(None)

        self.start(fill)
        return iter(under_way.get, None)

    def send(self, pieces, destination, direction, connection):
        with suppress(OSError):
            for piece, arrival in pieces:
                sleep_until(arrival)
                if direction is self.downward:
                    connection.was_answered = True
                destination.sendall(piece)
        if not (self.is_silent or connection.is_silent):
            with suppress(OSError):
                destination.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.acceptor.join()
        for each in self.sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        for thread in self.threads:
            thread.join()
        for each in (self.listener, *self.sockets):
            each.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
