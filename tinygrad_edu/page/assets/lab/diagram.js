// The network as a diagram. A line is a weight, and an arrowhead is the error that flows along it.
// Arrowheads below a twentieth of the largest are left out, and units that do not fit are counted.

const weightStyle = (w) => ({
  stroke: w > 0 ? POSITIVE : w < 0 ? NEGATIVE : GREY,
  ...(w < 0 && { "stroke-dasharray": "6 3" }),
});

function weightName({ net, chosen: [k, i, j] }) {
  const lone = k === net.length - 1 && net[k].nout === 1;
  if (j === net[k].nin) return symbol("b", k + 1) + (lone ? "" : `[${i + 1}]`);
  return lone ? `${symbol("w", k + 1)}[${j + 1}]` : `${symbol("W", k + 1)}[${i + 1},${j + 1}]`;
}

/** The units that there is room for in each column, inputs first, with their centres. */
function diagramColumns({ net, chosen: [k, i, j] }, width, height) {
  const most = Math.max(Math.floor(height / (1.1 * rem)) - 1, 4);
  const sizes = [net[0].nin, ...net.map(({ nout }) => nout)];
  return sizes.map((size, c) => {
    const wanted = c === k + 1 ? i : c === k && j < size ? j : 0;
    const shown = Math.min(size, most);
    const first = Math.min(wanted - (wanted % shown), size - shown);
    const room = height - (shown < size ? 1.1 * rem : 0);
    const gap = Math.min(room / shown, 4.5 * rem);
    const x = (width * (c + 0.5)) / sizes.length;
    const lift = isNamed(c - 1) && gap > 2.8 * rem ? 0.55 * rem : 0; // for the names below
    const units = range(shown).map((n) => ({
      i: first + n,
      x,
      y: room / 2 - lift + gap * (n - (shown - 1) / 2),
    }));
    return { units, x, gap, left: size - shown, room: width / sizes.length };
  });
}

function arrowhead({ from, to, error }, share) {
  const [x, y] = ["x", "y"].map((axis) => 0.55 * from[axis] + 0.45 * to[axis]);
  const size = (0.6 * rem * Math.sqrt(share)) / Math.hypot(to.x - from.x, to.y - from.y);
  const [u, v] = [size * (to.x - from.x), size * (to.y - from.y)];
  return {
    d: `M${x - u},${y - v}L${x + u - 0.7 * v},${y + v + 0.7 * u}l${1.4 * v},${-1.4 * u}z`,
    class: "error",
    ...(error > 0 ? { fill: POSITIVE } : { fill: "white", stroke: NEGATIVE, "stroke-width": 1.5 }),
  };
}

/** A unit shows its δ, or where there is no room for that, its sign. An input shows its name. */
function drawUnit(scene, k, { i, x, y }, { gap, room }) {
  const height = Math.min(gap - 1, 1.7 * rem);
  const delta = scene.pass[k]?.delta?.[i];
  const dead =
    scene.net[k]?.activation === "relu" &&
    !FIXED &&
    scene.passes().every((pass, n) => task.points[n].test || pass[k].h[i] === 0);
  const roomy = room > 6 * rem;
  const letters = Math.max(Math.floor((1.8 * room) / rem) - 1, 4);
  let label =
    delta === undefined ? "" : roomy ? number(delta, 2) : ["−", "0", "+"][Math.sign(delta) + 1];
  if (k < 0) [label] = shorten([task.features[i]], letters);
  if (dead) label = "×";
  const width = Math.max(k < 0 ? (0.46 * label.length + 0.7) * rem : roomy ? 4.2 * rem : 0, height);
  const chosen = k === scene.chosen[0] && i === scene.chosen[1];
  const box = { x: x - width / 2, y: y - height / 2, width, height, rx: k < 0 ? 3 : height / 2 };
  const kind = `unit ${k < 0 ? "input" : signOf(delta)} ${dead ? "dead" : ""} ${chosen ? "chosen" : ""}`;
  const names = isNamed(k) && gap > 2.8 * rem ? shorten(task.classes, letters) : [];
  const name = names[i] ? svg("text", { x, y: y + 1.45 * rem, class: "name" }, names[i]) : [];
  return svg("g", { class: kind }, svg("rect", box), svg("text", { x, y }, label), name);
}

const isJustAfterAStep = (frame) =>
  run.trainer?.weights === run.frames[frame].weights && Boolean(run.trainer.last);

/** The sum of a step has the δ from before it, so then every other δ says that it is the new one. */
const whenOf = ({ frame }) => (isJustAfterAStep(frame) ? " after the step" : "");

