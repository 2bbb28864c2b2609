// One plot of harmonics: a stem for what was received of each phase, before a pale bar for the truth.

const SPECTRUM_DECADES = 5;

class SpectrumPanel extends Framed {
  constructor(spec) {
    super(spec);
    this.spec = spec;
  }

  draw(spectrum) {
    const { curves } = this.spec;
    const sides = ["truth", "received"].flatMap((side) => curves.map(({ signal }) => unpacked(spectrum.signals[signal][side])));
    const orders = d3.range(d3.max(sides, (values) => values.length));
    this.top = 10 ** Math.ceil(Math.log10(d3.max(sides, (values) => d3.max(values)) || 1) + 0.05);
    this.fill(() => this.options(), [orders, ...sides.map((values) => orders.map((k) => values[k] || null))]);
  }

  options() {
    const { curves } = this.spec, floor = () => this.top / 10 ** SPECTRUM_DECADES;
    const side = (isTruth) => curves.map(({ colour }, k) => {
      const width = isTruth ? 0.26 : 0.1;
      const starts = { unit: 1, values: (plot) => plot.data[0].map((order) => order + 0.27 * (k - (curves.length - 1) / 2) - width / 2) };
      const paths = uPlot.paths.bars({ disp: { x0: starts, size: { unit: 1, values: () => [width] } } });
      return { fill: isTruth ? paled(colour) : colour, width: 0, paths, points: { show: false }, fillTo: floor };
    });
    const decades = () => d3.range(SPECTRUM_DECADES + 1).map((k) => floor() * 10 ** k);
    const point = ({ cursor: { idx }, data }) => curves.forEach((_, k) => {
      this.values[k].textContent = idx === null ? "" : `${k ? "" : `order ${idx}: `}${rounded(data[1 + curves.length + k][idx] ?? 0)}`;
    });
    return {
      scales: { x: { time: false, range: (plot) => [-0.6, plot.data[0].length - 0.4] }, y: { distr: 3, range: () => [floor(), this.top] } },
      axes: [
        { ...AXIS_STYLE, size: 14, incrs: [1, 2, 5, 10], space: 22, grid: { show: false } },
        { ...valueAxis(), splits: decades, filter: (_, ticks) => ticks, values: (_, ticks) => ticks.map(d3.format(".1~s")) },
      ],
      series: [{}, ...side(true), ...side(false)],
      cursor: { y: false, points: { show: false }, drag: { x: false } },
      hooks: { setCursor: [point] },
    };
  }
}
