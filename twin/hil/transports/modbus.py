"""Modbus TCP, as a server and as a client. Each talks in a thread, so the run never waits."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any

from pymodbus import ModbusException
from pymodbus.client import ModbusTcpClient
from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from ...core.errors import ScenarioError
from ...scenario import hil
from ..signals import SignalMap
from .link import Doorkeeper, Frame, Link, MapRow, are_sound
from .registers import Registers

_READ_INPUT_REGISTERS = 4
_LONGEST_QUEUE = 10_000

# It logs each refusal and retry, which the link's health already counts.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


class _ModbusLink(Link):
    def __init__(self, settings: hil.Modbus, signals: SignalMap, tables: tuple[str, str]) -> None:
        super().__init__()
        self._out = Registers(signals.sent, settings.word_order, tables[0])
        self._in = Registers(signals.received, settings.word_order, tables[1])
        self._frames: SimpleQueue[Frame] = SimpleQueue()
        self._newest: Sequence[float] | None = None
        self._thread = threading.Thread(target=self._talk, name="modbus", daemon=True)

    def rows(self) -> dict[str, list[MapRow]]:
        return {"send": self._out.rows(), "receive": self._in.rows()}

    def send(self, sequence: int, time_s: float, values: Sequence[float]) -> None:
        self._newest = values

    def receive(self, wait_s: float) -> Frame | None:
        try:
            return self._frames.get(timeout=wait_s)
        except Empty:
            return None

    def _talk(self) -> None:
        raise NotImplementedError


class ModbusServerLink(_ModbusLink):
    """A frame is all that the peer has written, with NaN for what it has not.

    Commands act with each write. A sample is taken when its last signal is written.
    """

    def __init__(self, settings: hil.ModbusServer, signals: SignalMap) -> None:
        super().__init__(settings, signals, ("input", "holding"))
        self.label, self._listen = "Modbus TCP server", settings.listen
        self.door = Doorkeeper(signals.settings)
        self._takes_parts = signals.settings.role == "plant"
        self._started: Future[_Server] = Future()
        self.forget_peer()

    def open(self) -> None:
        self._thread.start()
        listener: Any = self._started.result().transport
        self.address = "{}:{}".format(*listener.sockets[0].getsockname())

    def forget_peer(self) -> None:
        self._written = [math.nan] * len(self._in.slots)

    def close(self) -> None:
        server = self._started.result()
        server.loop.call_soon_threadsafe(server.serving.set_result, True)
        self._thread.join()

    def _talk(self) -> None:
        try:
            asyncio.run(self._serve())
        except Exception as error:
            self._started.set_exception(error)

    async def _serve(self) -> None:
        def table(registers: Registers) -> list[SimData]:
            return [SimData(0, registers.count, 0, DataType.REGISTERS)] if registers.count else []

        device = SimDevice(0, ([], [], table(self._in), table(self._out)), action=self._answer)
        server = _Server(device, address=hil.split_address(self._listen))
        server.link = self
        if not await server.listen():
            cause = f"cannot listen on {self._listen}: it is in use, reserved or another machine's"
            raise ScenarioError(("hil", "modbus_server", "listen"), cause)
        self._started.set_result(server)
        await server.serving
        server.close()

    async def _answer(
        self, code: int, _: int, address: int, count: int, table: list[int], new: Any
    ) -> ExcCodes | None:
        if code == _READ_INPUT_REGISTERS:
            if self._newest is None:
                return ExcCodes.DEVICE_BUSY
            table[: self._out.count] = self._out.words(self._newest)
            self.health.sent += 1
        elif new:
            if self._frames.qsize() > _LONGEST_QUEUE:
                return ExcCodes.DEVICE_BUSY
            if not (rows := self._in.rows_within(address, count)):
                self.drop("short", f"a write at register {address} covers no whole values")
                return ExcCodes.ILLEGAL_ADDRESS
            values = self._in.values([*table[:address], *new, *table[address + count :]])
            if not are_sound([values[row] for row in rows]):
                self.drop("invalid", f"a write at register {address} holds NaN or infinity")
                return ExcCodes.ILLEGAL_VALUE
            written = self._written
            for row in rows:
                written[row] = values[row]
            if self._takes_parts or (len(written) - 1 in rows and are_sound(written)):
                self._frames.put(Frame(tuple(written)))
        return None


class _Handler(ServerRequestHandler):
    link: ModbusServerLink

    def callback_connected(self) -> None:
        super().callback_connected()
        host = (self.transport.get_extra_info("peername") or ["0.0.0.0"])[0]
        if not self.link.door.admits(host):
            self.link.drop("strangers", f"a connection from {host} was refused")
            self.close()


class _Server(ModbusTcpServer):
    link: ModbusServerLink

    def callback_new_connection(self) -> ServerRequestHandler:
        handler = _Handler(self, None, None, None)
        handler.link = self.link
        return handler


class ModbusClientLink(_ModbusLink):
    """Once an exchange it writes what is new, and then polls."""

    def __init__(self, settings: hil.ModbusClient, signals: SignalMap) -> None:
        super().__init__(settings, signals, ("holding", settings.read))
        self.label, self._settings = f"Modbus TCP client of {settings.peer}", settings
        self._interval_s, self._is_clock = 1 / signals.rate_hz, not signals.settings.holds_plant
        if settings.read == "holding" and (shared := self._in.used & self._out.used):
            cause = f"holding register {min(shared)} is both read and written; give addresses"
            raise ScenarioError(("hil", "modbus_client", "read"), cause)
        host, port = hil.split_address(settings.peer)
        self._client = ModbusTcpClient(host, port=port, timeout=signals.watchdog_s, retries=0)
        self._closing = threading.Event()
        self._delivered: Sequence[float] | None = None

    def open(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _talk(self) -> None:
        start_s, number, is_last = time.monotonic(), -1, False
        while not is_last:
            now_s = time.monotonic() - start_s
            number = max(math.ceil(now_s / self._interval_s), number + 1)  # a wait may end early
            poll_s = number * self._interval_s
            is_last = self._closing.wait(poll_s - now_s)
            try:
                self._write()
                if not is_last:
                    self._poll(poll_s)
            except (ModbusException, OSError) as error:
                self.complaint = f"the device failed: {error}"
                self._client.close()
        self._client.close()

    def _write(self) -> None:
        if (values := self._newest) is self._delivered or not values:
            return
        words = self._out.words(values)
        for start, end in self._out.runs:
            _checked(
                self._client.write_registers(
                    start, words[start:end], device_id=self._settings.device_id
                )
            )
        self._delivered = values
        self.health.sent += 1

    def _poll(self, time_s: float) -> None:
        read = getattr(self._client, f"read_{self._settings.read}_registers")
        words = [0] * self._in.count
        for start, end in self._in.runs:
            answer = _checked(read(start, count=end - start, device_id=self._settings.device_id))
            if len(answer.registers) != end - start:
                self.drop("short", f"an answer for register {start} has the wrong length")
                return
            words[start:end] = answer.registers
        if not are_sound(values := self._in.values(words)):
            self.drop("invalid", "the device's registers hold NaN or infinity")
        elif values and self._frames.qsize() <= _LONGEST_QUEUE:
            self._frames.put(Frame(values, time_s if self._is_clock else None))


def _checked(answer: Any) -> Any:
    if answer.isError():
        raise OSError(f"it answers with Modbus exception {answer.exception_code}")
    return answer