/** The chosen weight's gradient for this point, and the step that has just moved it. */
function drawWeight(scene) {
  const { net, pass, chosen, frame } = scene;
  const [k, i, j] = chosen;
  const [{ weights }, at] = [run.frames[frame], placeOfWeight(net, chosen)];
  const product = (pass, digits) => {
    const [delta, input] = [pass[k].delta[i], pass[k].input[j] ?? 1];
    return `δ × input = ${factor(delta, digits)} × ${factor(input, digits)} = ${number(delta * input, digits)}`;
  };
  put("weight-name", weightName(scene));
  const inUse = state.typing || (hurried && document.activeElement === $("weight"));
  if (!inUse) $("weight").value = Number(weights[at].toPrecision(6));
  if (!isJustAfterAStep(frame))
    return put("step-sum", pass[k].delta ? `For this point, its gradient is ${product(pass)}.` : []);
  const { weights: before, gradient, direction, batch } = run.trainer.last;
  const [adam, decay] = [run.setup.optimizer === "adam", run.setup["weight-decay"]];
  const numbers = `${number(before[at], 6)} − ${number(run.setup.lr, 6)} × ${factor(direction[at], 4)}`;
  let source = `the mean over ${batch.length} rows, before the step`;
  if (batch.length === 1) {
    const [{ x, y }, earlier] = [batch[0], networkOf(run.layers, before)];
    const own = forward(earlier, x);
    backward(earlier, own, LOSSES[task.loss](own.at(-1).h, y).slice(1));
    source = `that of x = ${vector(x)} before the step, ${product(own, 4)}`;
  }
  if (decay) source += ", plus decay × w";
  put(
    "step-sum",
    html(
      "b",
      {},
      `w − lr × ${adam ? "m/√v" : "gradient"} = ${numbers} = ${number(weights[at], 6)}`,
    ),
    html("br", {}),
    adam
      ? `Adam makes m/√v from the gradients so far. This one is ${number(gradient[at], 4)}, ${source}.`
      : `The gradient is ${source}.`,
  );
}

/** Draw it, and return a function from a pointer event to the weight that it means. */
function drawDiagram(scene) {
  const { net, pass, chosen } = scene;
  drawWeight(scene);
  put("which-delta", `a unit shows its δ${whenOf(scene)}`);
  const size = sizeOf($("diagram")); // none at first, in a notebook's frame
  const [width, height] = [size.width, size.height].map((side) => Math.max(side, 3 * rem));
  const columns = diagramColumns(scene, width, height);
  const edges = net.flatMap(({ W }, k) =>
    columns[k + 1].units.flatMap((to) =>
      columns[k].units.map((from) => {
        const w = W[to.i][from.i];
        return { from, to, w, error: w * (pass[k].delta?.[to.i] ?? 0), weight: [k, to.i, from.i] };
      }),
    ),
  );
  const largest = (key) => Math.max(...edges.map((edge) => Math.abs(edge[key]))) || 1;
  const [heaviest, strongest] = [Math.max(largest("w"), 1), largest("error")];
  const line = ({ from, to }, style) => ({ d: `M${from.x},${from.y}L${to.x},${to.y}`, ...style });
  const thickness = (w) =>
    Math.ceil((8 * Math.abs(w)) / heaviest + 1e-9) / (edges.length > 100 ? 4 : 2);
  const isChosen = ({ weight }) => weight.every((index, n) => index === chosen[n]);
  const shapes = [
    ...edges.filter(isChosen).map((edge) => line(edge, { stroke: "#ffe27a", "stroke-width": 10 })),
    ...edges.map((edge) =>
      line(edge, {
        ...weightStyle(edge.w),
        "stroke-width": thickness(edge.w),
        "stroke-opacity": 0.45,
      }),
    ),
    ...edges
      .filter(({ error }) => Math.abs(error) > strongest / 20)
      .map((edge) => arrowhead(edge, Math.abs(edge.error) / strongest)),
  ];
  const picture = svg(
    "svg",
    { width, height },
    merged(shapes),
    columns.map((column, c) => [
      ...column.units.map((unit) => drawUnit(scene, c - 1, unit, column)),
      column.left
        ? svg("text", { x: column.x, y: height - 0.5 * rem }, `+${column.left} more`)
        : "",
    ]),
  );
  put("diagram", picture);

  return ({ offsetX: x, offsetY: y }) => {
    const c = clamp(Math.floor((x / width) * columns.length), 0, net.length);
    const unit = columns[c].units.find((u) => Math.hypot((u.x - x) / 1.6, u.y - y) < 0.9 * rem);
    if (c && unit) return [c - 1, unit.i, net[c - 1].nin]; // a unit stands for its bias
    const distance = ({ from, to }) => {
      const t = clamp((x - from.x) / (to.x - from.x), 0, 1);
      return Math.hypot(from.x + t * (to.x - from.x) - x, from.y + t * (to.y - from.y) - y);
    };
    return edges[argmax(edges.map((edge) => -distance(edge)))].weight;
  };
}
