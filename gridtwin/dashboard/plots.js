// One small canvas plot of true against received. Rows are [time, ...true, ...received].

const COLOURS = ["#0b6bcb", "#e07b00", "#1a9850"];
const MARGIN = { left: 52, right: 10, top: 24, bottom: 20 };
const LEAST_SPAN_PU = 0.04;

function ticks(low, high, most) {
  const rough = (high - low) / most, decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const digits = Math.min(Math.max(-Math.floor(Math.log10(step) + 1e-9), 0), 20);
  const first = Math.ceil(low / step), count = Math.floor(high / step) - first + 1;
  return Array.from({ length: count }, (_, k) => [(first + k) * step, ((first + k) * step).toFixed(digits)]);
}

export class Plot {
  // Each curve has a name, a column and a full scale. Values are shown times `factor`.
  constructor(title, curves, factor, isWave) {
    Object.assign(this, { title, curves, factor, isWave, range: null });
    this.canvas = document.createElement("canvas");
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute("aria-label", title);
  }

  // The range holds still until the curves leave it, or shrink to well under it.
  fit(rows, width) {
    let low = Infinity, high = -Infinity;
    for (const row of rows) {
      for (const { column } of this.curves) {
        for (const value of [row[1 + column], row[1 + width + column]]) {
          if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
        }
      }
    }
    if (low > high) return this.range ?? [-1, 1];
    const middle = (low + high) / 2;
    const half = 0.62 * Math.max(high - low, LEAST_SPAN_PU * this.curves[0].scale, 1e-6 * Math.abs(middle));
    const [oldLow, oldHigh] = this.range ?? [0, 0];
    if (low < oldLow || high > oldHigh || 3.5 * half < oldHigh - oldLow || !this.range) {
      this.range = [middle - half, middle + half];
    }
    return this.range;
  }

  draw(allRows, from, until) {
    const { canvas } = this, [w, h] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [w * devicePixelRatio, h * devicePixelRatio];
    const pen = canvas.getContext("2d"), rows = allRows.filter((row) => from <= row[0] && row[0] <= until);
    const width = ((rows[0]?.length ?? 1) - 1) / 2;
    const [low, high] = this.fit(rows, width).map((value) => value * this.factor);
    const right = w - MARGIN.right, bottom = h - MARGIN.bottom;
    const x = (t) => MARGIN.left + ((t - from) / (until - from)) * (right - MARGIN.left);
    const y = (value) => bottom - ((value - low) / (high - low)) * (bottom - MARGIN.top);
    const write = (text, atX, atY, align, colour = "#5b6675") => {
      Object.assign(pen, { textAlign: align, fillStyle: colour }).fillText(text, atX, atY);
    };
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle", strokeStyle: "#e6eaef", lineJoin: "round" });
    for (const [value, text] of ticks(low, high, Math.max((bottom - MARGIN.top) / 24, 2))) {
      pen.moveTo(MARGIN.left, y(value));
      pen.lineTo(right, y(value));
      write(text, MARGIN.left - 6, y(value), "right");
    }
    const [origin, scale, unit] = this.isWave ? [from, 1000, "ms"] : [0, 1, "s"];
    for (const [value, text] of ticks((from - origin) * scale, (until - origin) * scale, 5)) {
      const at = x(origin + value / scale);
      pen.moveTo(at, MARGIN.top);
      pen.lineTo(at, bottom);
      if (at < right - 10) write(`${text} ${unit}`, at, bottom + 11, "center");
    }
    pen.stroke();
    pen.font = "600 12px system-ui, sans-serif";
    write(this.title, MARGIN.left, 11, "left", "#1c2430");
    this.curves.forEach(({ name }, k) => {
      if (this.curves.length > 1) write(name, right - 16 * (this.curves.length - 1 - k), 11, "right", COLOURS[k]);
    });
    for (const [offset, lineWidth, globalAlpha] of [[1, 4.5, 0.25], [1 + width, 1.3, 1]]) {
      this.curves.forEach(({ column }, k) => {
        Object.assign(pen, { lineWidth, globalAlpha, strokeStyle: COLOURS[k] }).beginPath();
        for (const row of rows) pen.lineTo(x(row[0]), y(row[offset + column] * this.factor));
        pen.stroke();
      });
    }
  }
}
