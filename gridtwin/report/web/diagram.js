// The one-line diagram. Zooming spreads the items apart, and makes room for smaller ones and labels.

const circle = (x, r) => `M${x - r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const square = (half) => `M${-half} ${-half}h${2 * half}v${2 * half}h${-2 * half}z`;
// Each symbol's path, its half width and height, and its name in the key. Labels go to them in this order.
const SYMBOLS = {
  inverter: [`${square(10)}M-10 10L10-10M-7-4q1.5-4 3 0t3 0M2 4h5M2 6.5h5`, 10, 10, "inverter"],
  grid: [`${square(10)}M-10-10l20 20M10-10l-20 20M0-10l10 10-10 10-10-10z`, 10, 10, "grid"],
  device: ["M-11 0l5-10h12l5 10-5 10h-12z", 11, 10, "device"],
  source: [`${square(9)}M-9-9L0 1l9-10`, 9, 9, "DC source"],
  store: [`${square(9)}M-5-2h10M-2.5 2h5M0-2v-4M0 2v4`, 9, 9, "storage"],
  machine: [`${circle(0, 10)}M-6 0q3-7 6 0t6 0`, 10, 10, "generator"],
  sensor: [circle(0, 4.5), 5, 5, "sensor"],
  bus: ["M-2-11h4v22h-4z", 2, 11, "bus"],
  relay: [`${square(5)}M-2-2.5l4 2.5-4 2.5`, 5, 5, "relay"],
  fuse: ["M-7-3.5h14v7h-14zM-7 0h14", 7, 4, "fuse"],
  trafo: [circle(-4, 7) + circle(4, 7), 11, 7, "transformer"],
  motor: [`${circle(0, 10)}M-5 5v-9l5 6 5-6v9`, 10, 10, "motor"],
  rectifier: [`${square(11)}M-6-5h12l-6 9zM-6 5h12`, 11, 11, "rectifier"],
  shunt: ["M-9-5h18M-9 1h18M0 1v8", 9, 8, "shunt"],
  load: ["M-7-6h14l-7 14z", 7, 8, "load"],
  impedance: ["M-8-4h16v8h-16z", 8, 4, "impedance"],
  line: ["", 0, 2],
  switch: [square(3), 3, 3, "switch"],
};
const MARKS = { fault: "faulted or tripped", open: "opened", closed: "closed", attack: "attacked", change: "changed" };
const BADGES = { fault: "M4-11l-10 13h5l-3 10 11-14h-5z", open: "M-6-4l2-2 4 4 4-4 2 2-4 4 4 4-2 2-4-4-4 4-2-2 4-4z" };
const RANKS = Object.keys(SYMBOLS), LARGEST_CELL_PX = [150, 64], ROOMY_CELL_PX = [56, 36], EDGE_PX = [36, 40];
const MINOR_SCALE = 0.62, LEAST_SCALE_FOR_MINOR = 0.7, LEAST_CELL_FOR_ALL_LABELS_PX = 110, PICK_PX = 16;
const MOST_STANDING_OUT = 8; // a step of every load must not crowd out the buses

const phasesOf = ({ phases = "abc" }) => (phases.length === 2 ? "two" : phases);
const sensorOf = (item) => item?.sensors[0] ?? item?.nearest;

class Diagram {
  // Both functions are given an item that is clicked or found. The second returns what to offer for it.
  constructor(element, items, onselect, onoffer) {
    Object.assign(this, { items, onselect, onoffer, marks: new Map(), selected: null, transform: d3.zoomIdentity });
    this.extent = ["x", "y"].map((key) => d3.max(items, (item) => item[key]));
    // The names of what stands in the last column need room on the right.
    this.margin = Math.min(d3.max(items, ({ x, label, is_last }) => (is_last && x === this.extent[0] ? textWidth(label) : 0)), 90);
    this.svg = d3.create("svg").attr("role", "application")
      .attr("aria-label", "One-line diagram. Plus, minus and the arrow keys zoom and move it; the search box chooses an element.");
    [this.wires, this.symbols, this.labels] = ["wires", "symbols", "labels"].map((name) => this.svg.append("g").attr("class", name));
    this.zoom = d3.zoom().on("zoom", ({ transform }) => this.draw(transform))
      // A plain wheel scrolls the page, until the diagram has been given the focus.
      .filter((event) => !event.button && (event.type !== "wheel" || event.ctrlKey || document.activeElement === this.svg.node()));
    this.svg.call(this.zoom).on("click", (event) => this.select(this.at(event)))
      .on("mousemove", (event) => this.hover(this.at(event)));
    this.tip = this.svg.append("title");
    const scale = (factor) => () => this.svg.call(this.zoom.scaleBy, factor), fit = () => this.svg.call(this.zoom.transform, d3.zoomIdentity);
    const shift = (x, y) => () => this.svg.call(this.zoom.translateBy, x / this.transform.k, y / this.transform.k);
    onKeys(this.svg.node(), {
      "+": scale(1.5), "-": scale(1 / 1.5), 0: fit,
      ArrowLeft: shift(80, 0), ArrowRight: shift(-80, 0), ArrowUp: shift(0, 60), ArrowDown: shift(0, -60),
    });
    const sorted = d3.sort(items, (item) => item.symbol !== "bus");
    const search = searchBox(sorted.map((item) => item.name), (k) => k >= 0 && this.find(sorted[k]), { placeholder: "Find an element", ariaLabel: "Find an element" });
    this.note = make("span", { className: "note" });
    this.chosen = make("div", { className: "chosen", ariaLive: "polite" });
    element.classList.add("diagram");
    element.append(
      make("div", { className: "tools" }, ...search, this.note,
        make("span", { className: "zooms" }, button("+", scale(1.5), "Zoom in"), button("−", scale(1 / 1.5), "Zoom out"), button("Fit", fit))),
      make("div", { className: "canvas" }, this.svg.node()), this.chosen);
    element.diagram = this;
    this.select(null);
    new ResizeObserver(() => this.draw()).observe(this.svg.node().parentNode);
  }

  // Returns a key to the symbols that this diagram has, and to the marks.
  legend() {
    const entry = (classes, path, name) => {
      const svg = d3.create("svg").attr("viewBox", "-13 -13 26 26").attr("class", classes);
      svg.append("path").attr("class", "symbol").attr("d", path);
      return make("span", {}, svg.node(), name);
    };
    const used = RANKS.filter((symbol) => SYMBOLS[symbol][3] && this.items.some((item) => item.symbol === symbol));
    return make("p", { className: "legend" }, ...used.map((symbol) => entry(symbol, SYMBOLS[symbol][0], SYMBOLS[symbol][3])),
      ...["a", "b", "c", "two"].filter((x) => this.items.some((item) => item.wires && phasesOf(item) === x))
        .map((x) => entry(`phases-${x}`, "M-13 0h26", x === "two" ? "two phases" : `phase ${x}`)),
      ...Object.entries(MARKS).map(([style, name]) => entry(`marked ${style}`, BADGES[style] ?? circle(0, 7), name)));
  }

  // Marks the items of these conditions, and no others.
  mark(conditions) {
    const order = Object.keys(MARKS), hosts = new Map(this.items.map((item) => [item.id, item.host]));
    this.marks = d3.group(
      d3.sort(conditions, ({ style }) => order.indexOf(style)).flatMap(({ items, style, text }) => (
        items.flatMap((id) => [id, ...(style === "closed" && hosts.get(id) ? [hosts.get(id)] : [])]).map((id) => ({ id, style, text, count: items.length })))),
      ({ id }) => id);
    this.draw();
  }

  find(item) {
    const k = Math.max(this.transform.k, ...ROOMY_CELL_PX.map((size, axis) => (1.2 * size) / this.cell[axis]));
    const [x, y] = this.fitted(item.x, item.y), [width, height] = this.size;
    this.svg.call(this.zoom.transform, k > 1 ? d3.zoomIdentity.translate(width / 2, height / 2).scale(k).translate(-x, -y) : d3.zoomIdentity);
    this.select(item);
  }

  select(item) {
    this.selected = item;
    if (item) this.onselect(item);
    this.offer();
    this.draw();
  }

  offer() {
    const item = this.selected;
    this.chosen.replaceChildren(...(item
      ? [make("b", {}, item.name), make("span", { className: "note" }, item.about), ...this.onoffer(item)]
      : [make("span", { className: "note" }, "Click or find an element. Drag to move; after a click, the wheel zooms.")]));
  }

  // Returns the item whose symbol, label or wire is under the pointer.
  at(event) {
    const pointer = d3.pointer(event, this.svg.node()), own = d3.select(event.target).datum()?.item;
    const distance = ({ x, y }) => Math.hypot(x - pointer[0], y - pointer[1]), nearest = d3.least(this.placed, distance);
    const isNear = nearest && distance(nearest) < (own ? PICK_PX / 3 : PICK_PX);
    return isNear ? nearest.item : (own ?? null);
  }

  hover(item) {
    const marks = (this.marks.get(item?.id) ?? []).map(({ text }) => text);
    this.tip.text(item ? [item.name, item.about, ...marks].filter(Boolean).join("\n") : "");
    this.svg.style("cursor", item ? "pointer" : null);
  }

  fitted(...at) {
    return at.map((cells, axis) => (this.size[axis] - (axis ? 0 : this.margin)) / 2 + (cells - this.extent[axis] / 2) * this.cell[axis]);
  }

  classes(item) {
    const style = this.marks.get(item.id)?.[0].style;
    const flags = { dc: item.is_dc, off: (item.is_open && style !== "closed") || style === "open", marked: style, selected: item === this.selected };
    return [item.symbol, style ?? "", ...Object.keys(flags).filter((name) => flags[name])].join(" ");
  }

  draw(transform = this.transform) {
    const { clientWidth: width, clientHeight: height } = this.svg.node().parentNode;
    Object.assign(this, { transform, size: [width, height] });
    this.cell = this.size.map((size, axis) => Math.max(Math.min((size - 2 * EDGE_PX[axis] - (axis ? 0 : this.margin)) / this.extent[axis], LARGEST_CELL_PX[axis]), 0.01));
    this.zoom.scaleExtent([1, Math.max(...LARGEST_CELL_PX.map((size, axis) => (1.5 * size) / this.cell[axis]))]).translateExtent([[0, 0], this.size]);
    const cell = this.cell.map((size) => size * transform.k), screen = (at) => transform.apply(this.fitted(...at));
    const scale = Math.max(Math.min(1, cell[0] / ROOMY_CELL_PX[0], cell[1] / ROOMY_CELL_PX[1]), 0.35);
    const stands = (item) => item === this.selected || this.marks.get(item.id)?.some(({ count }) => count <= MOST_STANDING_OUT);
    this.placed = this.items.flatMap((item) => {
      if (item.is_minor && scale < LEAST_SCALE_FOR_MINOR && !this.marks.has(item.id) && item !== this.selected && !(item.is_open && item.host)) return [];
      const size = item.is_minor && !item.host ? MINOR_SCALE * scale : item.symbol === "bus" || item.host ? scale : Math.max(scale, 0.65);
      const [dx, dy] = [item.dx ?? 0, item.dy ?? 0].map((offset) => offset * (item.is_minor ? scale : size)), [x, y] = screen([item.x, item.y]);
      const isSeen = Math.abs(x - width / 2) < width / 2 + 40 && Math.abs(y - height / 2) < height / 2 + 40;
      return isSeen ? [{ item, x: x + dx, y: y + dy, dx, dy, size }] : [];
    });
    this.drawWires(screen);
    this.drawSymbols(stands);
    this.drawLabels(stands, cell[0]);
  }

  drawWires(screen) {
    const wires = this.items.flatMap((item) => (item.wires ?? []).map(({ points, is_loop }) => {
      const [start, corner, end] = points.map(screen);
      return { item, path: is_loop ? `M${start}Q${corner} ${end}` : `M${start}H${corner[0]}V${end[1]}H${end[0]}` };
    }));
    // Branches share the way from their bus, which should look like the one with the most phases.
    this.wires.selectAll("path").data(d3.sort(wires, ({ item }) => item.phases?.length ?? 3)).join("path").attr("d", ({ path }) => path)
      .attr("class", ({ item }) => `${this.classes(item)} phases-${phasesOf(item)}`);
  }

  drawSymbols(stands) {
    const groups = this.symbols.selectAll("g").data(this.placed, ({ item }) => item.id)
      .join((enter) => enter.append("g").attr("data-id", ({ item }) => item.id).call((group) => {
        ["halo", "stem", "symbol", "badge"].forEach((name) => group.append("path").attr("class", name));
      }))
      .attr("class", ({ item }) => this.classes(item)).attr("transform", ({ x, y }) => `translate(${x} ${y})`);
    const styleOf = (item) => this.marks.get(item.id)?.[0].style;
    groups.select(".halo").attr("d", ({ item, size }) => (stands(item) ? circle(0, Math.max(SYMBOLS[item.symbol][2] * size + 6, 10)) : null));
    groups.select(".stem").attr("d", ({ dx, dy }) => (dy ? `M0 0L${-dx} ${-dy}` : null));
    groups.select(".symbol").attr("d", ({ item }) => SYMBOLS[item.symbol][0] || null).attr("transform", ({ size }) => `scale(${size})`);
    groups.select(".badge").attr("d", ({ item }) => BADGES[styleOf(item)] ?? null);
    groups.filter(".marked, .selected").raise();
  }

  drawLabels(stands, cellPx) {
    // Between buses that stand close, a label to one side would seem to be the neighbour's.
    const showsAll = cellPx >= LEAST_CELL_FOR_ALL_LABELS_PX, aside = cellPx > ROOMY_CELL_PX[0] ? ["aboveLeft", "aboveRight"] : [];
    const room = new Room(...this.size), halves = ({ item, size }) => SYMBOLS[item.symbol].slice(1, 3).map((half) => Math.max(half * size, stands(item) ? 8 : 0));
    for (const placed of this.placed) {
      const [dx, dy] = halves(placed);
      if (dx) room.take(placed.x - dx, placed.y - dy, 2 * dx, 2 * dy);
    }
    const isSmall = (item) => item.is_minor || item.is_namesake || item.symbol === "line" || item.symbol === "switch";
    const wanted = this.placed.filter(({ item }) => stands(item) || showsAll || !isSmall(item));
    const ranked = d3.sort(wanted, ({ item }) => item !== this.selected, ({ item }) => !stands(item), ({ item }) => Boolean(item.is_minor), ({ item }) => RANKS.indexOf(item.symbol));
    const labels = ranked.flatMap((placed) => {
      const { item, x, y } = placed, isOnWire = item.symbol === "bus" || item.symbol === "line" || item.host || !Number.isInteger(item.x);
      const name = item.symbol !== "bus" && /^#?\d+$/.test(item.label) ? item.name : item.label;
      const text = (name.length > 32 ? `${name.slice(0, 31)}…` : name) + (item.phases && item.symbol === "bus" ? ` (${item.phases})` : "");
      const sides = item.dy < 0 ? ["above", "right", "left"] : item.dy > 0 ? ["below", "right", "left"]
        : isOnWire ? ["above", "below", ...aside, ...(item.is_last ? ["right"] : [])] : item.is_last ? ["right", "below", "above"] : ["below", "above", "left"];
      const corner = room.place(text, x, y, ...halves(placed), [...sides, ...(stands(item) ? ["farBelow", "farAbove"] : [])]);
      return corner ? [{ item, text, corner }] : [];
    });
    this.labels.selectAll("text").data(labels).join("text").attr("class", ({ item }) => this.classes(item))
      .attr("x", ({ corner }) => corner[0] + 2).attr("y", ({ corner }) => corner[1] + 11).text(({ text }) => text);
    const isThinned = labels.length < wanted.length || (this.transform.k === 1 && this.placed.length < this.items.length);
    this.note.textContent = isThinned ? "Zoom in to see more." : "";
  }
}
