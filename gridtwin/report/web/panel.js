// One plot of curves over time. The truth is wide and pale, and what was received is thin.

const AXIS_PX = 58, RIGHT_PX = 10, LEAST_SPAN_PU = 2e-3, LEAST_SAMPLES_A_CYCLE = 7;
const AXIS_STYLE = { font: "11px system-ui, sans-serif", stroke: "#5b6675", grid: { stroke: "#e6eaef", width: 1 }, ticks: { show: false }, gap: 3 };
const paled = (colour) => d3.interpolateRgb(colour, "white")(0.68);

// Round values between two others: at least two, with as many digits as tell them apart.
function ticksOf(low, high, count) {
  while (d3.ticks(low, high, count).length < 2 && count < 20) count++;
  return d3.ticks(low, high, count);
}

function tickTexts(ticks, canShorten) {
  const largest = d3.max(ticks, Math.abs), step = ticks[1] - ticks[0];
  if (!(step > 0)) return ticks.map(rounded);
  if (largest >= 1e15 || largest < 1e-4) return ticks.map(d3.format(`.${d3.precisionRound(step, largest)}~e`));
  const format = canShorten && largest >= 1e4
    ? d3.formatPrefix(`.${d3.precisionPrefix(1.001 * step, largest)}`, largest)
    : d3.format(`.${d3.precisionFixed(1.001 * step)}f`);
  return ticks.map((value) => (value ? format(value) : "0"));
}

const valueAxis = () => ({
  ...AXIS_STYLE,
  size: AXIS_PX,
  splits: (plot, _, low, high) => ticksOf(low, high, Math.max(Math.round(plot.bbox.height / devicePixelRatio / 34), 2)),
  values: (_, ticks) => tickTexts(ticks, true),
});

// A heading with each curve's label, above a plot that fills what room is left.
class Framed {
  constructor({ title, curves }) {
    this.values = curves.map(() => make("span", { className: "value" }));
    const keys = curves.map(({ label, colour }, k) => {
      const key = make("span", { className: "key" }, label, this.values[k]);
      key.style.setProperty("--colour", colour);
      return key;
    });
    this.holder = make("div", { className: "holder", role: "img", ariaLabel: title });
    this.element = make("div", { className: "panel" }, make("div", { className: "heading" }, make("b", {}, title), ...keys), this.holder);
  }

  // Makes the plot once the panel is on the page, and keeps it as large as its holder.
  fill(options, data) {
    const size = { width: Math.max(this.holder.clientWidth, 100), height: Math.max(this.holder.clientHeight, 40) };
    this.plot ??= new uPlot({ ...size, legend: { show: false }, padding: [6, RIGHT_PX, 5, 0], ...options() }, data, this.holder);
    this.plot.batch(() => {
      if (size.width !== this.plot.width || size.height !== this.plot.height) this.plot.setSize(size);
      this.plot.setData(data);
    });
  }
}

class Panel extends Framed {
  constructor(spec, viewer, hasTimeAxis) {
    super(spec);
    Object.assign(this, { spec, viewer, hasTimeAxis });
  }

  // Returns what was drawn of each curve.
  draw(signals, cycleS) {
    const { curves, is_wave } = this.spec, pixels = Math.max(this.holder.clientWidth - AXIS_PX - RIGHT_PX, 50);
    this.signals = curves.map(({ signal }) => signals.get(signal));
    this.drawn = this.signals.map((signal) => {
      const drawn = signal.between(...this.viewer.range, pixels, is_wave ? cycleS : 0);
      // A line through a few samples of each cycle would be another wave.
      drawn.isDotted = is_wave && signal.track.rate_hz * cycleS < LEAST_SAMPLES_A_CYCLE - 1e-6;
      return drawn;
    });
    const [times, ...columns] = uPlot.join(this.drawn.map((drawn) => drawn.columns));
    const side = (first) => curves.flatMap((_, k) => columns.slice(4 * k + first, 4 * k + first + 2));
    this.fill(() => this.options(), [times, ...side(0), ...side(2)]);
    return this.drawn;
  }

