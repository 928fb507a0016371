// The steps and their controls. Position 0 is the start. All numbers come from Python, as text.

const MOST_VALUES = 500; // a larger graph is shown in close-ups only
const MOST_LINKS = 1500;
const LEGIBLE = 0.75; // the smallest scale at which the numbers can be read: 14 px become 10.5

const IDS = range(DATA.nodes.length); // in topological order
const ROOT = IDS.at(-1);
const LINKS = DATA.nodes.flatMap(({ links }) => links);
const LINKS_FROM = IDS.map(() => []);
for (const link of LINKS) LINKS_FROM[link.parent].push(link);
const FORWARD = IDS.filter((id) => DATA.nodes[id].links.length);
const WHOLE = IDS.length <= MOST_VALUES && LINKS.length <= MOST_LINKS && drawGraph(IDS, LINKS);

let position = 0;
let timer = null;
const forwardSteps = () => ($("forward").checked ? FORWARD.length : 0);
const lastPosition = () => forwardSteps() + IDS.length;

/** Nodes up to `computed` have their values, and those from `handed` on have passed their error. */
function momentAt(position) {
  const step = position - forwardSteps();
  if (step <= 0 && forwardSteps()) {
    const node = FORWARD[position - 1];
    const moment = { node, computed: node ?? -1, handed: Infinity };
    if (!position)
      return { ...moment, links: [], lines: [], heading: "Only the leaves have values so far." };
    const { forward, links } = DATA.nodes[node];
    const then =
      node === ROOT ? " That is the result: its gradient is 1, and the way back begins." : "";
    const operands = [...new Set(links.map(({ parent }) => DATA.nodes[parent]))];
    const lines = operands.map(({ name, value }) => `${name} = ${value}`);
    return { ...moment, links, lines, heading: forward + then };
  }
  const handed = IDS.length - step;
  const gradients = new Map([[ROOT, "1"]]);
  for (const { links } of DATA.nodes.slice(handed).reverse())
    for (const { parent, after } of links) gradients.set(parent, after);
  const start = "The result has the gradient 1. Every other gradient starts at 0.";
  const { heading = start, lines = [], links = [] } = DATA.nodes[handed] ?? {};
  return {
    node: step ? handed : undefined,
    computed: ROOT,
    handed,
    gradients,
    heading,
    lines,
    links,
  };
}

function display(graph, moment) {
  if ($("graph").firstChild !== graph.element) put("graph", graph.element);
  $("close-up").hidden = graph === WHOLE;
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
  if (most === links.length && LINKS_FROM[node].length < 4)
    choices.unshift([...links, ...LINKS_FROM[node]]);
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
  const node = moment.node ?? (moment.gradients ? ROOT : DATA.nodes[FORWARD[0]].links[0].parent);
  const needed = WHOLE && around(endsOf(node, moment.links).map((id) => WHOLE.boxes.get(id)));
  camera.byHand &&= $("close-up").hidden;
  const usual = camera.byHand ? camera.scale : 0.85;
  const least = Math.min(usual, LEGIBLE);
  if (!WHOLE || fitting(needed) < least) return closeUp(node, moment);
  const stays = $("close-up").hidden && inView(needed) && camera.scale >= least;
  display(WHOLE, moment);
  if (!camera.byHand && fitting(WHOLE.bounds) >= LEGIBLE)
    lookAt(WHOLE.bounds, fitting(WHOLE.bounds));
  else if (stays) lookAt(camera, camera.scale);
  else lookWithin(WHOLE.bounds, needed, Math.min(fitting(needed), usual));
}

function show(wanted = position) {
  const last = ($("position").max = lastPosition());
  $("position").value = position = clamp(wanted, 0, last);
  const moment = momentAt(position);
  put("heading", moment.heading);
  $("rule").hidden = !moment.gradients || !moment.lines.length;
  const unbroken = (line) => line.split(/(?<= {3})/).map((part) => html("span", {}, part));
  const lines = moment.lines.map((line) => html("li", {}, unbroken(line)));
  put("lines", lines);
  put("counter", `Step ${position} of ${last}`);
  $("previous").ariaDisabled = position === 0;
  $("next").ariaDisabled = position === last;
  follow(moment);
  if (position === last) pause();
}

function pause() {
  clearInterval(timer);
  timer = null;
  put("play", "Play");
}

function togglePlay() {
  if (timer) return pause();
  timer = setInterval(() => show(position + 1), 1200);
  put("play", "Pause");
  show(position === lastPosition() ? 0 : position + 1);
}

function jump(wanted) {
  pause();
  show(wanted);
}

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const arrow = (dx, dy) => () =>
    event.shiftKey || dy ? pan(-60 * dx, -60 * dy) : jump(position + dx);
  const action = {
    ArrowLeft: arrow(-1, 0),
    ArrowRight: arrow(1, 0),
    ArrowUp: event.shiftKey && arrow(0, -1),
    ArrowDown: event.shiftKey && arrow(0, 1),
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

$("previous").onclick = () => jump(position - 1);
$("next").onclick = () => jump(position + 1);
$("play").onclick = togglePlay;
$("position").oninput = (event) => jump(Number(event.target.value));
$("forward").onchange = () => jump(0);
$("forward").onclick = (event) => event.detail && $("next").focus(); // so that space then plays
$("whole").hidden = !WHOLE;
$("whole").onclick = () => {
  camera.byHand = true;
  display(WHOLE, momentAt(position));
  lookAt(WHOLE.bounds, fitting(WHOLE.bounds));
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
connectCamera();
whenSized($("graph").parentElement, show);
show();
