"""How the twin is coupled to outside equipment."""

from ipaddress import IPv4Address
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..core.errors import ScenarioError
from .fields import (
    AnyCase,
    Name,
    NonNegative,
    Number,
    OneOrMore,
    Positive,
    Section,
    described,
    folded,
)

LOOPBACK = "127.0.0.1"
TRANSPORTS = ("udp", "modbus_server", "modbus_client", "file")
MOST_SIGNALS = 4000


def _host(text: str) -> str:
    try:
        return LOOPBACK if folded(text) == "localhost" else str(IPv4Address(text.strip()))
    except ValueError:
        raise ValueError(f"{text!r} is no IPv4 address, such as {LOOPBACK}") from None


def _address(value: Any) -> str:
    host, _, port = str(value).strip().rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) < 2**16):
        raise ValueError(f"is {value!r}; write a port, or an address and a port: {LOOPBACK}:5000")
    return f"{_host(host or LOOPBACK)}:{int(port)}"


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.partition(":")
    return host, int(port)


def _one_peer(address: str) -> str:
    host, port = split_address(address)
    if not port or IPv4Address(host).is_unspecified:
        raise ValueError(f"is {address}, but needs one host and a port other than 0")
    return address


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


def _word(value: Any) -> Any:
    return folded(value).replace("-", "_").replace(".", "_") if isinstance(value, str) else value


Address = Annotated[str, BeforeValidator(_address)]
PeerAddress = Annotated[Address, AfterValidator(_one_peer)]
WireType = Annotated[
    Literal["uint8", "int16", "uint16", "int32", "uint32", "float32", "float64"], AnyCase
]
ByteOrder = Annotated[Literal["little", "big"], AnyCase]
Preset = Literal[
    "gridtwin",
    "opal_rt",
    "gtnet",
    "typhoon",
    "simulink",
    "villas_binary",
    "villas",
    "villas_sequence",
]


class Signal(Section):
    """One value on the wire. Its name alone will do, and a sensor's stands for all its channels."""

    name: str = described("Such as pcc.v_v, inv1.p_w or line.section1.closed.", max_length=200)
    unit: str | None = described("On the wire, such as kW, mA, % or rad; by default SI.", None)
    scale: Number = described("What one count on the wire is worth, in that unit.", 1.0)
    type: WireType | None = described("By default the preset's; float32 on Modbus.", None)
    byte_order: ByteOrder | None = described("UDP: if it differs from the packet's.", None)
    address: Annotated[int, Field(ge=0, lt=2**16)] | None = described(
        "Modbus: its first register, from 0; by default the next free one.", None
    )
    column: str | None = described("In a file: its heading; by default its name.", None)
    min: Number | None = described("A command's lowest value, in SI units.", None)
    max: Number | None = described("A command's highest value.", None)
    max_per_s: Positive | None = described("A command's fastest change.", None)
    safe: Number | Literal["hold"] | None = described("A command's value in the safe state.", None)

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        if abs(self.scale) < 1e-15:
            raise ScenarioError(("scale",), "cannot be zero")
        return self


Signals = Annotated[
    list[Annotated[Signal, BeforeValidator(_named)]], OneOrMore, Field(max_length=MOST_SIGNALS)
]


class HeaderField(Section):
    """One field before a UDP packet's values."""

    name: Annotated[
        Literal["magic", "device", "sequence", "time", "seconds", "nanoseconds", "length", "count"],
        AnyCase,
    ] = described("What it holds.")
    type: WireType = described("Its type.")
    value: Annotated[int, Field(ge=0, lt=2**32)] = described("For magic and device.", 0)

    @model_validator(mode="after")
    def _check_type(self) -> Self:
        if self.type != "float64" if self.name == "time" else self.type.startswith("float"):
            raise ScenarioError(("type",), "time is a float64, and other fields are integers")
        return self


class Udp(Section):
    """Datagrams of one fixed layout. A preset gives each key that is left out."""

    preset: Annotated[Preset, BeforeValidator(_word)] = described("The layout.", "gridtwin")
    listen: Address = described("A port, or address:port; 0 takes a free port.", f"{LOOPBACK}:0")
    peer: PeerAddress | None = described("Where packets go; by default back to the sender.", None)
    header: Annotated[list[HeaderField], Field(max_length=16)] | None = described(
        "The fields before the values.", None
    )
    type: WireType | None = described("Of each value.", None)
    byte_order: ByteOrder | None = described("Of header and values.", None)
    alignment: Literal[1, 2, 4, 8] = described("Each field is padded to this many bytes.", 1)
    vectorize: int = described(
        "With villas_binary: the samples in a sent packet.", 1, ge=1, le=4000
    )

    @property
    def repeats_header(self) -> bool:
        """Whether each sample of a packet has a header of its own."""
        return self.preset == "villas_binary"

    @model_validator(mode="after")
    def _check_vectorize(self) -> Self:
        if self.vectorize > 1 and not self.repeats_header:
            raise ScenarioError(("vectorize",), "needs preset: villas_binary")
        return self


class Modbus(Section):
    """What a Modbus server and a Modbus client share."""

    word_order: Annotated[Literal["abcd", "cdab", "badc", "dcba"], AnyCase] = described(
        "Of values wider than a register; a is the highest byte.", "abcd"
    )


class ModbusServer(Modbus):
    """Serves `send` as input registers, and takes `receive` from holding registers."""

    listen: Address = described("A port, or address:port; 0 takes a free port.", f"{LOOPBACK}:0")


