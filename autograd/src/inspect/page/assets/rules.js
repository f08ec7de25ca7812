// Each op's own formula for a share, shown beside the numbers that the engine gave. In a formula,
// {g} is the output's gradient, {y} the output, and {0} the first input.

const isSentence = formula => formula !== "" && !formula.includes("{");

// Ops that only move elements about are told in words.
const ruleInWords = shares => shares.map(share => share.formula).find(isSentence);

// A share's formula in this tape's names, and again in numbers if each is a single one.
function formulaOf(tape, {entry, tensors: [output]}, share) {
  if (!share.formula.includes("{")) return null;
  const numberAt = place => {
    const elements = tape.sketch(place)?.elements;
    if (elements?.length !== 1) return null;
    return elements[0].startsWith("-") ? `(${numberText(elements[0])})` : numberText(elements[0]);
  };
  const inputs = entry.inputs.map(input => tape.tensors[input.tensor] ??
                                           {name: numberAt(input.constant) ?? "const", value: input.constant});
  const terms = [{name: `∂${output.name}`, value: output.gradient}, output, ...inputs];
  const termAt = key => terms[key === "g" ? 0 : key === "y" ? 1 : 2 + Number(key)];
  const filled = textOf => share.formula.replace(/\{(g|y|\d+)\}/g, (all, key) => termAt(key) ? textOf(termAt(key)) : all);
  const inNames = filled(term => term.name);
  if (terms.some(term => numberAt(term.value) === null)) return inNames;
  return `${inNames} = ${filled(term => numberAt(term.value))}`;
}
