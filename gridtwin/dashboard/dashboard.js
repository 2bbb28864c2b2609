// Text from the server goes in as text nodes. Only the diagram is markup, and the server escapes it.

import { Plot } from "./plots.js";

const byId = (id) => document.getElementById(id);
const about = JSON.parse(byId("about").textContent);
const sensors = new Map(about.sensors), names = [...sensors.keys()];
const WAVE_WIDTH = 13, MEAN_WIDTH = 21, RETRY_MS = 1000;
const PANELS = [
  ["Phase voltage (V)", { va_v: "a", vb_v: "b", vc_v: "c" }, 1, true],
  ["Current (A)", { ia_a: "a", ib_a: "b", ic_a: "c" }, 1, true],
  ["Line voltage, RMS (V)", { v_v: "" }, 1],
  ["DC voltage (V)", { vdc_v: "" }, 1],
  ["DC current (A)", { idc_a: "" }, 1],
  ["Frequency (Hz)", { f_hz: "" }, 1],
  ["Active power (kW)", { p_w: "" }, 1e-3],
  ["Reactive power (kvar)", { q_var: "" }, 1e-3],
  ["Charge (%)", { soc_pu: "" }, 100],
];
const DROPS = ["short", "invalid", "repeated", "reordered", "late", "strangers"];

let socket, chosen, plots, means, drawn, rare = {}, isPaused = false;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const row = (properties, ...cells) => make("tr", properties, ...cells.map((cell) => make("td", {}, cell)));
const send = (message) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(message));
const order = (kind, value) => send({ order: kind, value });
const ask = () => send({ sensor: chosen, after_s: means.at(-1)?.[0], number: rare.number });

function tell(id, text) {
  Object.assign(byId(id), { textContent: text ?? "", hidden: !text });
}

