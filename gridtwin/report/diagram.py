"""A plant as the items of a one-line diagram, which the page's script draws at any zoom."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from ..analysis.names import Names
from ..twin.components.relay.fuse import place_of
from ..twin.components.sensor.settings import spots_of
from ..twin.network.network import SWITCHED_KINDS, Network
from ..twin.network.rows import BUS_COLUMNS, Element, Row
from ..twin.simulation.recording.recording import Recording
from .layout import Link, lay_out
from .tracks import Json

_SOURCES = {"ext_grid": "grid", "gen": "machine"}
_SMALL_SYMBOLS = dict.fromkeys(("sgen", "asymmetric_sgen"), "machine")
_SMALL_SYMBOLS |= {"storage": "store", "motor": "motor", "shunt": "shunt"}
_BEND = 0.2  # where a link leaves its parent's row, in columns
_ALONG = {"switch": 0.16, "sensor": 0.3, "fuse": 0.22}  # from a link's end, as a share of it


def item_id(element: Element) -> str:
    return f"{element.kind}:{element.key}"


def switches_of(network: Network, element: Element) -> list[Row]:
    return [row for row in network.rows("switch") if _switched(row) == element]


def _switched(switch: Row) -> Element | None:
    kind = SWITCHED_KINDS.get(switch.get("et"))
    return Element(kind, int(switch.number("element"))) if kind else None


def diagram_of(recording: Recording) -> list[Json]:
    """Return each item with its `x` and `y` in cells, and the `sensors` that measure it.

    Small items lie `dx` and `dy` pixels from there. The `wires` of an item lead to or through it.
    """
    return _Drawing(recording).items()


class _Drawing:
    """Buses, sources, converters and DC devices have cells; all else hangs on one, or on a link."""

    def __init__(self, recording: Recording) -> None:
        self._scenario, self._network = recording.scenario, recording.network
        self._names = Names(recording.network)
        self._items: dict[str, Json] = {}
        self._links: list[Link] = []
        self._owners: list[str] = []  # the item that each link belongs to
        self._hung, self._loops = Counter[Any](), Counter[Any]()

    def items(self) -> list[Json]:
        network = self._network
        for row in network.rows("bus"):
            if row.in_service:
                self._add(row.element, "bus", f"{row.number('vn_kv'):g} kV")
        nodes = list(self._items)
        self._add_branches()
        self._add_units()
        roots = [item_id(row.element) for row in network.supplies()]
        cells, parents = lay_out([*(x for x in roots if x in self._items), *nodes], self._links)
        for node, (x, y) in cells.items():
            self._items[node] |= {"x": x, "y": y}
        in_tree, degrees = set(parents.values()), Counter(x for y in self._links for x in y.ends)
        for node in parents:
            self._items[node] |= {"is_last": True} if degrees[node] == 1 else {}
        for number, owner in enumerate(self._owners):
            self._route(self._items[owner], self._links[number], number in in_tree)
        self._hang_elements()
        self._hang_instruments()
        self._find_nearest_sensors()
        return list(self._items.values())

    def _add(self, element: Element, symbol: str, about: str = "") -> Json:
        names, row = self._names, self._network.get(element)
        item: Json = {"id": item_id(element), "symbol": symbol, "sensors": []}
        item |= {"name": names.title(element), "label": names.label(element)}
        if row or element.kind == "inverter":
            phases, index = self._network.phases(element), self._network.short_name(element)
            facts = [about, *[f"index {index}"] * (index != item["label"])]
            if phases != "abc":
                item["phases"] = phases
                facts.append(f"phase{'s' * (len(phases) > 1)} {phases}")
            about = ", ".join(filter(None, facts))
        if row and not (row.in_service and row.get("closed", True)):
            item["is_open"] = True
        self._items[item["id"]] = item | {"about": about}
        return self._items[item["id"]]

    def _join(self, owner: Json, first: str, second: str, is_open: bool = False) -> None:
        self._links.append(Link((first, second), is_open))
        self._owners.append(owner["id"])

    def _rows(self, *kinds: str) -> Iterator[tuple[Row, list[str]]]:
        """Yield the rows whose buses are all drawn, with those."""
        for row in self._network.rows(*kinds):
            buses = [item_id(Element("bus", bus)) for bus in row.buses] if row.has_buses else []
            if buses and all(bus in self._items for bus in buses):
                yield row, buses

    def _bus(self, reference: int | str) -> str:
        return item_id(self._network.find("bus", reference).element)

    def _add_branches(self) -> None:
        opened = {element for element, _ in self._network.open_ends()}
        for row, (first, *others) in self._rows(*BUS_COLUMNS, "switch"):
            if others:
                kind = row.element.kind
                item = self._add(row.element, "trafo" if kind.startswith("trafo") else kind)
                item |= {"is_open": True} if row.element in opened else {}
                for other in others:
                    self._join(item, first, other, "is_open" in item)

    def _add_units(self) -> None:
        for row, (bus,) in self._rows(*_SOURCES):
            item = self._add(row.element, _SOURCES[row.element.kind])
            self._join(item, bus, item["id"])
        for key, section in self._scenario.sections.items():
            for device in section:
                item = self._add(Element("device", device.name), "device", key.replace("_", " "))
                self._join(item, self._bus(device.bus), item["id"])
        for unit in self._scenario.inverters:
            about = f"{unit.rating_va / 1e3:,g} kVA, {unit.control.replace('_', ' ')}"
            about += f", {unit.filter.type.upper()} filter" + ", four wires" * (unit.wires == 4)
            item = self._add(Element("inverter", unit.name), "inverter", about)
            self._join(item, self._bus(unit.bus), item["id"])
            if unit.dc:
                dc = self._add(Element("dc", unit.name), "bus")
                dc |= {"name": f"DC bus of {unit.name}", "label": "DC", "is_dc": True}
                self._join(dc, item["id"], dc["id"])
                for own in unit.dc.devices:
                    symbol, about = "source" if own.is_source else "store", own.type
                    item = self._add(Element("device", own.name), symbol, about.replace("_", " "))
                    item["is_dc"] = True
                    self._join(item, dc["id"], item["id"])

    def _route(self, item: Json, link: Link, is_in_tree: bool) -> None:
        """A wire has three points: its corner or, if it closes a loop, its curve's control."""
        (x0, y0), (x1, y1) = sorted((self._items[x]["x"], self._items[x]["y"]) for x in link.ends)
        if is_in_tree:
            corner, (x, y) = (x0 + _BEND, y1), ((x0 + _BEND + x1) / 2, float(y1))
        else:
            self._loops[x0, y0, x1, y1] += 1  # those in parallel bulge to either side
            count = self._loops[x0, y0, x1, y1]
            bulge = 0.35 * ((count + 1) // 2) * (-1) ** (count + 1)
            x, y = (x0 + x1) / 2 + bulge * (y0 != y1), (y0 + y1) / 2 + bulge * (x0 != x1)
            corner = 2 * x - (x0 + x1) / 2, 2 * y - (y0 + y1) / 2
        wire = {"points": [(x0, y0), corner, (x1, y1)], "is_loop": not is_in_tree}
        item.setdefault("wires", []).append(wire)
        if "x" not in item:
            item |= {"x": x, "y": y}

    def _near_end(self, host: Json, bus: str, share: float) -> tuple[float, float]:
        """Return a point on an item's wire, near one bus; or else where the item is."""
        at = self._items[bus]["x"], self._items[bus]["y"]
        for wire in host.get("wires", ()):
            if at in (wire["points"][0], wire["points"][2]):
                (x0, y0), (x1, y1), (x2, y2) = wire["points"]
                t = share if at == (x0, y0) else 1 - share
                if not wire["is_loop"]:
                    return x1 + t * (x2 - x1), y2
                a, b, c = (1 - t) ** 2, 2 * t * (1 - t), t * t
                return a * x0 + b * x1 + c * x2, a * y0 + b * y1 + c * y2
        return host["x"], host["y"]

    def _hang(self, item: Json, at: tuple[float, float], dy: int, bus: str) -> None:
        """Put an item above or below a point, beside those that are there already."""
        count = self._hung[at, dy > 0]
        self._hung[at, dy > 0] += 1
        dx = 15 * ((count + 1) // 2) * (-1) ** count
        item |= {"x": at[0], "y": at[1], "dx": dx, "dy": dy, "bus": bus}

    def _hang_elements(self) -> None:
        own = {"bus", "switch", *BUS_COLUMNS, *_SOURCES}
        rectified = {x.element_in(self._network) for x in self._scenario.rectifiers}
        for row, (bus, *_) in self._rows(*(x for x in self._network.tables if x not in own)):
            symbol = _SMALL_SYMBOLS.get(row.element.kind, "load")
            item = self._add(row.element, "rectifier" if row.element in rectified else symbol)
            self._hang(item, self._near_end(self._items[bus], bus, 0), 22, bus)
            item["is_minor"] = True
        for row, (bus, *_) in self._rows("switch"):
            if (element := _switched(row)) and (host := self._items.get(item_id(element))):
                x, y = self._near_end(host, bus, _ALONG["switch"])
                item = self._add(row.element, "switch", f"of {host['name']}")
                item |= {"x": x, "y": y, "bus": bus, "is_minor": True, "host": host["id"]}

    def _hang_instruments(self) -> None:
        scenario, network = self._scenario, self._network
        for fuse in scenario.fuses:
            element, key = place_of(scenario, network, fuse)
            host, bus = self._items[item_id(element)], item_id(Element("bus", key))
            x, y = self._near_end(host, bus, _ALONG["fuse"])
            item = self._add(Element("fuse", fuse.name), "fuse", f"{fuse.rating_a:g} A")
            item |= {"x": x, "y": y, "bus": bus}
        for sensor, spot in zip(scenario.sensors, spots_of(scenario, network), strict=True):
            bus = item_id(Element("bus", spot.bus))
            host = self._items.get(item_id(spot.element) if spot.element else bus, self._items[bus])
            if sensor.device or sensor.side == "dc":
                own = ("device", sensor.device) if sensor.device else ("dc", str(sensor.inverter))
                host = self._items[item_id(Element(*own))]
            at = self._near_end(host, bus, _ALONG["sensor"])
            if host.get("is_dc"):
                at = host["x"] - 0.4, host["y"]
            item = self._add(Element("sensor", sensor.name), "sensor", f"on {host['name']}")
            self._hang(item, at, -20 if at == (host["x"], host["y"]) else -12, bus)
            item |= {"is_namesake": True} if item["label"] == host["label"] else {}
            measured = [item, host, *[self._items[bus]] * (not scenario.is_inside(sensor))]
            for own_item in {x["id"]: x for x in measured}.values():
                own_item["sensors"].append(sensor.name)
            for relay in (x for x in scenario.relays if x.sensor == sensor.name):
                drawn = self._add(Element("relay", relay.name), "relay", f"on {item['name']}")
                self._hang(drawn, at, item["dy"], bus)
                drawn["sensors"].append(sensor.name)

    def _find_nearest_sensors(self) -> None:
        """Give what has no sensor the `nearest` one, if a closed path leads to any."""
        around = defaultdict(list)
        for link, owner in zip(self._links, self._owners, strict=True):
            for end in link.ends:
                around[end].append(owner)
                around[owner] += [end] * (not link.is_open)
        for item in self._items.values():
            around[item.get("bus", "")].append(item["id"])
        reached = [item for item in self._items.values() if item["sensors"]]
        for item in reached:
            for other in (self._items[key] for key in around[item["id"]]):
                if not other["sensors"] and "nearest" not in other:
                    other["nearest"] = item.get("nearest") or item["sensors"][0]
                    reached.append(other)
