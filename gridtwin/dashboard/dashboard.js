// Asks the server for frames, and shows them. Text from the server goes in as text nodes.

const byId = (id) => document.getElementById(id);
const about = JSON.parse(byId("about").textContent);
const sensors = new Map(about.sensors), names = [...sensors.keys()];
const RETRY_MS = 1000, TRY_LATER = 1013, WIDE_COLUMNS = 9;
const DROPS = ["short", "invalid", "repeated", "reordered", "late", "strangers"];

let socket, chosen, view, speed, rare = {}, isPaused = false, hasEnded = false;

const send = (message) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(message));
const order = (kind, value) => send({ order: kind, value });
const ask = () => send({ sensor: chosen, view, number: rare.number, entries: log.count });
const row = (properties, ...cells) => make("tr", properties, ...cells.map((cell) => make("td", {}, cell)));
const remedy = ({ remedy: own }) => (own ? [button(own.label, (event) => event.detail < 2 && order(own.order, own.value))] : []);

function tell(id, text) {
  Object.assign(byId(id), { textContent: text ?? "", hidden: !text });
}

function choose(name) {
  if (name === chosen || hasEnded) return;
  byId("chosen").textContent = chosen = name;
  recent.zoomed = trend.zoomed = null;
  sensorRows.forEach((line, k) => line.classList.toggle("current", names[k] === name));
  const scrolled = byId("readings"), line = sensorRows[names.indexOf(name)];
  scrolled.scrollTop = Math.min(Math.max(scrolled.scrollTop, line.offsetTop + 50 - scrolled.clientHeight), line.offsetTop);
}

// Returns buttons for what can be done to an element.
function offer(item) {
  if (hasEnded) return [];
  const own = (rare.in_force ?? []).filter(({ items }) => items.includes(item.id));
  const nearest = item.nearest ? [make("span", { className: "note" }, `nearest sensor: ${item.nearest}`)] : [];
  return [...own.flatMap(remedy), ...form.offer(item), ...nearest];
}

function showPlots(frame) {
  const spans = spansOn(rare.spans, [chosen]);
  if (!recent.zoomed) recent.show({ ...frame.recent, spans });
  if (!trend.zoomed) trend.show({ ...frame.trend, spans });
}

function showReadings(newest) {
  const withPrefix = (value) => (value === null ? "" : Math.abs(value) < 0.05 ? "0.0" : Math.abs(value) < 1e4 ? value.toFixed(1) : d3.format(".4s")(value));
  names.forEach((name, k) => {
    const read = (channel) => newest[k][sensors.get(name)[channel]] ?? null, cells = sensorRows[k].cells, charge = read("soc_pu");
    const texts = [withPrefix(read("v_v") ?? read("vdc_v")), withPrefix(read("p_w")), withPrefix(read("q_var")), read("f_hz")?.toFixed(3) ?? ""];
    texts.forEach((text, column) => (cells[column + 1].textContent = text));
    if (charge === null) return;
    cells[3].append(make("meter", { value: charge, low: 0.15, optimum: 1, title: "state of charge" }));
    cells[4].append(`${(100 * charge).toFixed(1)}%`);
  });
}

function showRare(before) {
  const cards = rare.verdicts.map(({ state, title, detail, is_attacked }) => make(
    "div", { className: `verdict ${state}` },
    make("strong", {}, title), is_attacked ? make("span", { className: "pill attack" }, "data under attack") : "", make("p", {}, detail),
  ));
  if (cards.length) byId("verdicts").replaceChildren(...cards);
  // Buttons that were made anew at every verdict could not be clicked.
  if (JSON.stringify(rare.in_force) === JSON.stringify(before.in_force)) return;
  diagram.mark(rare.in_force);
  diagram.offer();
  sensorRows.forEach((line, k) => line.classList.toggle("attack", diagram.marks.has(`sensor:${names[k]}`)));
  const lines = rare.in_force.map((x) => make(
    "li", { className: x.style },
    make("span", {}, x.text, make("small", {}, `${stretch(+x.from_s.toFixed(3), x.until_s && +x.until_s.toFixed(3))}${x.until_s ? "" : ", and stays"}`)), ...remedy(x),
  ));
  byId("in-force").replaceChildren(...(lines.length ? lines : [make("li", { className: "quiet" }, "Nothing.")]));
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
    "div", { className: text === "silent" ? "bad" : "" }, make("dt", {}, name), make("dd", {}, String(text)),
  )));
}

function showState(state) {
  Object.assign(byId("state"), { textContent: state, className: `pill ${state.replace(" ", "-")}` });
}

function show(frame) {
  const peer = frame.health?.state ?? "live", before = rare;
  isPaused = frame.is_paused;
  showState(frame.failure ? "stopped" : isPaused ? "paused" : peer === "live" ? "running" : `peer ${peer}`);
  byId("clock").textContent = `${frame.time_s.toFixed(2)} s`;
  byId("pause").textContent = isPaused ? "Resume" : "Pause";
  if (frame.speed !== speed) byId("speed").value = speed = frame.speed;
  byId("save").disabled = Boolean(frame.is_saving);
  tell("saved", frame.saved);
  tell("failure", frame.failure);
  if (frame.rare) {
    rare = frame.rare;
    showRare(before);
  }
  log.add(frame.entries);
  showReadings(frame.newest);
  showHealth(frame);
  if (frame.sensor === chosen) showPlots(frame);
}

// Leaves the last plots and the log to be read, and nothing that looks as if it could still act.
function end() {
  hasEnded = true;
  showState("stopped");
  tell("notice", "The run has ended. This is its last state; the page reloads when another run starts here.");
  document.querySelectorAll("header :is(button, select), #inject *, #in-force button, #sensors button, .tabs button, .chosen button")
    .forEach((control) => (control.disabled = true));
  document.body.classList.add("ended");
  setInterval(() => fetch(".").then(() => location.reload(), () => {}), RETRY_MS);
}

function connect() {
  let last;
  socket = new WebSocket(new URL("live", location.href.replace("http", "ws")));
  socket.onopen = ask;
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if ("refusal" in message) return tell("refusal", message.refusal);
    last = message;
    requestAnimationFrame(() => {
      if (hasEnded) return;
      tell("notice", null);
      show(message);
      last = null;
      ask();
    });
  };
  socket.onclose = ({ code, reason }) => {
    if (last) show(last);
    if (code !== TRY_LATER) return end();
    showState("waiting");
    tell("notice", reason);
    setTimeout(connect, RETRY_MS);
  };
}

document.body.classList.toggle("wide", d3.max(about.items, (item) => item.x) > WIDE_COLUMNS);
const log = new Log(byId("log"));
const form = new InjectForm(about.menu, (action) => {
  if (action.sensor) choose(action.sensor);
  order("inject", action);
});
const diagram = new Diagram(byId("diagram"), about.items, (item) => choose(sensorOf(item) ?? chosen), offer);
const recent = new Viewer(byId("recent"), { isLive: true, lanes: 0, onview: (name) => ([view, recent.zoomed] = [name, null]) });
const trend = new Viewer(byId("trend"), { isLive: true, lanes: 1 });
const sensorRows = names.map((name) => row({ onclick: () => choose(name) }, make("button", { title: name }, name), "", "", "", ""));
byId("sensors").tBodies[0].append(...sensorRows);
byId("pause").onclick = () => order("pause", !isPaused);
byId("save").onclick = () => order("save", null);
byId("speed").onchange = ({ target }) => order("speed", Number(target.value));
choose(names[0]);
connect();
