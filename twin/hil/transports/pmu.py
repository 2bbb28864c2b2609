"""IEEE C37.118.2 output: synchrophasors of the received samples, one station a sensor."""

import math
import socket
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ...components.scenario import Scenario
from ...core.errors import ScenarioError
from ...core.signals import COLUMNS
from ...scenario import hil
from ..stream import Feed
from . import c37118
from .c37118 import Station
from .link import Doorkeeper, End, MapRow, bound

_MOST_CLIENTS = 16
_LEAST_SAMPLES_A_CYCLE = 8
_FIT_RANGE_PU = 0.1


@dataclass
class _Client:
    connection: socket.socket
    unread: bytes = b""
    is_on: bool = False


class Pmu(End):
    """A phasor is fitted over the cycle around its time stamp, so it leaves half a cycle later."""

    def __init__(
        self, settings: hil.PmuSettings, link: hil.Hil, scenario: Scenario, f_hz: float
    ) -> None:
        self._settings, self._f_hz, self._door = settings, f_hz, Doorkeeper(link)
        self.rate_hz = settings.rate_hz or round(f_hz)
        alternating = [s.name for s in scenario.sensors if "va_v" in scenario.channels_of(s)]
        self._stations, self._rates_hz, self._delays_s = [], [], []
        for name in settings.sensors or alternating:
            place = ("hil", "c37118", "sensors")
            sensor = scenario.sensors[scenario.signal_position(f"{name}.va_v", place)[0]]
            if (rate_hz := scenario.rate_of(sensor)) < (least_hz := _LEAST_SAMPLES_A_CYCLE * f_hz):
                raise ScenarioError(
                    place, f"sensor {name} needs a rate_hz of at least {least_hz:g}"
                )
            self._stations.append(Station(name, has_current=sensor.target is not None))
            self._rates_hz.append(rate_hz)
            self._delays_s.append(scenario.sampling_of(sensor, f_hz).wave_delay_s)
        if f_hz not in (50, 60) or not 0 < len(self._stations) <= c37118.MOST_STATIONS:
            cause = f"needs 50 or 60 Hz, and from 1 to {c37118.MOST_STATIONS} AC sensors"
            raise ScenarioError(("hil", "c37118"), cause)
        self.label = f"C37.118 over {f'UDP to {settings.peer}' if settings.peer else 'TCP'}"
        self._clients: list[_Client] = []
        self._number, self._epoch_s, self._f_before = 0, 0.0, [math.nan] * len(self._stations)
        self._last_number = -self.rate_hz

    def rows(self) -> list[MapRow]:
        return [
            {"station": s.name, "id_code": self._settings.id_code + k, "name": " ".join(s.channels)}
            for k, s in enumerate(self._stations)
        ]

    def open(self) -> None:
        kind = socket.SOCK_DGRAM if self._settings.peer else socket.SOCK_STREAM
        self._socket = bound("c37118", self._settings.listen, kind)
        self.address = "{}:{}".format(*self._socket.getsockname())

    def close(self) -> None:
        for connection in (self._socket, *(client.connection for client in self._clients)):
            connection.close()

    def publish(self, feed: Feed) -> None:
        while feed.time_s >= (time_s := (self._number + 1) / self.rate_hz) + 0.5 / self._f_hz:
            if not self._number:
                # Angles count from a cosine that peaks at t = 0, and at each whole second of UTC.
                grid_hz = math.gcd(self.rate_hz, round(self._f_hz))
                self._epoch_s = round((time.time() - feed.time_s) * grid_hz) / grid_hz
            self._number += 1
            stamp = c37118.Stamp(self._settings.id_code, self._epoch_s + time_s)
            if not self._settings.peer:
                self._serve(stamp)
                if not any(client.is_on for client in self._clients):
                    continue
            readings = [self._reading(feed, k, time_s) for k in range(len(self._stations))]
            self._broadcast(stamp, c37118.data_frame(stamp, readings))

    def _reading(self, feed: Feed, k: int, time_s: float) -> c37118.StationValues:
        station, rate_hz, nominal_hz = self._stations[k], self._rates_hz[k], self._f_hz
        count = feed.sample_count(station.name)
        first = max(math.ceil((time_s - 0.5 / nominal_hz) * rate_hz - 1e-6), 0)
        rows = feed.newest(station.name, count - first)[: round(rate_hz / nominal_hz)]
        f_hz = float(rows[-1, COLUMNS["f_hz"]])
        fit_hz = nominal_hz if math.isnan(f_hz) else f_hz  # a dead bus has none
        fit_hz = min(
            max(fit_hz, (1 - _FIT_RANGE_PU) * nominal_hz), (1 + _FIT_RANGE_PU) * nominal_hz
        )
        since_s = (first + np.arange(len(rows))) / rate_hz - self._delays_s[k] - time_s
        angle = math.tau * (fit_hz * since_s + nominal_hz * time_s % 1)
        basis = np.array([np.cos(angle), -np.sin(angle)]) * math.sqrt(2)
        waves = rows[:, : 6 if station.has_current else 3]
        real, imaginary = np.linalg.lstsq(basis.T, waves)[0]
        before_hz, self._f_before[k] = self._f_before[k], f_hz
        slope = 0.0 if math.isnan(before_hz) else (f_hz - before_hz) * self.rate_hz
        powers = rows[:, [COLUMNS["p_w"], COLUMNS["q_var"]]].mean(axis=0).tolist()
        return c37118.StationValues(
            (real + 1j * imaginary).tolist(), f_hz, slope, powers * station.has_current
        )

    def _configuration(self, stamp: c37118.Stamp, kind: int = c37118.CONFIGURATION_2) -> bytes:
        return c37118.configuration_frame(kind, stamp, self._stations, self._f_hz, self.rate_hz)

    def _broadcast(self, stamp: c37118.Stamp, frame: bytes) -> None:
        if peer := self._settings.peer:
            is_due = self._number - self._last_number >= self.rate_hz
            self._last_number = self._number if is_due else self._last_number
            for data in (self._configuration(stamp), frame) if is_due else (frame,):
                with suppress(OSError):
                    self._socket.sendto(data, hil.split_address(peer))
        for client in [client for client in self._clients if client.is_on]:
            self._write(client, frame)

    def _serve(self, stamp: c37118.Stamp) -> None:
        with suppress(OSError):
            connection, (host, _) = self._socket.accept()
            if self._door.admits(host) and len(self._clients) < _MOST_CLIENTS:
                connection.setblocking(False)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._clients.append(_Client(connection))
            else:
                connection.close()
        for client in list(self._clients):
            try:
                data = client.connection.recv(256)
            except BlockingIOError:
                continue
            except OSError:
                data = b""
            if not data:
                self._dismiss(client)
                continue
            commands, client.unread = c37118.commands_in(client.unread + data, stamp.id_code)
            for command in commands:
                if command in (c37118.TURN_OFF, c37118.TURN_ON):
                    client.is_on = command == c37118.TURN_ON
                    self._f_before = [math.nan] * len(self._stations)
                elif command == c37118.SEND_HEADER:
                    self._write(client, c37118.frame(c37118.HEADER, stamp, b"gridtwin, simulated"))
                elif kind := c37118.CONFIGURATION_FOR.get(command):
                    self._write(client, self._configuration(stamp, kind))

    def _write(self, client: _Client, data: bytes) -> None:
        """A client that does not keep up is dropped, and never holds up the run."""
        with suppress(OSError):
            if client.connection.send(data) == len(data):
                return
        self._dismiss(client)

    def _dismiss(self, client: _Client) -> None:
        client.connection.close()
        self._clients = [other for other in self._clients if other is not client]
