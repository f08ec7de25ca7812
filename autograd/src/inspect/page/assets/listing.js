// The listing with the graph beside it. Only the rows in view are drawn, so length costs nothing.
const rowHeightOf = tape => tape.rows.length > 12 ? 30 : 46;

// Neighbours differ in hue, and none is the orange of backward.
function moduleColour(tape, name, lightness) {
  tape.modules ??= [...new Set(tape.rows.map(row => row.module).filter(Boolean))];
  return `hsl(${[100, 215, 290, 55, 180, 250][tape.modules.indexOf(name) % 6]} 45% ${lightness}%)`;
}

function moduleCell(tape, row, isTop) {
  const cell = make("span", "module");
  if (!row.module) return cell;
  if (isTop || tape.rows[row.at - 1]?.module !== row.module) cell.append(make("bdi", "", row.module));
  Object.assign(cell.style, {background: moduleColour(tape, row.module, 93), borderColor: moduleColour(tape, row.module, 55)});
  cell.title = row.module;
  return cell;
}

function codeCell(row) {
  const {entry, tensors} = row;
  const shapes = tensors.length > 1 ? counted(tensors.length, "output") : shapeText(tensors[0].shape);
  const parts = entry
    ? [make("span", "name", `${entry.name} = `), make("b", "", entry.op),
       make("span", "arguments", `(${entry.brief})`), shapes && make("span", "shapes", ` → ${shapes}`),
       entry.twin && make("span", "tag", "twin")]
    : [make("b", "source", tensors[0].name),
       make("span", "shapes", `${shapes && " " + shapes} ${tensors[0].leaf ? "leaf" : "from earlier"}`)];
  const cell = make("span", "code", ...parts);
  cell.title = cell.textContent.slice(0, 1000);
  return cell;
}

function rowElement(tape, row, step, isTop) {
  const made = step >= (row.forward ?? 0);
  const current = tape.rowAt(step);
  const released = step >= row.backward;
  const several = row.tensors.length > 1 ? "…" : "";
  const values = made ? row.tensors.map(tensor => tape.sketch(tensor.value)) : [];
  const value = values.find(isBroken) ?? values[0];
  const gradients = row.tensors.map(tensor => tape.gradientAt(tensor, step)).filter(g => g.sketch);
  const gradient = gradients.find(g => isBroken(g.sketch)) ?? gradients[0];
  const element = make(
    "div", `row ${made ? "" : "future"} ${row === current ? "current" : row.readers.has(current) ? "read" : ""}`,
    moduleCell(tape, row, isTop), make("span", "lanes"), codeCell(row),
    make("span", `value ${isBroken(value) ? "broken" : ""}`, value && briefText(value, tape.isTiny) + several),
    make("span", "saves", made && row.entry?.saved.length > 0 &&
         make("span", released ? "released" : "held", bytesText(row.entry.savedBytes))),
    make("span", `gradient ${isBroken(gradient?.sketch) ? "broken" : ""}`,
         gradient?.of > 1 && make("small", "", `${gradient.shares}/${gradient.of} `),
         gradient && briefText(gradient.sketch, tape.isTiny) + (gradients.length > 1 ? "…" : "")));
  const target = row.entry ? row : [...row.readers][0];
  element.onclick = () => goTo(step >= tape.seedStep ? target.backward : target.forward);
  return element;
}

function drawGraph(tape, step, first, last) {
  const rowHeight = rowHeightOf(tape);
  const gap = Math.min(1.2 * rowHeight, 125 / tape.lanes);
  const x = row => 22 + gap * row.lane;
  const y = row => rowHeight * (row.at - first + 0.5);
  document.body.style.setProperty("--lanes", `${Math.max(64, 46 + gap * (tape.lanes - 1))}px`);
  const current = tape.rowAt(step);
  const state = row => row === current ? "current" : step >= row.backward ? "passed" : step >= (row.forward ?? 0) ? "made" : "future";

  // An edge runs down its source's lane, and turns into its reader.
  const paths = {"future faint": "", "made faint": "", "passed faint": "", future: "", made: "", passed: "", current: ""};
  for (const source of tape.rows.slice(0, last)) {
    if (source.until < first) continue;
    const beyond = new Set();
    for (const reader of source.readers) {
      if (reader.at < first || (reader.at >= last && beyond.has(state(reader)))) continue;
      if (reader.at >= last) beyond.add(state(reader));
      const end = Math.min(y(reader), rowHeight * (last - first + 2));
      // A weight that every step reads would drown the rest.
      const faint = !source.entry && source.readers.size > 3 && reader !== current;
      paths[state(reader) + (faint ? " faint" : "")] += `M${x(source)} ${Math.max(y(source), -rowHeight)}V${end - 0.75 * rowHeight}` +
                              `Q${x(source)} ${end} ${x(reader)} ${end}`;
    }
  }
  const radius = Math.max(3.5, Math.min(0.3 * rowHeight, 0.55 * gap));
  const signs = new Map([["add", "+"], ["sub", "−"], ["mul", "×"], ["div", "÷"], ["sum", "Σ"]]);
  const nodes = tape.rows.slice(first, last).map(row => makeSvg(
    "g", {class: `node ${row.entry ? state(row) : "source"}`, transform: `translate(${x(row)} ${y(row)})`},
    row.entry ? makeSvg("circle", {r: radius})
              : makeSvg("rect", {x: -0.8 * radius, y: -0.8 * radius, width: 1.6 * radius, height: 1.6 * radius, rx: 2}),
    makeSvg("text", {}, radius > 6 && signs.get(row.entry?.op) || "")));
  const graph = byId("graph");
  graph.replaceChildren(...Object.entries(paths).map(([name, d]) => makeSvg("path", {class: name, d})), ...nodes);
  Object.assign(graph.style, {top: `${first * rowHeight}px`, height: `${(last - first) * rowHeight}px`});
}

function drawListing(tape, step) {
  const rowHeight = rowHeightOf(tape);
  const {scrollTop, clientHeight} = byId("scroller");
  const first = Math.min(tape.rows.length - 1, Math.floor(scrollTop / rowHeight));
  const last = Math.min(tape.rows.length, Math.ceil((scrollTop + clientHeight) / rowHeight) + 1);
  const labelled = Math.ceil(scrollTop / rowHeight);
  byId("rows").style.top = `${first * rowHeight}px`;
  byId("rows").replaceChildren(...tape.rows.slice(first, last).map(row => rowElement(tape, row, step, row.at === labelled)));
  drawGraph(tape, step, first, last);
}

function scrollToStep(tape, step) {
  const scroller = byId("scroller");
  const rowHeight = rowHeightOf(tape);
  byId("sheet").style.setProperty("--row", `${rowHeight}px`);
  byId("sheet").style.height = `${tape.rows.length * rowHeight}px`;
  const top = rowHeight * (tape.rowAt(step)?.at ?? (step === tape.seedStep ? tape.rows.length : 0));
  const margin = Math.min(4 * rowHeight, scroller.clientHeight / 3);
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + rowHeight + margin - scroller.clientHeight), top - margin);
}
