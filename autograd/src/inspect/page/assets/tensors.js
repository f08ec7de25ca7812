// Drawing tensors. All text reaches the page through text nodes, so names never become markup.
const byId = id => document.getElementById(id);

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter(child => child || child === 0));
  return element;
}

function makeSvg(tag, attributes, ...children) {
  const element = document.createElementNS(byId("graph").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function makeButton(label, action) {
  return Object.assign(make("button", "", label), {onclick: action});
}

const shapeText = shape => shape.length > 0 ? `[${shape.join(", ")}]` : "";
const numberText = text => ({nan: "NaN", inf: "∞", "-inf": "-∞"})[text] ?? text;
const isBroken = sketch => sketch && !Number.isFinite(Number(sketch.norm));
const counted = (count, one, many = one + "s") => `${count} ${count === 1 ? one : many}`;

function bytesText(bytes) {
  if (bytes < 1e3) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

function threeDigits(text) {
  const number = Number(text);
  if (!Number.isFinite(number)) return text;
  const size = Math.abs(number);
  return size === 0 || (size >= 0.01 && size < 1e4) ? `${Number(number.toPrecision(3))}` : number.toExponential(1);
}

// One number, a short vector if there is room, or a norm.
function briefText(sketch, roomy) {
  if (roomy && sketch.shape.length > 0) return `[${sketch.elements.map(text => numberText(threeDigits(text))).join(", ")}]`;
  return sketch.elements?.length === 1 ? numberText(sketch.elements[0]) : `‖${numberText(threeDigits(sketch.norm))}‖`;
}

// Blue below 0, red above.
const heatColour = (level, strength = 1) =>
  `rgba(${level < 0 ? "37, 99, 235" : "220, 60, 50"}, ${Math.abs(level) * strength})`;

function elementGrid(sketch) {
  const grid = make("div", "elements");
  const width = sketch.shape.at(-1) || 1;
  grid.style.gridTemplateColumns = `repeat(${sketch.shape.length > 1 ? width : Math.min(width, 4)}, auto)`;
  for (const text of sketch.elements) {
    const cell = make("span", Number.isFinite(Number(text)) ? "" : "broken", numberText(text));
    if (sketch.elements.length > 1 && !cell.className)
      cell.style.background = heatColour(text / sketch.peak || 0, 0.3);
    grid.append(cell);
  }
  if (sketch.elements.length === 0) grid.append(make("span", "", "empty"));
  return grid;
}

function heatMap(sketch) {
  const canvas = make("canvas", "heat");
  const rows = sketch.heat.length / sketch.columns;
  Object.assign(canvas, {width: sketch.columns, height: rows});
  const size = Math.min(9, 104 / sketch.columns, 72 / rows);
  Object.assign(canvas.style, {width: `${Math.max(24, Math.min(64, 8 * sketch.columns), size * sketch.columns)}px`, height: `${Math.max(rows, Math.min(30, 8 * rows), size * rows)}px`});
  const pen = canvas.getContext("2d");
  [...sketch.heat].forEach((shade, i) => {
    pen.fillStyle = {"?": "#c026d3", "+": "#111", "-": "#777"}[shade] ??
                    heatColour((shade.charCodeAt(0) - "m".charCodeAt(0)) / 12);
    pen.fillRect(i % sketch.columns, Math.floor(i / sketch.columns), 1, 1);
  });
  const pooled = sketch.shape.reduce((a, b) => a * b) > sketch.heat.length;
  const marks = [["?", "NaN"], ["+", "∞"], ["-", "-∞"]].filter(([shade]) => sketch.heat.includes(shade));
  canvas.title = `Blue is -${sketch.peak} and red is ${sketch.peak}. Purple is NaN, black ∞ and grey -∞.` +
                 (pooled ? " Each patch shows the largest of the elements that it covers." : "");
  return make("div", "", canvas,
              make("div", "detail", `norm ${numberText(sketch.norm)}`, pooled && make("div", "", "in patches")),
              marks.length > 0 && make("div", "detail broken", `holds ${marks.map(mark => mark[1]).join(", ")}`));
}

function tensorCard(label, sketch, kind = "", missing = "not seen") {
  const type = sketch && !/^float32$/i.test(sketch.dtype) ? ` ${sketch.dtype}` : "";
  const title = make("div", "label", make("b", "", label), sketch && make("span", "", ` ${shapeText(sketch.shape)}${type}`));
  title.title = title.textContent;
  if (!sketch) return make("div", `card ${kind}`, title, make("div", "detail", missing));
  return make("div", `card ${kind}`, title, sketch.elements ? elementGrid(sketch) : heatMap(sketch));
}
