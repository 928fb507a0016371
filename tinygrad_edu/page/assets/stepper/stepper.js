// The steps and their controls. Position 0 is the start.
// A level is what is stepped through: the whole graph, a box's units, or a unit's Values.

const MOST_VALUES = 500; // a larger level is shown in close-ups only
const MOST_LINKS = 1500;
const LEGIBLE = 0.75; // the smallest scale at which the numbers can be read: 14 px become 10.5

const trail = []; // the levels from the whole graph down to this one
let level = null;
let timer = null;
const forwardSteps = () => ($("forward").checked && trail.length === 1 ? level.computed.length : 0);
const lastPosition = () => forwardSteps() + level.nodes.length - level.first;

/** Its nodes are in topological order. Those before `first` take no step of their own. */
function enter(opened) {
  trail.push((level = { first: 0, position: 0, words: ["value ", "grad"], ...opened }));
  const ids = range(level.nodes.length);
  const links = level.nodes.flatMap(({ links }, child) =>
    links.map((link) => Object.assign(link, { child })),
  );
  level.computed = ids.filter((id) => level.nodes[id].links.length);
  level.linksFrom = ids.map(() => []);
  for (const link of links) level.linksFrom[link.parent].push(link);
  if (level.isGrid) level.whole = ids.length <= MOST_UNITS && drawGrid(ids);
  else level.whole = ids.length <= MOST_VALUES && links.length <= MOST_LINKS && drawGraph(ids, links);
}

function forwardMoment(position) {
  const node = level.computed[position - 1];
  const moment = { node, computed: node ?? -1, handed: Infinity };
  if (!position)
    return { ...moment, links: [], lines: [], heading: "Only the leaves have values so far." };
  const { forward, links } = level.nodes[node];
  const isResult = position === level.computed.length;
  const then = isResult ? " That is the result: its gradient is 1, and the way back begins." : "";
  const operands = [...new Set(links.map(({ parent }) => level.nodes[parent]))];
  const lines = operands.map(({ name, value }) => `${name}${level.lengths ? ":" : " ="} ${value}`);
  return { ...moment, links, lines, heading: forward + then };
}

/** Nodes up to `computed` have their values, and those from `handed` on have passed their error. */
function momentAt(position) {
  const step = position - forwardSteps();
  if (step <= 0 && forwardSteps()) return forwardMoment(position);
  const handed = level.nodes.length - step;
  const gradients = new Map(level.gradients);
  for (const { links } of level.nodes.slice(handed).reverse())
    for (const { parent, after } of links) gradients.set(parent, after);
  const start = { heading: level.start, lines: [], links: [] };
  const node = step ? handed : undefined;
  return { ...(level.nodes[handed] ?? start), node, computed: Infinity, handed, gradients };
}

function display(graph, moment) {
  if ($("graph").firstChild !== graph.element) put("graph", graph.element);
  $("close-up").hidden = graph === level.whole;
  paint(graph, moment);
}

const endsOf = (node, links) => [
  ...new Set([node, ...links.flatMap((link) => [link.parent, link.child])]),
];

/** A node alone, with as many of its parents as can be read, and its children if there is room. */
function closeUp(node, moment) {
  const { links } = moment;
  const most = Math.min(links.length, Math.ceil($("graph").clientHeight / (3 * LINE_HEIGHT)));
  const choices = range(most).map((i) => links.slice(0, most - i));
  if (!most) choices.push([]);
  if (most === links.length && level.linksFrom[node].length < 4)
    choices.unshift([...links, ...level.linksFrom[node]]);
  let graph;
  for (const shown of choices) {
    graph = drawGraph(endsOf(node, shown), shown);
    if (fitting(graph.bounds) >= LEGIBLE) break;
  }
  const [n, scale] = [graph.edges.length, fitting(graph.bounds)];
  put("close-up", n < links.length ? `${n} of ${links.length} arrows` : "Close-up");
  display(graph, moment);
  lookAt(scale < LEGIBLE ? graph.boxes.get(node) : graph.bounds, scale && Math.max(scale, LEGIBLE));
}

/** Keep the step's Values in view. Only the reader makes them too small to be read. */
function follow(moment) {
  const { whole, nodes, computed } = level;
  const node =
    moment.node ?? (moment.gradients ? nodes.length - 1 : nodes[computed[0]].links[0].parent);
  const needed = whole && around(endsOf(node, moment.links).map((id) => whole.boxes.get(id)));
  camera.byHand &&= $("close-up").hidden;
  const usual = camera.byHand ? camera.scale : 0.85 * typeScale();
  const least = Math.min(usual, LEGIBLE);
  if (!whole || fitting(needed) < least) return closeUp(node, moment);
  const stays = $("close-up").hidden && inView(needed) && camera.scale >= Math.min(usual, fitting(needed));
  display(whole, moment);
  if (!camera.byHand && fitting(whole.bounds) >= LEGIBLE * Math.sqrt(typeScale()))
    lookAt(whole.bounds, fitting(whole.bounds));
  else if (stays) lookAt(camera, camera.scale);
  else lookWithin(whole.bounds, needed, Math.min(fitting(needed), usual));
}

function drawTable([sign, caption, rows]) {
  const entry = (x) => html("td", { class: signOf(x, false) }, x);
  const lines = rows.map((row) => html("tr", {}, row.map(entry)));
  return html("table", {}, html("caption", {}, `${sign} ${caption}`), lines);
}

