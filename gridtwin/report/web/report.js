// Joins a run's diagram to its viewers: an element plots its sensor, and a time marks the diagram.

function showRun(run) {
  const byId = (id) => document.getElementById(id), { from_s, until_s, cycle_s, conditions, bands } = run;
  const common = { signals: Signal.byName(run.tracks), from_s, until_s, cycle_s };
  const heldAt = (t) => conditions.filter((x) => x.from_s <= t && t < (x.until_s ?? Infinity));
  const isAttacked = (sensor) => conditions.some(({ items }) => items.includes(`sensor:${sensor}`));
  let marked;

  function point(t) {
    const held = heldAt(t);
    byId("time").value = t;
    byId("moment").textContent = seconds(+t.toPrecision(6));
    if (marked && held.length === marked.length && held.every((x, k) => x === marked[k])) return;
    diagram.mark((marked = held));
    byId("in-force").replaceChildren(...(held.length
      ? held.map(({ style, text }) => make("li", { className: style }, text))
      : [make("li", {}, "Nothing is in force.")]));
  }

  function plot(name) {
    byId("sensor").value = name;
    viewer.show({ ...common, views: run.sensors.find((sensor) => sensor.name === name).views, spans: spansOn(conditions, [name]), bands });
  }

  function offer({ sensors, nearest }) {
    if (!sensors.length) return [nearest ? `It has no sensor, so the nearest is plotted: ${nearest}.` : "No sensor is near it."];
    return sensors.length > 1 ? sensors.map((name) => button(`Plot ${name}`, () => plot(name))) : [`Plotted below: ${sensors[0]}.`];
  }

  const viewer = new Viewer(byId("waveforms"), { onpoint: point });
  byId("diagram").style.setProperty("--rows", d3.max(run.items, (item) => item.y));
  const diagram = new Diagram(byId("diagram"), run.items, (item) => plot(sensorOf(item) ?? byId("sensor").value), offer);
  byId("diagram").after(diagram.legend());
  byId("sensor").append(...run.sensors.map(({ name }) => make("option", { value: name }, isAttacked(name) ? `${name} (attacked)` : name)));
  byId("sensor").onchange = ({ target }) => plot(target.value);
  Object.assign(byId("time"), { min: from_s, max: until_s, oninput: ({ target }) => point(target.valueAsNumber) });

  const weight = (t) => d3.sum(heldAt(t), ({ style }) => (style === "change" ? 0.01 : style === "fault" ? 2 : 1));
  const busiest = d3.greatest(conditions.slice(0, 500).map((x) => Math.max(x.from_s, from_s)), weight) ?? until_s;
  const faulted = run.items.find((item) => heldAt(busiest).some((x) => x.style !== "change" && x.items.includes(item.id)));
  const names = run.sensors.map(({ name }) => name);
  point(busiest);
  plot(run.observed[0] ?? names.find(isAttacked) ?? sensorOf(faulted) ?? names[0]);
  run.overviews.forEach((view, k) => {
    const sensors = view.panels.flatMap(({ curves }) => curves.map(({ signal }) => signal.replace(/^expected |\..*/g, "")));
    new Viewer(byId(`overview${k}`), { onpoint: point }).show({ ...common, views: [view], spans: spansOn(conditions, sensors) });
  });
}
