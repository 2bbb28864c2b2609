// The form that injects an event or an attack, built from dashboard/menu.py's entries.

const LONGEST_PLAIN_LIST = 15, DOUBLE_CLICK_MS = 700;

// Each control has its `element`s, and `keys`, which returns what it adds to the action.
function numberControl({ key, value, blank }) {
  const input = make("input", { type: "number", step: "any", value: value ?? "", required: !blank, placeholder: blank ?? "" });
  return { elements: [input], keys: () => (input.value ? { [key]: input.valueAsNumber } : {}) };
}

function choiceControl(options, itemId, onchange) {
  let chosen = Math.max(options.findIndex(([, , id]) => id && id === itemId), 0);
  const texts = options.map(([text]) => text), keys = () => options[chosen][1], variant = () => options[chosen][3];
  const found = (k) => {
    chosen = Math.max(k, 0);
    onchange();
  };
  if (texts.length > LONGEST_PLAIN_LIST) {
    const elements = searchBox(texts, found, { required: true, value: texts[chosen], onfocus: ({ target }) => target.select() });
    return { elements, keys, variant };
  }
  const select = make("select", { onchange: () => found(select.selectedIndex) }, ...texts.map((text) => make("option", {}, text)));
  select.selectedIndex = chosen;
  return { elements: [select], keys, variant };
}

class InjectForm {
  constructor(menu, oninject) {
    const [form, action, fields] = ["inject", "action", "fields"].map((id) => document.getElementById(id));
    Object.assign(this, { menu, form, action, fields, sentAt: -Infinity });
    for (const [label, entries] of d3.group(menu, ({ group }) => group)) {
      action.append(make("optgroup", { label }, ...entries.map((entry) => make("option", { value: menu.indexOf(entry) }, entry.label))));
    }
    action.onchange = () => this.fill();
    form.onsubmit = (event) => {
      event.preventDefault();
      const wanted = Object.assign({}, menu[action.value].keys, ...this.controls.map((control) => control.keys()));
      const isRepeat = JSON.stringify(wanted) === this.sent && event.timeStamp < this.sentAt + DOUBLE_CLICK_MS;
      [this.sent, this.sentAt] = [JSON.stringify(wanted), event.timeStamp];
      if (!isRepeat) oninject(wanted);
    };
    this.fill();
  }

  // Returns a button for each entry that can act on an item, which fills the form for it.
  offer(item) {
    const isAbout = (entry) => entry.fields.some(({ options }) => options?.some(([, , id]) => id === item.id));
    const fits = ({ keys }) => keys.type !== "breaker" || (keys.state === "closed") === Boolean(item.is_open);
    return this.menu.flatMap((entry, k) => (isAbout(entry) && fits(entry) ? [button(`${entry.label}…`, () => {
      this.action.value = k;
      this.fill(item.id);
      this.form.querySelector("button").focus();
    })] : []));
  }

  fill(itemId) {
    const { fields } = this.menu[this.action.value], labels = fields.map(() => make("label"));
    const put = (k) => {
      const field = fields[k], options = field.options ?? field.variants?.[this.controls[k - 1].variant()];
      const onchange = () => fields[k + 1]?.variants && put(k + 1);
      this.controls[k] = options ? choiceControl(options, itemId, onchange) : numberControl(field);
      labels[k].replaceChildren(field.label, ...this.controls[k].elements);
    };
    this.controls = [];
    fields.forEach((_, k) => put(k));
    this.fields.replaceChildren(...labels);
    document.getElementById("refusal").hidden = true;
  }
}