  options() {
    const { curves, least_span } = this.spec, { viewer } = this, linear = uPlot.paths.linear();
    const side = (isTruth) => curves.flatMap(({ colour }, k) => {
      const stroke = isTruth ? paled(colour) : colour;
      const show = (plot) => this.drawn[k].isDotted || (!isTruth && !this.drawn[k].binS && 8 * plot.data[0].length < plot.width);
      const paths = (...given) => (this.drawn[k].isDotted ? null : linear(...given));
      const points = { show, size: isTruth ? 7 : 4, width: 0, fill: stroke };
      const series = { stroke, width: isTruth ? 4 : 1.2, pxAlign: 0, show: !isTruth || this.signals[k].hasTruth, paths, points };
      return [series, { ...series }];
    });
    const padded = (_, low, high) => {
      if (low === null) return [-1, 1];
      const least = least_span ?? LEAST_SPAN_PU * Math.max(Math.abs(low), Math.abs(high), 1);
      const middle = (low + high) / 2, half = 0.55 * Math.max(high - low, least);
      return [middle - half, middle + half];
    };
    const timeTicks = (plot, _, from, until) => ticksOf(from, until, Math.max(Math.floor(plot.width / (90 + 9 * Math.log10(Math.abs(until) / (until - from) + 1))), 2));
    const timeTexts = (plot, ticks) => tickTexts(ticks).map((text, k) => {
      const isWhole = AXIS_PX + plot.valToPos(ticks[k], "x") + textWidth(`${text} s`) / 2 < plot.width;
      return this.hasTimeAxis && isWhole ? `${text} s` : null;
    });
    const high = (k) => 1 + 2 * (curves.length + k);
    return {
      scales: { x: { time: false, range: () => viewer.range }, y: { range: padded } },
      axes: [{ ...AXIS_STYLE, size: this.hasTimeAxis ? 14 : 0, splits: timeTicks, values: timeTexts }, valueAxis()],
      series: [{}, ...side(true), ...side(false)],
      bands: curves.map(({ colour }, k) => ({ series: [high(k), high(k) + 1], fill: `${colour}14` })),
      cursor: {
        y: false,
        points: { show: false },
        drag: { setScale: false, dist: 4 },
        bind: { dblclick: () => () => viewer.zoom(null) },
        sync: { key: viewer.key, filters: { pub: (type) => type === "mousemove" } },
      },
      hooks: { drawClear: [() => this.shade()], setCursor: [() => this.point()], setSelect: [() => this.select()] },
    };
  }

  shade() {
    const { ctx, bbox } = this.plot, [from, until] = this.viewer.range;
    const x = (t) => bbox.left + (bbox.width * (Math.min(Math.max(t, from), until) - from)) / (until - from);
    ctx.save();
    for (const span of this.viewer.spans) {
      const left = x(span.from_s);
      ctx.fillStyle = this.viewer.colours[span.style];
      ctx.globalAlpha = span.style === "change" || span.until_s === null ? 0 : 0.07;
      ctx.fillRect(left, bbox.top, x(span.until_s) - left, bbox.height);
      ctx.globalAlpha = 0.6;
      if (span.from_s >= from) ctx.fillRect(left, bbox.top, devicePixelRatio, bbox.height);
    }
    ctx.restore();
  }

  point() {
    const { left } = this.plot.cursor, time = left >= 0 ? this.plot.posToVal(left, "x") : null;
    this.drawn.forEach(({ columns: [times, ...bounds] }, k) => {
      const at = d3.bisectCenter(times, time), [trueHigh, trueLow, high, low] = bounds.map((column) => column[at] ?? null);
      const [truth, received] = [[trueLow, trueHigh], [low, high]].map((ends) => [...new Set(ends.map(rounded))].join(" to "));
      this.values[k].textContent = time === null ? "" : truth === received ? received : `${received} (true ${truth})`;
    });
    if (time !== null) this.viewer.onpoint?.(time);
  }

  select() {
    const { left, width } = this.plot.select;
    if (width > 0) this.viewer.zoom([left, left + width].map((at) => this.plot.posToVal(at, "x")));
    for (const { plot } of this.viewer.panels) plot.setSelect({ width: 0, height: 0 }, false);
  }
}
