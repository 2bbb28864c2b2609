// Small helpers that the widgets share. Names from files only ever go in as text nodes.
"use strict";

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const button = (text, onclick, ariaLabel = null) =>
  make("button", { type: "button", onclick, ariaLabel, title: ariaLabel ?? "" }, text);
const seconds = (t) => `${+t.toFixed(6)} s`;
const stretch = (from, until) => (until === null ? `from ${seconds(from)}` : until === from ? `at ${seconds(from)}` : `${+from.toFixed(6)} to ${seconds(until)}`);
const rounded = (value) => (value === null || Number.isNaN(value) ? "none" : d3.format(",.5~g")(value));

const textWidth = (() => {
  const pen = document.createElement("canvas").getContext("2d"), known = new Map();
  pen.font = "600 11px system-ui, sans-serif";
  return (text) => known.get(text) ?? known.set(text, pen.measureText(text).width).get(text);
})();

// A text box that offers these names. It calls back with the position of the one that is meant.
function searchBox(names, found, properties) {
  const list = make("datalist", { id: `names${searchBox.count++}` }, ...names.map((value) => make("option", { value })));
  const input = make("input", { type: "search", autocomplete: "off", ...properties });
  const folded = names.map((name) => name.toLowerCase());
  const position = () => {
    const text = input.value.trim().toLowerCase();
    const tests = [(name) => name === text, (name) => name.endsWith(` ${text}`), (name) => name.includes(text)];
    return text ? (tests.map((test) => folded.findIndex(test)).find((k) => k >= 0) ?? -1) : -1;
  };
  let searched;
  const search = () => {
    const k = position();
    input.setCustomValidity(k < 0 && input.value ? "Nothing has this name." : "");
    if (k >= 0) input.value = names[k];
    searched = input.value;
    found(k);
  };
  input.setAttribute("list", list.id);
  input.oninput = () => {
    searched = null;
    input.setCustomValidity("");
  };
  input.onchange = () => input.value !== searched && search();
  input.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    search();
    input.reportValidity();
  };
  return [input, list];
}
searchBox.count = 0;

// Calls the action of a key that is pressed while the element itself has the focus.
function onKeys(element, actions) {
  element.tabIndex = 0;
  element.addEventListener("keydown", (event) => {
    const action = actions[event.key === "=" ? "+" : event.key];
    if (!action || event.target !== element || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}
