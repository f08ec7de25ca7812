// The derivatives of the common ops, to show beside the numbers that the engine gave.

// Each input's share, from the output's gradient g, the output y and the inputs.
const formulas = new Map(Object.entries({
  add: g => [g, g],
  sub: g => [g, `−${g}`],
  neg: g => [`−${g}`],
  mul: (g, y, a, b) => [`${g} × ${b}`, `${g} × ${a}`],
  div: (g, y, a, b) => [`${g} ÷ ${b}`, `−${g} × ${a} ÷ ${b}²`],
  matmul: (g, y, a, b) => [`${g} · ${b}ᵀ`, `${a}ᵀ · ${g}`],
  linear: (g, y, x, weight) => [`${g} · ${weight}`, `${g}ᵀ · ${x}`, `${g}, summed over its rows`],
  tanh: (g, y) => [`${g} × (1 − ${y}²)`],
  sigmoid: (g, y) => [`${g} × ${y} × (1 − ${y})`],
  relu: (g, y) => [`${g} where ${y} > 0`],
  exp: (g, y) => [`${g} × ${y}`],
  log: (g, y, x) => [`${g} ÷ ${x}`],
  sqrt: (g, y) => [`${g} ÷ (2 × ${y})`],
  sin: (g, y, x) => [`${g} × cos ${x}`],
  cos: (g, y, x) => [`−${g} × sin ${x}`],
  softmax: (g, y) => [`${y} × (${g} − Σ ${g} × ${y})`],
  log_softmax: (g, y) => [`${g} − exp ${y} × Σ ${g}`],
}));

// Ops that only move elements about are better told in words.
const ruleInWords = new Map(Object.entries({
  sum: "Each element that was summed gets the sum's gradient.",
  where: "Each element of the gradient goes to the side that was chosen.",
  embedding: "Each row of the gradient is added to the row that was looked up.",
  index_select: "Each slice of the gradient is added to the slice that was picked.",
  select: "The gradient goes to the part that was read. The rest gets 0.",
  slice: "The gradient goes to the part that was read. The rest gets 0.",
  cat: "Each input gets its own part of the gradient.",
  stack: "Each input gets its own part of the gradient.",
  reshape: "The gradient takes the input's shape again.",
  transpose: "The gradient is transposed back.",
  permute: "The gradient is permuted back.",
  expand: "An element that was repeated gets the sum over its copies.",
}));

// A share's formula in this tape's names, and again in numbers if each is a single one.
function formulaOf(tape, {entry, tensors: [output]}, share) {
  const formula = formulas.get(entry.op);
  if (!formula) return null;
  const numberAt = place => {
    const elements = tape.sketch(place)?.elements;
    if (elements?.length !== 1) return null;
    return elements[0].startsWith("-") ? `(${numberText(elements[0])})` : numberText(elements[0]);
  };
  const inputs = entry.inputs.map(input => tape.tensors[input.tensor] ??
                                           {name: numberAt(input.constant) ?? "const", value: input.constant});
  const terms = [{name: `∂${output.name}`, value: output.gradient}, output, ...inputs];
  const numbers = terms.map(term => numberAt(term.value));
  const written = [terms.map(term => term.name), ...numbers.includes(null) ? [] : [numbers]];
  return written.map(texts => formula(...texts)[share.input]).join(" = ");
}
