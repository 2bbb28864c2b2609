// The rows above a viewer's plots: verdicts, events and attacks, and where every sample is kept.

const LABEL_GAP_PX = 10, MOST_PARTS_A_ROW = 400;

// Puts each span on the first row that has room for its label. One that finds none loses the label.
function inLanes(spans, x, width, count) {
  const lanes = d3.range(count).map(() => ({ end: -Infinity, parts: [] }));
  for (const span of count ? spans : []) {
    const left = x(span.from_s), right = x(span.until_s ?? Infinity), room = textWidth(span.label) + LABEL_GAP_PX;
    const start = left + room > width ? Math.max(left - room, 0) : left;
    const open = lanes.filter((lane) => lane.end <= start), free = open.find((lane) => !lane.lasts) ?? open[0];
    const lane = free ?? d3.least(lanes, (own) => own.end);
    lane.lasts ||= span.until_s === null;
    lane.parts.push({ span, left, right, label: free ? span.label : "", indent: start - left });
    lane.end = Math.max(lane.end, free ? start + room : 0, span.until_s === null ? left : right);
  }
  return lanes.map((lane) => lane.parts);
}

// Draws the rows, and returns how many events and attacks have no label.
function drawLanes(holder, viewer, bands, kept) {
  const [from, until] = viewer.range, width = Math.max(holder.clientWidth - AXIS_PX - RIGHT_PX, 50);
  const x = d3.scaleLinear([from, until], [0, width]).clamp(true);
  const band = (spans) => spans.filter(viewer.shows).map((span) => {
    const left = x(span.from_s), right = x(span.until_s ?? Infinity);
    return { span, left, right, label: textWidth(span.label) + LABEL_GAP_PX < right - left ? span.label : "", indent: 0 };
  });
  const lanes = inLanes(viewer.spans, x, width, viewer.lanes).filter((parts) => parts.length || viewer.isLive);
  const rows = [
    ...bands.flatMap(({ name, owner, spans }, k) => [
      ...(owner && owner !== bands[k - 1]?.owner ? [{ name: owner, kind: "owner", parts: [] }] : []),
      { name, kind: "band", parts: band(spans) },
    ]),
    ...lanes.map((parts, k) => ({ name: k ? "" : "Events", kind: "events", parts })),
    ...(kept.length ? [{ name: "Samples", kind: "band", parts: band(kept) }] : []),
  ];
  const row = d3.select(holder).selectAll(".lane").data(rows)
    .join((enter) => enter.append(() => make("div", {}, make("span"), make("div"))))
    .attr("class", ({ kind }) => `lane ${kind}`);
  row.select("span").text(({ name }) => name);
  row.select("div").selectAll("button").data(({ parts }) => parts.filter((part, k) => parts.length < MOST_PARTS_A_ROW || part.label || Math.floor(part.left) !== Math.floor(parts[k + 1]?.left)))
    .join("button")
    .attr("type", "button")
    .attr("class", ({ span }) => span.style + (span.from_s < from ? " begun" : ""))
    .attr("title", ({ span }) => `${stretch(span.from_s, span.until_s)}: ${span.text}`)
    .attr("tabindex", ({ label }) => (label ? 0 : -1))
    .style("left", ({ left }) => `${left}px`)
    .style("width", ({ left, right }) => `${Math.max(right - left, 2)}px`)
    .on("click", (_, { span }) => viewer.zoomTo(span))
    .selectAll("span").data((part) => [part]).join("span")
    .style("margin-left", ({ indent }) => `${indent}px`)
    .text(({ label }) => label);
  return lanes.flat().filter((part) => !part.label).length;
}