function drawTrail() {
  const crumb = ({ name }, depth) => {
    const button = html("button", { "aria-current": depth === trail.length - 1 }, name);
    button.onclick = () => goOut(depth);
    return [depth ? "›" : [], button];
  };
  put("trail", trail.flatMap(crumb));
}

function show(wanted = level.position) {
  const last = ($("position").max = lastPosition());
  const position = ($("position").value = level.position = clamp(wanted, 0, last));
  const moment = (level.moment = momentAt(position));
  put("heading", moment.heading);
  put("departure", moment.departure || []);
  put("tables", (moment.tables ?? []).map(drawTable));
  $("rule").hidden = !moment.gradients || !moment.links.length || level.lengths;
  const unbroken = (line) => line.split(/(?<= {3})/).map((part) => html("span", {}, part));
  const lines = moment.lines.map((line) => html("li", {}, unbroken(line)));
  put("lines", lines);
  const [done, isRun] = [`${position} of ${last}`, level.isGrid && level.lengths]; // a run goes backwards
  put("counter", isRun ? `${done} ${level.part}s` : `${level.isGrid ? level.part : "Step"} ${done}`);
  $("previous").ariaDisabled = position === 0;
  $("next").ariaDisabled = position === last && trail.length === 1;
  $("into").ariaDisabled = !moment.open;
  $("out").ariaDisabled = trail.length === 1;
  $("forward").disabled = trail.length > 1;
  $("whole").hidden = !level.whole;
  follow(moment);
  if (position === last) pause();
}

/** Show a level afresh, as the last one's camera does not suit it. */
function arrive(position) {
  Object.assign(camera, { byHand: false, scale: 0.1 });
  drawTrail();
  jump(position);
}

function goInto() {
  if (!level.moment.open) return;
  enter(level.moment.open());
  arrive(1);
}

function goOut(depth = trail.length - 2) {
  if (depth < 0) return;
  level = trail[depth];
  trail.length = depth + 1;
  arrive(level.position);
}

/** As in a debugger, a step past the end of a level leads out of it. */
function stepBy(steps) {
  if (level.position + steps > lastPosition()) goOut();
  else jump(level.position + steps);
}

/** A tap on a box goes to its step, and a second tap opens it. */
function onTap(element) {
  const id = Number(element.closest(".node")?.id.slice(1));
  if (id === level.moment.node && level.moment.open) goInto();
  else if (id >= level.first) jump(forwardSteps() + level.nodes.length - id);
}

function pause() {
  clearInterval(timer);
  timer = null;
  put("play", "Play");
}

function togglePlay() {
  if (timer) return pause();
  timer = setInterval(() => show(level.position + 1), 1200);
  put("play", "Pause");
  show(level.position === lastPosition() ? 0 : level.position + 1);
}

function jump(wanted) {
  pause();
  show(wanted);
}

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const arrow = (dx, dy, plain) => (event.shiftKey ? () => pan(-60 * dx, -60 * dy) : plain);
  const action = {
    ArrowLeft: arrow(-1, 0, $("previous").onclick),
    ArrowRight: arrow(1, 0, $("next").onclick),
    ArrowUp: arrow(0, -1, DATA.inside && goOut),
    ArrowDown: arrow(0, 1, DATA.inside && goInto),
    Escape: DATA.inside && goOut,
    Home: () => jump(0),
    End: () => jump(Infinity),
    "+": $("zoom-in").onclick,
    "=": $("zoom-in").onclick,
    "-": $("zoom-out").onclick,
    " ": event.target !== $("forward") && togglePlay, // Enter presses a button
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

$("previous").onclick = () => stepBy(-1);
$("next").onclick = () => stepBy(1);
$("into").onclick = goInto;
$("out").onclick = () => goOut();
$("play").onclick = togglePlay;
$("position").oninput = (event) => jump(Number(event.target.value));
$("forward").onchange = () => jump(0);
$("forward").onclick = (event) => event.detail && $("next").focus(); // so that space then plays
$("whole").onclick = () => {
  camera.byHand = true;
  display(level.whole, level.moment);
  lookAt(level.whole.bounds, fitting(level.whole.bounds));
};
$("follow").onclick = () => {
  Object.assign(camera, { byHand: false, scale: 0.1 });
  show();
};
document.onkeydown = onKey;
// Some browsers press the focused button when space comes up.
document.onkeyup = (event) =>
  void (event.key === " " && event.target.matches("button") && event.preventDefault());
put("warning", DATA.warning || []);
document.body.classList.toggle("boxed", DATA.boxed);
$("levels").hidden = $("opening").hidden = !DATA.inside;
if (DATA.inside) DATA.nodes.forEach((node, id) => (node.open = () => unitsOf(id)));
enter({
  name: "All boxes",
  nodes: DATA.nodes,
  gradients: new Map([[DATA.nodes.length - 1, "1"]]),
  start: "The result has the gradient 1. Every other gradient starts at 0.",
  ...(DATA.boxed && {
    words: ["", "error"],
    lengths: true,
    start: "Values that do the same job share a box. Each step hands on a whole box's error, and an arrow gives its length.",
  }),
});
connectCamera(onTap);
whenSized($("graph").parentElement, show);
arrive(0);
