// Appended to the page that page_test.cpp writes. It works the page as a reader would, and replaces
// it with "passed" or with what went wrong.
(() => {
  const failures = [];
  window.onerror = message => failures.push(message);
  const one = selector => document.querySelector(selector);
  const texts = selector => [...document.querySelectorAll(selector)].map(e => e.textContent).join("|");
  const press = (key, times = 1) => {
    for (let i = 0; i < times; i++) window.dispatchEvent(new KeyboardEvent("keydown", {key}));
  };
  const slide = step => Object.assign(one("#slider"), {value: step}).dispatchEvent(new Event("input"));
  const expect = (actual, wanted) => {
    if (wanted instanceof RegExp ? !wanted.test(actual) : actual !== wanted) failures.push(`expected ${wanted}, got ${actual}`);
  };

  try {
    // w x x + x, at x = 2 and w = 3.25. The rows are w, x and three entries.
    expect(texts("#rows .value"), "3.25|2|||");
    press("ArrowRight", 3);
    expect(texts("#rows .value"), "3.25|2|6.5|13|15");
    expect(texts("#rows .held"), "8 B|8 B");
    expect(texts("#held"), "the tape holds 12 B");
    press("ArrowRight", 3);
    expect(texts("#rows .gradient"), "|2/3 7.5|2|1|1");
    expect(texts(".share .elements"), "2|1|6.5|7.5");
    expect(texts(".formula"), "∂%1 × x = 1 × 2|∂%1 × %0 = 1 × 6.5");
    expect(texts("#rows .released"), "8 B");
    press("End");
    expect(texts("#rows .gradient"), "4|3/3 14|2|1|1");
    expect(texts("#held"), "the tape holds 0 B");

    press("]");
    // Escaped, because this file too goes inside a script element.
    const hostile = "\x3c/script><b id=markup>{{style}}\x3c!--\"\\";
    expect(one("#chapters").selectedOptions[0].textContent, hostile);
    expect(texts("#caption"), hostile + "\ufffd");
    expect(texts("#rows .source"), hostile + ".weight");
    expect(texts("#rows .module bdi"), hostile);
    expect(texts("#rows .value"), "[-1, 0, 1]||");
    slide(1);
    expect(texts("#panel .elements .broken"), /^NaN\|-∞/);
    press("b");
    press("ArrowRight", 2);
    expect(texts(".share .broken"), "∞");
    expect(one("#markup"), null);

    press("]");
    expect(texts("#rows .module"), /embed.*lstm/);
    slide(2);
    expect(texts(".steps small"), "5|5|5|3|2|1");
    press("End");
    const gradients = () => [...document.querySelectorAll("#panel .card")].map(card => card.textContent)
      .filter(text => text.includes("lstm.")).sort().join("|");
    const fused = gradients();
    expect(fused, /weight_hh.*norm/);
    slide(2);
    press("t");
    slide(14);
    expect(texts("#rows .code"), /linear.*sigmoid/);
    Object.assign(one("#scroller"), {scrollTop: 5}).dispatchEvent(new Event("scroll"));
    expect(texts("#rows .module"), /^lstm/);
    const times = new Set();
    for (let step = 0; step < Number(one("#slider").max); step += 7) {
      slide(step);
      if (one(".steps .active")) times.add(texts(".packed p").match(/step (\d) works on (\d)/).slice(1).join(":"));
    }
    expect([...times].join(), "1:5,2:5,3:5,4:3,5:2,6:1");
    press("End");
    expect(gradients(), fused);
    press("Escape");
    expect(texts(".current .code b"), "lstm");

    // 2,000 entries, of which one has hundreds of inputs.
    press("]");
    expect(one("#slider").max, "4002");
    expect(texts("#notices"), "");
    slide(1999);
    expect(texts("#panel button"), "Show 292 more");
    expect(texts(".current .code"), /^%1998 = stack/);
    expect(document.querySelectorAll("#rows .row").length < 50, true);
    expect(document.documentElement.scrollWidth <= innerWidth, true);
    press("End");
    expect(texts("#panel .detail"), /norm 17.32/);

    press("]");
    expect(texts("#notices"), /first 1990 of 2000 entries are left out/);
    expect(texts(".steps small"), "2|1");
  } catch (error) {
    failures.push(error.stack);
  }
  document.body.replaceChildren(failures.join("\n") || "passed");
  window.onresize = null;
})();
