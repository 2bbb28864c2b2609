// The log, with its newest line on top. A line that repeats counts up, and opens to list every time.

class Log {
  constructor(table) {
    Object.assign(this, { table, count: 0, lines: [] });
  }

  add(entries) {
    for (const [number, t, kind, text] of entries) {
      const line = (this.lines[number] ??= this.begin(t, kind, text)), entry = `${t.toFixed(2)} s: ${text}`;
      line.entries.push(entry);
      if (line.entries.length === 2) line.cell.replaceChildren(line.details);
      line.repeats.textContent = ` ${line.entries.length} times, last at ${t.toFixed(2)} s`;
      if (line.details.open) line.list.append(make("li", {}, entry));
    }
    this.count += entries.length;
  }

  begin(t, kind, text) {
    const line = { entries: [], cell: make("td", {}, text), repeats: make("small"), list: make("ul") };
    const ontoggle = () => line.list.replaceChildren(...line.entries.map((entry) => make("li", {}, entry)));
    line.details = make("details", { ontoggle }, make("summary", {}, text, line.repeats), line.list);
    this.table.prepend(make("tr", { className: kind }, make("td", {}, `${t.toFixed(2)} s`), line.cell));
    return line;
  }
}