function decoded(text, width) {
  const values = new Float64Array(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
  return Array.from({ length: values.length / width }, (_, k) => values.subarray(k * width, (k + 1) * width));
}

function choose(name) {
  if (name === chosen) return;
  const channels = sensors.get(name);
  [chosen, means, byId("chosen").textContent] = [name, [], name];
  plots = PANELS.filter(([, wanted]) => Object.keys(wanted)[0] in channels).map(([title, wanted, factor, isWave]) => {
    const curves = Object.entries(wanted).map(([key, label]) => ({ name: label, column: channels[key][0], scale: channels[key][1] }));
    return new Plot(title, curves, factor, isWave);
  });
  byId("plots").replaceChildren(...plots.map((plot) => plot.canvas));
  sensorRows.forEach((line, k) => line.classList.toggle("chosen", names[k] === name));
}

function showPlots(frame) {
  const waves = decoded(frame.waves, WAVE_WIDTH);
  const from = Math.max(frame.time_s - about.trend_s, 0);
  means = [...(frame.is_fresh ? [] : means), ...decoded(frame.means, MEAN_WIDTH)].filter(([t]) => t >= from);
  // Ending on a whole cycle makes a steady wave stand still, as a scope's trigger does.
  const end = Math.floor((waves.at(-1)?.[0] ?? 0) / about.cycle_s) * about.cycle_s + 1e-9;
  for (const plot of plots) {
    if (plot.isWave) plot.draw(waves, end - about.wave_s - 2e-9, end);
    else plot.draw(means, from, Math.max(frame.time_s, from + 5));
  }
}

function showReadings(newest) {
  const read = (name, channel) => newest[names.indexOf(name)][sensors.get(name)[channel]?.[0]] ?? null;
  const fixed = (value, factor, digits) => (value === null ? "" : (Number((value * factor).toFixed(digits)) + 0).toFixed(digits));
  names.forEach((name, k) => {
    const texts = [
      fixed(read(name, "v_v") ?? read(name, "vdc_v"), 1, 1),
      fixed(read(name, "f_hz"), 1, 3),
      fixed(read(name, "p_w"), 1e-3, 1),
      fixed(read(name, "q_var"), 1e-3, 1),
    ];
    texts.forEach((text, column) => (sensorRows[k].cells[column + 1].textContent = text));
  });
  byId("stores").replaceChildren(...about.stores.map((name) => {
    const charge = read(name, "soc_pu"), power = fixed(read(name, "p_w"), 1e-3, 0);
    const flow = power > 0 ? `gives ${power} kW` : power < 0 ? `takes ${-power} kW` : "idle";
    return row({}, name, make("meter", { value: charge ?? 0, low: 0.15, optimum: 1 }), `${fixed(charge, 100, 1)}%`, flow);
  }));
}

function showRare() {
  if (rare.diagram !== drawn) byId("diagram").innerHTML = drawn = rare.diagram;
  sensorRows.forEach((line, k) => line.classList.toggle("attack", rare.attacked.includes(names[k])));
  byId("log").replaceChildren(...rare.log.map(([t, kind, text]) => row({ className: kind }, `${t.toFixed(2)} s`, text)));
  const cards = rare.verdicts.map(({ state, title, detail, is_attacked }) => make(
    "div", { className: `verdict ${state}` },
    make("strong", {}, title), is_attacked ? make("span", { className: "pill attack" }, "data under attack") : "", make("p", {}, detail),
  ));
  if (cards.length) byId("verdicts").replaceChildren(...cards);
}

function showHealth({ health, pacing, reached_speed }) {
  const lines = { speed: `${Math.max(reached_speed, 0).toFixed(2)}×` };
  if (pacing) {
    lines["missed ticks"] = `${pacing.missed} of ${pacing.ticks}`;
    lines["median lateness"] = `${(1e6 * pacing.median_lateness_s).toFixed(0)} µs`;
  }
  if (health) {
    const dropped = DROPS.filter((kind) => health[kind]).map((kind) => `${health[kind]} ${kind}`);
    Object.assign(lines, { peer: health.state, sent: health.sent, received: health.received, lost: health.lost });
    Object.assign(lines, { dropped: dropped.join(", ") || 0, silences: health.silences });
  }
  byId("health").replaceChildren(...Object.entries(lines).map(([name, text]) => make(
    "div", { className: text === "silent" ? "attack" : "" }, make("dt", {}, name), make("dd", {}, String(text)),
  )));
}

function showState(state) {
  Object.assign(byId("state"), { textContent: state, className: `pill ${state.replace(" ", "-")}` });
}

function show(frame) {
  const peer = frame.health?.state ?? "live";
  isPaused = frame.is_paused;
  showState(frame.failure ? "stopped" : isPaused ? "paused" : peer === "live" ? "running" : `peer ${peer}`);
  byId("clock").textContent = `${frame.time_s.toFixed(2)} s`;
  byId("pause").textContent = isPaused ? "Resume" : "Pause";
  if (document.activeElement !== byId("speed")) byId("speed").value = frame.speed;
  tell("failure", frame.failure);
  if (frame.rare) {
    rare = frame.rare;
    showRare();
  }
  showReadings(frame.newest);
  showHealth(frame);
  if (frame.sensor === chosen && (frame.is_fresh || means.length)) showPlots(frame);
}

function showFields() {
  byId("fields").replaceChildren(...about.menu[byId("action").value].fields.map(({ label, options, value }) => make(
    "label", {}, label,
    options ? make("select", {}, ...options.map(([text]) => make("option", {}, text))) : make("input", { type: "number", step: "any", value }),
  )));
}

function inject(event) {
  event.preventDefault();
  const { type, fields } = about.menu[byId("action").value], action = { type };
  byId("fields").querySelectorAll("select, input").forEach((input, k) => {
    if (fields[k].options) Object.assign(action, fields[k].options[input.selectedIndex][1]);
    else if (input.value) action[fields[k].key] = input.valueAsNumber;
  });
  if (action.sensor) choose(action.sensor);
  order("inject", action);
}

function connect() {
  socket = new WebSocket(new URL("live", location.href.replace("http", "ws")));
  socket.onopen = ask;
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if ("refusal" in message) return tell("refusal", message.refusal);
    requestAnimationFrame(() => {
      show(message);
      ask();
    });
  };
  socket.onclose = () => {
    showState("stopped");
    // The next run on this port may be another scenario's.
    setInterval(() => fetch(".").then(() => location.reload(), () => {}), RETRY_MS);
  };
}

const sensorRows = names.map((name) => row({ onclick: () => choose(name) }, make("button", {}, name), "", "", "", ""));
byId("sensors").tBodies[0].append(...sensorRows);
for (const group of new Set(about.menu.map((entry) => entry.group))) {
  const options = about.menu.flatMap((entry, k) => (entry.group === group ? [make("option", { value: k }, entry.label)] : []));
  byId("action").append(make("optgroup", { label: group }, ...options));
}
byId("action").onchange = showFields;
byId("inject").onsubmit = inject;
byId("pause").onclick = () => order("pause", !isPaused);
byId("speed").onchange = ({ target }) => order("speed", Number(target.value));
showFields();
choose(names[0]);
connect();
