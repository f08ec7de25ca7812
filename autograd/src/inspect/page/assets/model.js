// What is true of a tape at each step. Nothing here touches the page.
//
// A chapter is {title, caption, batchSizes, tape, sketches}. Values and gradients are places in `sketches`, or null.
//   tape    {leftOut, tensors, entries, seeds}
//   tensor  {name, shape, leaf, value, gradient}
//   entry   {name, op, arguments, brief, inputs, outputs, saved, savedBytes, batchSizes, shares, twin}
//   input   {tensor} or {constant}
//   saved   {name, value, holds}, where `holds` counts memory that no earlier entry holds
//   share   {input, formula, to, before, share, after, placing}: one addition to a tensor's gradient
//   twin    a tape, null, or "left out"
//
// With n entries, step 0 is the start, 1 to n are forward, n + 1 seeds the gradient, the next n are
// backward, and the last shows the result.
class Tape {
  // `batchSizes` are the steps of the packed batch that it loops over, if any.
  constructor(tape, sketches, batchSizes) {
    Object.assign(this, tape, {sketches, batchSizes});
    this.seedStep = this.entries.length + 1;
    this.lastStep = 2 * this.seedStep;
    this.tensors = tape.tensors.map(tensor => ({...tensor, sums: []}));
    this.isTiny = this.tensors.every(tensor => tensor.shape.reduce((a, b) => a * b, 1) <= 3);
    this.listRows();
    this.assignLanes();
    this.followGradients();
    this.findModules();
    this.findTimeSteps();
    this.held = [0];
    for (const entry of this.entries)
      this.held.push(entry.saved.reduce((sum, saved) => sum + saved.holds, this.held.at(-1)));
  }

  // A row for each entry, and above its first reader, for each tensor that no entry here made.
  listRows() {
    this.rows = [];
    const add = row => {
      Object.assign(row, {at: this.rows.length, readers: new Set()});
      for (const tensor of row.tensors) tensor.row = row;
      this.rows.push(row);
      return row;
    };
    this.entryRows = this.entries.map((entry, index) => {
      const read = entry.inputs.filter(input => "tensor" in input).map(input => this.tensors[input.tensor]);
      for (const tensor of read) {
        if (!tensor.row) add({tensors: [tensor]});
      }
      const row = add({entry, read, tensors: entry.outputs.map(output => this.tensors[output]),
                       forward: index + 1, backward: this.lastStep - index - 1});
      for (const tensor of read) tensor.row.readers.add(row);
      return row;
    });
  }

  // A row's results run down a lane of their own, as far as their last reader.
  assignLanes() {
    const busyUntil = [];
    for (const row of this.rows) {
      row.until = [...row.readers].at(-1)?.at ?? row.at;
      const isFree = lane => busyUntil[lane] <= row.at;
      const continued = row.read?.filter(t => t.row.entry).map(t => t.row.lane).find(isFree);
      const free = continued ?? busyUntil.findIndex((_, lane) => isFree(lane));
      row.lane = free < 0 ? busyUntil.length : free;
      busyUntil[row.lane] = row.until;
    }
    this.lanes = busyUntil.length;
  }

  followGradients() {
    const add = (share, step) => {
      const {sums} = this.tensors[share.to];
      sums.push({...share, step, number: sums.length + 1});
      return sums.at(-1);
    };
    for (const seed of this.seeds) add(seed, this.seedStep);
    for (const row of [...this.entryRows].reverse()) row.shares = row.entry.shares.map(share => add(share, row.backward));
  }

  // An op that reads "lstm.weight_hh" belongs to "lstm". The others are placed by their neighbours.
  findModules() {
    const shared = (a, b) => {
      const [first, second] = [a.split("."), b.split(".")];
      const differs = first.findIndex((part, i) => part !== second[i]);
      return first.slice(0, differs < 0 ? first.length : differs).join(".");
    };
    const anchors = [];
    this.entryRows.forEach((row, index) => {
      const owned = row.read.filter(tensor => tensor.leaf && tensor.name.lastIndexOf(".") > 0);
      if (owned.length === 0) return;
      row.module = owned.map(tensor => tensor.name.slice(0, tensor.name.lastIndexOf("."))).reduce(shared);
      anchors.push({index, module: row.module, key: owned[0].name});
    });
    const earlier = new Map();
    anchors.forEach((anchor, i) => {
      const next = anchors[i + 1];
      const following = this.entryRows.slice(anchor.index + 1, next?.index);
      for (const row of following) row.module = next ? shared(anchor.module, next.module) : "";
      // A loop's last step has no next one, but it repeats the step before.
      for (const [j, model] of (earlier.get(anchor.key) ?? []).entries()) {
        if (following[j]?.entry.op !== model.entry.op) break;
        following[j].module ||= model.module;
      }
      earlier.set(anchor.key, following);
    });
    for (const row of this.rows) {
      if (!row.entry) row.module = [...row.readers][0].module;
    }
  }

  // A weight that is read once in each time step, for that step's rows, marks where the steps begin.
  findTimeSteps() {
    const forwards = [...this.batchSizes.keys()];
    for (const source of this.rows.filter(row => !row.entry && row.readers.size === forwards.length)) {
      const readers = [...source.readers];
      const fits = order => readers.every((row, i) => row.tensors[0].shape[0] === this.batchSizes[order[i]]);
      const order = [forwards, [...forwards].reverse()].find(fits);
      if (!order || readers[0].time !== undefined) continue;
      readers.forEach((reader, i) => {
        const end = readers[i + 1]?.at ?? 2 * reader.at - (readers[i - 1] ?? reader).at;
        for (const row of this.rows.slice(reader.at, end)) row.time = order[i];
      });
    }
  }

  sketch(place) { return place === null ? null : this.sketches[place]; }

  rowAt(step) { return this.entryRows[Math.min(step, this.lastStep - step) - 1]; }

  heldAt(step) { return this.held[step < this.seedStep ? step : Math.max(0, this.lastStep - step - 1)]; }

  // The gradient so far, and how many of its shares are in. Hooks act on it when its turn comes.
  gradientAt(tensor, step) {
    const sums = tensor.sums.filter(sum => sum.step <= step);
    const finished = step >= (tensor.row.backward ?? this.lastStep);
    const place = (finished ? tensor.gradient : null) ?? sums.at(-1)?.after ?? null;
    return {sketch: this.sketch(place), shares: sums.length, of: tensor.sums.length};
  }
}
