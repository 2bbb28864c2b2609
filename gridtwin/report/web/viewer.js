// The waveform viewer: stacked panels over one time axis, and a note on what they leave out.

const STYLES = ["fault", "open", "closed", "change", "attack"];
const CYCLES_BEFORE = 2, CYCLES_AFTER = 10, SHORTEST_S = 1e-6;

// An attack on one sensor's link is no part of another's story.
const spansOn = (conditions, sensors) => conditions.filter(({ items }) => (
  !items.some((id) => id.startsWith("sensor:")) || sensors.some((name) => items.includes(`sensor:${name}`))));

class Viewer {
  static count = 0;

  // `onview` is told the name of a view that is chosen, and `onpoint` the time that is pointed at.
  constructor(element, { isLive = false, lanes = 4, onview, onpoint } = {}) {
    Object.assign(this, { element, isLive, lanes, onview, onpoint, key: `viewer${Viewer.count++}`, zoomed: null, panels: [] });
    const style = getComputedStyle(element);
    this.colours = Object.fromEntries(STYLES.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    this.tabs = make("span", { className: "tabs" });
    this.times = make("select", { ariaLabel: "Time of the spectrum", hidden: true, onchange: () => this.draw() });
    this.zooms = make("span", { className: "zooms" },
      button("+", () => this.move(0, 0.5), "Zoom in"), button("−", () => this.move(0, 2), "Zoom out"),
      button("‹", () => this.move(-0.4, 1), "Earlier"), button("›", () => this.move(0.4, 1), "Later"),
      button(isLive ? "Live" : "All", () => this.zoom(null)));
    this.rows = make("div", { className: "lanes" });
    this.plots = make("div", { className: "plots", role: "group", ariaLabel: "Plots. Plus, minus and the arrow keys zoom and move them." });
    this.note = make("p", { className: "note" });
    onKeys(this.plots, {
      "+": () => this.move(0, 0.5), "-": () => this.move(0, 2), 0: () => this.zoom(null),
      ArrowLeft: () => this.move(-0.2, 1), ArrowRight: () => this.move(0.2, 1),
    });
    element.classList.add("viewer");
    element.append(make("div", { className: "tools" }, this.tabs, this.times, this.zooms), this.rows, this.plots, this.note);
    element.viewer = this;
    new ResizeObserver(() => requestAnimationFrame(() => this.shown && this.draw())).observe(this.plots);
  }

  // Takes `signals` by name or packed `tracks`, `views`, `from_s`, `until_s`, `cycle_s`, and any `spans` and `bands`.
  show(shown) {
    this.shown = { spans: [], bands: [], signals: shown.signals ?? Signal.byName(shown.tracks), ...shown };
    this.choose(shown.view ?? this.view?.name);
  }

  choose(name) {
    const { views } = this.shown;
    this.view = views.find((view) => view.name === name && view.panels) ?? views.find((view) => view.panels);
    d3.select(this.tabs).selectAll("button").data(views.length > 1 ? views : []).join("button")
      .attr("type", "button").attr("aria-pressed", (view) => view === this.view).text((view) => view.name)
      .on("click", (_, view) => (this.onview ? this.onview(view.name) : this.choose(view.name)));
    const { panels, spectra } = this.view, layout = JSON.stringify([panels, Boolean(spectra)]);
    if (layout !== this.layout) {
      this.panels.forEach(({ plot }) => plot?.destroy());
      this.panels = panels.map((spec, k) => (spectra ? new SpectrumPanel(spec) : new Panel(spec, this, k === panels.length - 1)));
      this.plots.replaceChildren(...this.panels.map((panel) => panel.element));
      this.plots.classList.toggle("few", panels.length < 4);
      this.layout = layout;
    }
    d3.select(this.times).selectAll("option").data(spectra ?? []).join("option").text((x) => `${x.name}, up to ${seconds(x.until_s)}`);
    this.times.hidden = this.isLive || !spectra?.length;
    this.zooms.hidden = this.rows.hidden = Boolean(spectra);
    this.draw();
  }

  get whole() {
    return [this.shown.from_s, Math.max(this.shown.until_s, this.shown.from_s + SHORTEST_S)];
  }

  get range() {
    return this.zoomed ?? this.whole;
  }

  shows = (span) => span.from_s <= this.range[1] && (span.until_s ?? Infinity) >= this.range[0];

  zoom(range) {
    const [start, end] = this.whole, length = range && Math.max(range[1] - range[0], SHORTEST_S);
    const from = range && Math.max(Math.min(range[0], end - length), start);
    this.zoomed = range && length < end - start ? [from, from + length] : null;
    this.draw();
  }

  move(shift, factor) {
    const [from, until] = this.range, middle = (from + until) / 2 + shift * (until - from), half = (factor * (until - from)) / 2;
    this.zoom([middle - half, middle + half]);
  }

  // Shows how a span begins, or all of a stretch whose samples are kept.
  zoomTo({ from_s, until_s, style }) {
    const { cycle_s } = this.shown;
    this.zoom(style === "kept" ? [from_s, until_s] : [from_s - CYCLES_BEFORE * cycle_s, from_s + CYCLES_AFTER * cycle_s]);
    this.onpoint?.(from_s);
  }

  draw() {
    const notes = this.view.spectra ? this.drawSpectra() : this.drawCurves();
    this.note.textContent = this.note.title = notes.filter(Boolean).join(" ");
  }

  drawSpectra() {
    const spectrum = this.view.spectra[Math.max(this.times.selectedIndex, 0)];
    if (!spectrum) return ["There is not a whole cycle to take a spectrum of."];
    this.panels.forEach((panel) => panel.draw(spectrum));
    const { cycles, f_hz, until_s } = spectrum;
    return [`Harmonics of ${f_hz.toFixed(2)} Hz over ${cycles} cycle${cycles > 1 ? "s" : ""} up to ${seconds(until_s)}. What lies between the orders is left out.`];
  }

  drawCurves() {
    const { signals, spans, bands, cycle_s } = this.shown, first = signals.get(this.view.panels[0].curves[0].signal);
    const kept = (first.track.bin ? first.track.windows : []).map(([start, end]) => (
      { from_s: first.time(start), until_s: first.time(end - 1), style: "kept", label: "every sample", text: "this page holds every sample" }));
    this.spans = spans.filter(this.shows);
    const unlabelled = drawLanes(this.rows, this, bands, kept);
    const drawn = this.panels.flatMap((panel) => panel.draw(signals, cycle_s));
    const binS = d3.max(drawn, (x) => x.binS), isKept = drawn.every((x) => x.isKept);
    return [
      this.isLive && this.zoomed && "Held while zoomed.",
      this.view.note,
      binS > 0 && `Bands are envelopes: the lowest and highest value in steps of up to ${d3.format(".3~s")(binS).replace(/(\D?)$/, " $1s")}.`,
      binS > 0 && (isKept ? "Zoom in for every sample." : "To stay small, this page holds every sample only where the row Samples shows it."),
      drawn.some((x) => x.isDotted) && "The dots are too few to draw a wave through.",
      !binS && !this.view.note && "Every sample is drawn.",
      unlabelled > 0 && !this.isLive && `${unlabelled} events have no room for a label; zoom in, or point at them.`,
    ];
  }
}
