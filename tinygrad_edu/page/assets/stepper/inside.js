// What lies inside a box: its units, and inside a unit its Values. Each is a level of steps.

const MOST_UNITS = 2000; // that are drawn side by side
const MOST_TERMS = 6;
const UNITS_ACROSS = 8; // where a box has no rows of its own

/** As `digits_of_sum` in text.py: the digits with which before + local × upstream can be checked. */
function digitsOfSum(before, local, upstream) {
  const written = (x, digits) => Number(number(x, digits).replaceAll("−", "-"));
  const total = before + local * upstream;
  const least = Math.min(Math.abs(before), Math.abs(local * upstream));
  for (let shown = 3; least && shown < 13; shown++) {
    if (!(Math.abs(written(total, shown) - total) <= least / 20)) continue;
    for (let digits = shown; digits < 16; digits++) {
      const byHand = written(before, digits) + written(local, digits) * written(upstream, digits);
      if (number(byHand, shown) === number(total, shown)) return [digits, shown];
    }
  }
  return [3, 3];
}

let swept = null;

/** Every Value, after a backward pass in the order of the page: box by box, and unit by unit. */
function sweptValues() {
  if (swept) return swept;
  const { values, slopes, boxes } = DATA.inside;
  swept = values.map(([name, how, value]) => ({ name, how, value, gradient: 0, ins: [], outs: [] }));
  swept.at(-1).gradient = 1;
  for (const { part, rows } of boxes.toReversed())
    for (const { nodes } of part === "unit" ? rows.flat() : rows.flat().reverse())
      for (const n of nodes.toReversed()) {
        const [, , , parents, slopeIds] = values[n];
        parents.forEach((p, i) => {
          const [parent, local, upstream] = [swept[p], Number(slopes[slopeIds[i]]), swept[n].gradient];
          const error = local && upstream ? local * upstream : 0;
          const update = { parent, local, upstream, error, before: parent.gradient };
          parent.gradient += error;
          parent.ins.push(update);
          swept[n].outs.push(update);
        });
      }
  return swept;
}

/** The sum over the arrows that reach a Value. After a layer it is a row of Wᵀδ. */
function arriving({ ins, gradient }) {
  const terms = ins.slice(0, MOST_TERMS).map((u) => `${factor(u.local)} × ${factor(u.upstream)}`);
  if (ins.length > MOST_TERMS) terms.push(`… (${ins.length} in all)`);
  return ["gradient", ...(ins.length ? [terms.join(" + ")] : []), number(gradient)].join(" = ");
}

function unitCard(box, { nodes, z, slope, delta }, name) {
  const values = sweptValues();
  const result = values[nodes.at(-1)];
  const card = { name, how: "", value: result.value, links: [], lines: [arriving(result)] };
  if (box.part === "Value") return { ...card, heading: `${name} has the gradient ${delta}` };
  const open = () => valuesOf(nodes, name);
  if (box.part !== "unit") {
    const heading = `The error that leaves ${name} has the length ${delta}.`;
    return { ...card, value: `${nodes.length} Values`, heading, lines: [], open };
  }
  if (slope) {
    card.lines.push(`g′(z) = ${slope}, at z = ${values[z].value}`);
    card.lines.push(`δ = ${factor(result.gradient)} × ${slope} = ${delta}`);
  }
  return { ...card, heading: `${name} = ${result.value} has δ = ${delta}`, open };
}

/** A box's units, in its rows and columns. Steps go from the last node, so they are reversed. */
function unitsOf(id) {
  const [box, { name }] = [DATA.inside.boxes[id], DATA.nodes[id]];
  const isRun = box.part === "turn" || box.part === "step";
  const units = box.rows.flatMap((row, i) =>
    row.map((unit, j) => {
      const inRun = `${box.part} ${j + 1 + (box.part === "turn")}`; // the first turn is outside
      const title = isRun ? inRun : sweptValues()[unit.nodes.at(-1)].name;
      const place = box.rows.length > 1 ? [i, j] : [Math.floor(j / UNITS_ACROSS), j % UNITS_ACROSS];
      return { ...unitCard(box, unit, title), place, delta: unit.delta };
    }),
  );
  const nodes = isRun ? units : units.reverse();
  const gradients = new Map(nodes.map(({ delta }, i) => [i, delta]));
  const words = isRun ? ["", "error"] : ["value ", box.part === "unit" ? "δ" : "grad"];
  const start = `${name} has ${nodes.length} ${box.part}${nodes.length > 1 ? "s" : ""}.`;
  return { name, nodes, gradients, start, words, lengths: isRun, isGrid: true, part: box.part };
}

/** A unit's computed Values, after those that they only read. */
function valuesOf(ids, name) {
  const own = ids.map((n) => sweptValues()[n]).filter(({ outs }) => outs.length);
  const updates = own.toReversed().flatMap(({ outs }) => outs);
  const inner = new Set(own);
  const all = [...new Set(updates.map((u) => u.parent).filter((v) => !inner.has(v))), ...own];
  const places = new Map(all.map((value, i) => [value, i]));
  const gradients = new Map(all.map((value, i) => [i, number(value.gradient)]));
  for (const { parent, before } of updates.toReversed())
    gradients.set(places.get(parent), number(before));

  const nodes = all.map((node) => {
    const { name, how, value, gradient } = node;
    const [links, lines] = [[], []];
    for (const { parent, local, error, before } of inner.has(node) ? node.outs : []) {
      const [digits, shown] = digitsOfSum(before, local, gradient);
      const after = number(before + error, shown);
      const label = `×${factor(local)}`;
      links.push({ parent: places.get(parent), label, error: number(error), after });
      const product = `${factor(local, digits)} × ${factor(gradient, digits)}`;
      lines.push(`${parent.name}.grad += ${product}   (${number(before, digits)} → ${after})`);
    }
    const heading = `${name} = ${how} has the gradient ${number(gradient)} and hands it on:`;
    return { name, how, value, links, lines, heading };
  });
  const start = `The error has reached ${name}, which has not yet handed it on.`;
  return { name, nodes, gradients, start, first: all.length - own.length };
}
