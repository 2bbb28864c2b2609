"""The outside processes of the HIL runs. They know the packet layout, and not gridtwin."""

import cmath
import json
import math
import socket
import struct
import sys
import time
from pathlib import Path

HEAD = "<4sId"


def answering(link, answer):
    """Send `answer(time_s, values)` for each packet, until the twin has been silent for a while."""
    link.settimeout(0.1)
    count = 0
    while True:
        try:
            packet = link.recv(4096)
        except (TimeoutError, ConnectionError):
            if count:
                return
            link.send(b"")
            continue
        link.settimeout(5)
        magic, sequence, time_s, *values = struct.unpack(f"{HEAD}{len(packet) // 8 - 2}d", packet)
        reply, count = answer(time_s, values), count + 1
        link.send(struct.pack(f"{HEAD}{len(reply)}d", magic, sequence, time_s, *reply))


def dispatcher(link):
    """A controller that swings one set-point slowly."""
    answering(link, lambda time_s, _: [60e3 + 10e3 * math.sin(time_s)])


def meter(link, seconds, rate_hz="10000"):
    """Stream a balanced sensor's ten channels in real time, one sample a packet."""
    packet, rate_hz = struct.Struct(f"{HEAD}10d"), float(rate_hz)
    cycle = []
    for k in range(round(rate_hz / 50)):
        waves = [math.cos(math.tau * (50 * k / rate_hz - p / 3)) * (2 / 3) ** 0.5 for p in range(3)]
        cycle.append([400 * x for x in waves] + [250 * x for x in waves] + [400, 100e3, 0, 50])
    start_s = time.perf_counter()
    for k in range(round(float(seconds) * rate_hz)):
        if (early_s := start_s + k / rate_hz - time.perf_counter()) > 0:
            time.sleep(early_s)
        link.send(packet.pack(b"GTW1", k, k / rate_hz, *cycle[k % len(cycle)]))


def player(link, path, speed):
    """Stream a CSV file's rows, 20 a packet, at a multiple of 2000 rows a second."""
    rows = [list(map(float, line.split(","))) for line in Path(path).read_text().splitlines()[1:]]
    for k in range(len(rows) // 20):
        values = [value for row in rows[20 * k : 20 * k + 20] for value in row[1:]]
        link.send(struct.pack(f"{HEAD}{len(values)}d", b"GTW1", k, rows[20 * k][0], *values))
        time.sleep(0.01 / float(speed))


def feeder(link, path):
    """The radial network outside a boundary, solved by sweeps. Its lines go outwards in order."""
    case = json.loads(Path(path).read_text())
    lines = [(near, far, complex(r, x)) for near, far, r, x in case["lines"]]
    loads = {int(bus): complex(*power) for bus, power in case["loads"].items()}
    edge, v = case["edge"], dict.fromkeys([0, *(far for _, far, _ in lines)], complex(case["v"]))
    z_edge, bus = 0j, edge
    for near, far, z in reversed(lines):
        z_edge, bus = (z_edge + z, near) if far == bus else (z_edge, bus)

    def answer(time_s, power):
        powers = loads | {edge: complex(*power)}
        powers[case["step"]["bus"]] *= (
            case["step"]["scale"] if time_s >= case["step"]["at_s"] else 1
        )
        for _ in range(2 if time_s else 20):
            i = {bus: (powers.get(bus, 0) / v[bus]).conjugate() for bus in v}
            for near, far, _ in reversed(lines):
                i[near] += i[far]
            for near, far, z in lines:
                v[far] = v[near] - z * i[far]
        size, angle = cmath.polar(v[edge] + z_edge * i[edge])
        return size, math.degrees(angle), z_edge.real, z_edge.imag

    answering(link, answer)


def browser(url, sensor, is_stalled=""):
    """Ask the dashboard for frames as its page does, or else without ever reading one."""
    from websockets.sync.client import connect

    address = url.replace("http", "ws") + "live"
    with connect(address, max_size=None, max_queue=1, proxy=None) as page:
        print("connected", flush=True)
        while True:
            page.send(json.dumps({"sensor": sensor}))
            if is_stalled:
                time.sleep(0.01)
            else:
                page.recv()


if __name__ == "__main__":
    name, address, *arguments = sys.argv[1:]
    if name == "browser":
        browser(address, *arguments)
    host, _, port = address.partition(":")
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.connect((host, int(port)))
        peers = {peer.__name__: peer for peer in (dispatcher, meter, player, feeder)}
        peers[name](link, *arguments)
