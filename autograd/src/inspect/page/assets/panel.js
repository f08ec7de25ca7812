// The panel that explains one step.

const paragraph = (...text) => make("p", "", ...text);

// An entry may have hundreds of inputs, so the rest wait behind a button.
function section(title, items, draw, className = "cards") {
  if (items.length === 0) return null;
  const atOnce = 8;
  const list = make("div", className, ...items.slice(0, atOnce).map(draw));
  if (items.length > atOnce) {
    const more = makeButton(`Show ${items.length - atOnce} more`, () => more.replaceWith(...items.slice(atOnce).map(draw)));
    list.append(more);
  }
  return make("section", "", make("h3", "", title), list);
}

// A column for each time step, as tall as its batch. Step `time` stands out.
function packedSteps(sizes, time) {
  if (sizes.length === 0) return null;
  const tokens = sizes.reduce((a, b) => a + b);
  const unit = Math.min(14, 84 / sizes[0]);
  const steps = make("div", `steps ${sizes.length > 24 ? "many" : ""}`, ...sizes.map((size, t) => {
    const bar = make("i", t === time ? "active" : "");
    Object.assign(bar.style, {height: `${size * unit}px`, backgroundSize: `100% ${unit < 5 ? 1000 : unit}px`});
    return Object.assign(make("span", "", bar, make("small", "", size)), {title: `Time step ${t + 1}: ${counted(size, "row")}`});
  }));
  return make("section", "", make("h3", "", "The packed batch, step by step"), make("div", "packed", steps, paragraph(
    `${counted(tokens, "row")} in ${counted(sizes.length, "step")}, where padding would take ${sizes[0] * sizes.length}.`,
    time !== undefined && ` Time step ${time + 1} works on ${counted(sizes[time], "row")}.`)));
}

function twinOffer(entry) {
  if (!entry.twin) return null;
  if (entry.twin === "left out") return paragraph("Its composed twin is left out, for lack of room: raise max_entries.");
  const size = counted(entry.twin.entries.length + entry.twin.leftOut, "simple op");
  return paragraph(makeButton(`Open ${entry.op === "checkpoint" ? "what it runs again" : "its composed twin"}: ${size}`, openTwin));
}

function savedCards(tape, entry, title, kind) {
  return section(title, entry.saved, saved => tensorCard(saved.name || "unnamed", tape.sketch(saved.value), kind, bytesText(saved.holds)));
}

const valueCard = (tape, tensor) => tensorCard(tensor.name, tape.sketch(tensor.value), "forward");
const gradientCard = (tape, tensor) => tensorCard(`∂${tensor.name}`, tape.sketch(tensor.gradient), "backward", "none came");

function forwardParts(tape, {entry, tensors}) {
  return [
    section("Reads", entry.inputs, input => "tensor" in input ? valueCard(tape, tape.tensors[input.tensor])
                                                              : tensorCard("const", tape.sketch(input.constant))),
    section("Gives", tensors, tensor => valueCard(tape, tensor)),
    savedCards(tape, entry, "Saves, for its derivative", "saved") ?? paragraph("Its derivative needs no values, so it saves nothing."),
  ];
}

function shareLine(tape, row, share) {
  const {name, sums} = tape.tensors[share.to];
  const formula = formulaOf(tape, row, share);
  const card = (label, place, kind) => tensorCard(label, tape.sketch(place), kind);
  const cards = share.before === null ? [card("share", share.share, "backward")]
    : [card("so far", share.before), make("span", "sign", "+"), card("share", share.share, "backward"),
       make("span", "sign", "="), card("now", share.after, "backward total")];
  return make("div", "share",
              paragraph("To ", make("b", "", name), sums.length > 1 ? `: share ${share.number} of ${sums.length}` : ": its only share",
                        share.placing && ` (${share.placing})`),
              formula && make("div", "formula", formula),
              make("div", "cards sum", ...cards));
}

function backwardParts(tape, row) {
  const {entry, tensors, shares} = row;
  return [
    ruleInWords(shares) && make("p", "rule", ruleInWords(shares)),
    section("Receives its gradient", tensors, tensor => gradientCard(tape, tensor)),
    section("Hands on", shares, share => shareLine(tape, row, share), "") ?? paragraph("It has no gradient to hand on."),
    savedCards(tape, entry, "Releases what it saved", "saved"),
  ];
}

// `fused` is the entry whose twin this tape is, if any.
function explain({tape, step, fused}) {
  const sources = tape.rows.filter(row => !row.entry).map(row => row.tensors[0]);
  const row = tape.rowAt(step);
  const heading = (phase, ...title) => make("h2", "", make("span", "phase", phase), ...title);
  if (row) {
    const forward = step < tape.seedStep;
    const {entry} = row;
    return [heading(forward ? "forward" : "backward", `${entry.name} = ${entry.op}`),
            make("p", "call", `${entry.op}(${entry.arguments})`),
            row.module && make("p", "detail", "In module ", make("b", "", row.module)), twinOffer(entry),
            packedSteps(entry.batchSizes) ?? packedSteps(tape.batchSizes, row.time),
            ...(forward ? forwardParts : backwardParts)(tape, row)];
  }
  if (step === 0) {
    return [heading("start", counted(tape.entries.length, "entry", "entries")),
            paragraph("Press → to run the first op. Each op that reads something trainable adds one entry to the tape."),
            paragraph("In the graph, squares are what it starts from and circles are ops. Values flow down the lines, " +
                      "and gradients flow back up. Click a line to go to it."),
            paragraph("%3 is the result of entry 3, ‖x‖ is a norm, and ∂x is the gradient of the last result with " +
                      "respect to x. In a heat map, blue is below 0 and red above."),
            packedSteps(tape.batchSizes), section("It starts from", sources, tensor => valueCard(tape, tensor))];
  }
  if (step === tape.seedStep) {
    const isSum = tape.tensors[tape.seeds[0]?.to]?.shape.some(size => size !== 1);
    return [heading("backward", "The first gradient"),
            paragraph(fused ? "The twin starts from the gradient that reached the fused entry."
                            : isSum ? "The result has several elements, so this differentiates their sum: each gets a gradient of 1."
                                    : "The result's gradient with respect to itself is 1.",
                      " Backward now takes the entries in reverse. An entry's readers all come after it, so its " +
                      "gradient is complete when its turn comes."),
            section("Starts from", tape.seeds, seed => tensorCard(`∂${tape.tensors[seed.to].name}`, tape.sketch(seed.after), "backward"))];
  }
  return [heading("done", "The gradients"),
          paragraph("Every saved tensor is released. ", fused ? "These are the shares that the fused entry hands on."
                                                              : "backward() adds each leaf's gradient to its grad()."),
          section("Gradients", sources, tensor => gradientCard(tape, tensor))];
}
