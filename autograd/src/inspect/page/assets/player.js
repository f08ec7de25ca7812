// Where the reader is, and the keys and controls that move them. The address keeps the place.
const {chapters} = JSON.parse(byId("data").textContent);
let chapter = 0;
// The chapter's tape, and then each twin that is open: {tape, step, fused}.
let views = [];
let playing = null;
const view = () => views.at(-1);

function noticesOf(tape) {
  const notices = [];
  if (tape.leftOut > 0)
    notices.push(`The first ${tape.leftOut} of ${tape.leftOut + tape.entries.length} entries are left out, with what they save and the leaves that only they read. Raise max_entries to see them.`);
  const twins = tape.entries.filter(entry => entry.twin === "left out").length;
  if (twins > 0) notices.push(`Left out for lack of room: ${counted(twins, "composed twin")}.`);
  const unseen = tape.tensors.filter(tensor => tensor.value === null).length;
  if (unseen > 0) notices.push(`Left out: ${counted(unseen, "value")} computed outside the function that the page ran, or on another thread.`);
  return notices;
}

function showView() {
  const {tape, fused, step} = view();
  byId("caption").textContent = fused ? `The composed twin of ${fused.name} = ${fused.op}: the same values and gradients, from simple ops.`
                                      : chapters[chapter].caption;
  byId("trail").replaceChildren(fused ? makeButton(`Close the twin of ${fused.op}`, closeTwin) : "");
  byId("notices").replaceChildren(...noticesOf(tape).map(text => paragraph(text)));
  byId("slider").max = tape.lastStep;
  const longest = tape.rows.reduce((most, row) => Math.max(most, row.module?.length ?? 0), 0);
  document.body.classList.toggle("tiny", tape.isTiny);
  document.body.classList.toggle("no-modules", longest === 0);
  document.body.style.setProperty("--modules", `${longest && Math.min(124, Math.max(66, 18 + 7 * longest))}px`);
  const peak = tape.held.at(-1) || 1;
  const points = Array.from({length: tape.lastStep + 1}, (_, at) => `${at},${1 - tape.heldAt(at) / peak}`);
  byId("memory").setAttribute("viewBox", `0 0 ${tape.lastStep} 1`);
  byId("memory").replaceChildren(makeSvg("polygon", {points: points.join(" ")}));
  goTo(step);
}

function goTo(wanted) {
  const {tape} = view();
  const step = view().step = Math.max(0, Math.min(tape.lastStep, Math.trunc(wanted) || 0));
  document.body.classList.toggle("in-backward", step >= tape.seedStep);
  byId("slider").value = step;
  byId("count").textContent = `${step} / ${tape.lastStep}`;
  byId("held").textContent = `the tape holds ${bytesText(tape.heldAt(step))}`;
  byId("panel").replaceChildren(...explain(view()).filter(Boolean));
  byId("panel").scrollTop = 0;
  scrollToStep(tape, step);
  drawListing(tape, step);
  if (step === tape.lastStep) play(false);
  rememberSoon();
}

// Browsers limit how often the address may change.
let remembering = null;
function rememberSoon() {
  clearTimeout(remembering);
  remembering = setTimeout(() => history.replaceState(null, "", `#${[chapter, ...views.map(v => v.step)].join("/")}`), 300);
}

function openChapter(wanted) {
  play(false);
  chapter = byId("chapters").selectedIndex = Math.max(0, Math.min(chapters.length - 1, Math.trunc(wanted) || 0));
  const {title, tape, sketches, batchSizes} = chapters[chapter];
  document.title = title;
  views = [{tape: new Tape(tape, sketches, batchSizes), step: 0}];
  showView();
}

function openTwin() {
  const {tape, step} = view();
  const fused = tape.rowAt(step)?.entry;
  if (!fused?.twin?.entries) return false;
  const twin = new Tape(fused.twin, tape.sketches, fused.batchSizes);
  for (const row of twin.rows) row.module ||= tape.rowAt(step).module;
  views.push({tape: twin, step: step < tape.seedStep ? 0 : twin.seedStep, fused});
  showView();
  return true;
}

function closeTwin() {
  if (views.length === 1) return;
  views.pop();
  showView();
}

function play(on) {
  clearInterval(playing);
  if (on && view().step === view().tape.lastStep) goTo(0);
  playing = on ? setInterval(() => move(1), view().tape.entries.length > 40 ? 200 : 900) : null;
  byId("play").textContent = on ? "Pause" : "Play";
}

const move = steps => goTo(view().step + steps);

const keys = new Map(Object.entries({
  ArrowRight: () => move(1),
  ArrowLeft: () => move(-1),
  PageDown: () => move(25),
  PageUp: () => move(-25),
  Home: () => goTo(0),
  End: () => goTo(view().tape.lastStep),
  " ": () => play(!playing),
  b: () => goTo(view().tape.seedStep),
  t: () => openTwin() || closeTwin(),
  Escape: closeTwin,
  "[": () => openChapter(chapter - 1),
  "]": () => openChapter(chapter + 1),
}));

function onKey(event) {
  const action = keys.get(event.key) ?? keys.get(event.key.toLowerCase());
  const pressesControl = event.key === " " && event.target.matches?.("button, select");
  if (!action || pressesControl || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

// "#2/5" is step 5 of the third chapter, and "#2/5/9" is step 9 of the twin there.
function followAddress() {
  const [wanted, step, ...inside] = location.hash.slice(1).split("/").map(Number);
  openChapter(wanted);
  goTo(step);
  for (const twinStep of inside) {
    if (openTwin()) goTo(twinStep);
  }
}

if (chapters.length === 0) {
  byId("caption").textContent = "This page has no chapters. TapePage::add makes one.";
} else {
  byId("chapters").append(...chapters.map(({title}) => make("option", "", title)));
  byId("chapters").onchange = event => openChapter(event.target.selectedIndex);
  byId("slider").oninput = event => goTo(Number(event.target.value));
  byId("previous").onclick = () => move(-1);
  byId("next").onclick = () => move(1);
  byId("play").onclick = () => play(!playing);
  byId("scroller").onscroll = window.onresize = () => drawListing(view().tape, view().step);
  window.onkeydown = onKey;
  window.onhashchange = followAddress;
  followAddress();
}