class ModbusClient(Modbus):
    """Polls a device for `receive`, and writes `send` to its holding registers."""

    peer: PeerAddress = described("The device's address:port.")
    device_id: int = described("Its unit identifier.", 1, ge=0, le=255)
    read: Annotated[Literal["input", "holding"], AnyCase] = described("What is polled.", "input")


class WatchedFile(Section):
    """A CSV file that a simulator keeps writing."""

    path: str = described("The file, beside the scenario.")
    mode: Annotated[Literal["append", "rewrite"], AnyCase] = described("How it is written.")
    rows: Annotated[int, Field(ge=1, le=100_000)] | None = described(
        "In a whole rewritten file; by default one cycle.", None
    )


class PmuSettings(Section):
    """IEEE C37.118.2 output: to TCP clients that ask for it, or with `peer` as UDP."""

    listen: Address = described("A port, or address:port; 0 takes a free port.", f"{LOOPBACK}:0")
    peer: PeerAddress | None = described("Send unasked, as UDP, to this address:port.", None)
    sensors: Annotated[list[Name], OneOrMore, Field(min_length=1, max_length=200)] | None = (
        described("One station each; by default every AC sensor.", None)
    )
    rate_hz: Annotated[int, Field(ge=1, le=240)] | None = described(
        "Frames a second; by default one a cycle.", None
    )
    id_code: int = described("The stream's IDCODE.", 1, ge=1, le=65000)


class Hil(Section):
    """A link to outside equipment, which `gridtwin hil` starts."""

    role: Annotated[Literal["plant", "monitor", "coupled", "remote"], AnyCase] = described(
        "What the twin is to the peer."
    )
    rate_hz: Positive | None = described(
        "Exchanges a second: 1000, or 50 on Modbus; for monitor and remote, the sensors'.",
        None,
        ge=0.01,
    )
    lockstep: bool = described("Wait for each answer, and not for the clock.", False)
    grace_s: NonNegative = described(
        "In real time: the longest wait for a peer that answers each sample; 0 never waits.",
        0.1,
        le=60,
    )
    max_lag_s: Positive = described("How far such waits may put the run behind the clock.", 0.5)
    udp: Udp | None = described("UDP; `{}` takes the defaults.", None)
    modbus_server: ModbusServer | None = described("Be a Modbus TCP server.", None)
    modbus_client: ModbusClient | None = described("Be a Modbus TCP client.", None)
    file: WatchedFile | None = described("Watch a CSV file.", None)
    c37118: PmuSettings | None = described("Also send synchrophasors.", None)
    send: Signals | None = described("What goes out; the default depends on the role.", None)
    receive: Signals | None = described("What comes in.", None)
    shadow: bool = described("Run the shadow twin on what is received.", False)
    peers: Annotated[list[Annotated[str, AfterValidator(_host)]], OneOrMore] = described(
        "The only hosts that are heard, beside a named peer. With neither, loopback.", []
    )
    delay_s: NonNegative = described(
        "Added to a plant's or boundary's input, rounded up to exchanges.", 0.0, le=10
    )
    late_s: Positive = described("An answer to a sample older than this is dropped.", 0.1)
    watchdog_s: Positive | None = described(
        "Silence that brings the safe state; by default 0.5, or three exchanges.", None, le=3600
    )
    on_silence: Annotated[Literal["continue", "stop"], AnyCase] = described(
        "What follows the safe state.", "continue"
    )
    wait_s: NonNegative | None = described(
        "The longest wait for a peer to appear or return; by default, until stopped.", None
    )

    @property
    def holds_plant(self) -> bool:
        return self.role in ("plant", "coupled")

    @model_validator(mode="after")
    def _check_links(self) -> Self:
        self.at_most_one(*TRANSPORTS, required=not (self.c37118 and self.role == "plant"))
        if self.file and self.role != "monitor":
            raise ScenarioError(("file",), "carries no answer, so it needs role: monitor")
        if self.file and self.file.rows and self.file.mode == "append":
            raise ScenarioError(("file", "rows"), "applies to mode: rewrite")
        if self.role == "monitor" and self.send:
            raise ScenarioError(("send",), "a monitor sends nothing")
        for key in ("lockstep", "delay_s", "c37118"):
            if getattr(self, key) and not self.holds_plant:
                raise ScenarioError((key,), "needs role: plant or coupled")
        if self.udp and self.udp.vectorize > 1 and (self.lockstep or not self.holds_plant):
            cause = "holds samples back, so it needs role: plant or coupled, and no lockstep"
            raise ScenarioError(("udp", "vectorize"), cause)
        if self.lockstep and not self.udp:
            raise ScenarioError(("lockstep",), "needs udp")
        for key in ("udp", "modbus_server", "c37118"):
            if (end := getattr(self, key)) is None:
                continue
            is_open = not IPv4Address(split_address(end.listen)[0]).is_loopback
            if is_open and not (self.peers or getattr(end, "peer", None)):
                cause = "is open to the network, so hil.peers must name who may use it"
                raise ScenarioError((key, "listen"), cause)
            peer = getattr(end, "peer", None)
            if peer and not is_open and not IPv4Address(split_address(peer)[0]).is_loopback:
                cause = "is on another machine, so listen must name this one's address"
                raise ScenarioError((key, "peer"), cause)
        return self
