// What is on show, and the one function that draws it.

const GROUP_SIZE = 8; // units in the table, and in the small pictures

const FIRST_RUN = firstRun();

let setup = DATA.setup; // for the next run
let run = FIRST_RUN;
let task = run.task;
let previous = null; // the run before, for its loss curve
const state = {
  frame: run.frames.length - 1,
  selected: DATA.selected, // the index of a point
  probe: DATA.probe, // inputs that stand in for that point's, or null
  axes: DATA.axes, // the indices of columns
  chosen: [Math.max(run.layers.length - 2, 0), 0, 0], // a weight: its layer, unit and input
  typing: false, // whether that weight's box holds a number that is not entered yet
};
const plots = {};

/** A probe keeps the target of the selected point. */
function pointOnShow() {
  const point = task.points[state.selected];
  return state.probe ? { ...point, x: state.probe, scatter: undefined } : point;
}

/** All that the pictures need to know of the present state. */
function currentScene() {
  const { frame, selected, probe, axes, chosen } = state;
  const [index, point] = [probe ? null : selected, pointOnShow()];
  const net = networkOf(run.layers, run.frames[frame].weights);
  const pass = forward(net, point.x);
  if (FIXED) for (const layer of pass) for (const key in layer) layer[key] = layer[key].map(exact);
  const [loss, ...upstream] = lossAt(run, frame, index, pass.at(-1).h, point.y);
  if (loss !== null) backward(net, pass, upstream);
  let all; // the forward pass of every point, which not every picture needs
  const passes = () => (all ??= task.points.map(({ x }) => forward(net, x)));
  const [layer, unit] = chosen;
  const first = unit - (unit % GROUP_SIZE);
  const group = { layer, units: range(net[layer].nout).slice(first, first + GROUP_SIZE) };
  return { frame, index, point, net, pass, passes, loss, axes, chosen, group };
}

function update(changes = {}) {
  Object.assign(state, changes);
  hurried = Boolean(training) && "frame" in changes;
  rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  // In training the lower panels take turns, and wait while they are out of sight.
  const [error, sees, hidden] = ["deltas", "tiles", "space"].map((id, turn) => {
    const { top, bottom } = $(id).getBoundingClientRect();
    return !hurried || (state.frame % 3 === turn && bottom > 0 && top < innerHeight);
  });
  const scene = currentScene();
  const [k, i, j] = state.chosen;
  if (!hurried) {
    [$("across").value, $("up").value] = state.axes;
    for (const menu of document.querySelectorAll(".units")) menu.value = [k, i];
    $("group").value = [k, scene.group.units[0]];
    $("source").value = j;
  }
  put("readout", ownFacts(scene));
  put("facts", networkFacts(scene));
  drawPlayer();
  plots.weightAt = drawDiagram(scene);
  if (error) drawErrors(scene);
  if (sees) drawUnits(scene);
  if (FIXED) return Object.assign(plots, drawCollapse(scene));
  plots.plane = drawPrediction(scene);
  plots.curves = drawLosses(scene);
  if (hidden) plots.space = drawSpace(scene);
}

/** A message goes when training next starts, but a refusal only when something is next changed. */
function say(text, kind = "") {
  put("message", text || []);
  $("message").className = kind;
  if (kind.includes("refusal")) $("message").scrollIntoView({ block: "nearest" });
}

function subtitleOf({ layers, task, setup, method }) {
  if (FIXED) return [task.title];
  const titles = layers.map(({ activation }) => DATA.titles[activation]);
  const output = titles.pop();
  const network = [
    `${[layers[0].nin, ...layers.map(({ nout }) => nout)].join("-")} network`,
    ...new Set(titles),
    ...(output === "linear" ? [] : [`${output} output`]),
  ];
  method ??= `${setup.optimizer === "adam" ? "Adam" : "gradient descent"}, learning rate ${number(setup.lr)}`;
  return [task.title, network.join(", "), `L = ${DATA.words[task.loss][0]}`, method].filter(
    Boolean,
  );
}

function fillMenus() {
  const layerName = (k) => (k === run.layers.length - 1 ? "output layer" : `layer ${k + 1}`);
  const units = run.layers.flatMap(({ nout }, k) => range(nout).map((i) => [k, i]));
  const groupName = ([k, i]) => {
    const { nout } = run.layers[k];
    return layerName(k) + (nout > GROUP_SIZE ? `, ${i + 1}–${Math.min(i + GROUP_SIZE, nout)}` : "");
  };
  const fullName = ([k, i]) => (isNamed(k) ? unitName(k, i) : `${layerName(k)}, unit ${i + 1}`);
  for (const menu of document.querySelectorAll(".units"))
    fill(
      menu,
      units.map((unit) => [unit, fullName(unit)]),
    );
  fill(
    $("group"),
    units.filter(([, i]) => i % GROUP_SIZE === 0).map((unit) => [unit, groupName(unit)]),
  );
  for (const menu of [$("across"), $("up")])
    fill(menu, task.columns.map(({ name }) => name).entries());
  $("inspector").className = task.named ? "named" : "";
  $("axes").hidden = task.columns.length < 3;
  $("next-test").hidden = !task.points.some(({ test }) => test);
}

/** Show another run, or the same one under another set-up. */
function replaceRun(next, nextSetup) {
  halt();
  clearTimeout(examining);
  if (run.frames.length > 1 && next.frames.at(-1) !== run.frames.at(-1)) previous = run;
  const rowsOf = ({ setup }) => String([setup.data, setup.points]);
  if (previous && rowsOf(previous) !== rowsOf(next)) previous = null;
  if (next.task.source !== task.source)
    Object.assign(state, { selected: 0, probe: null, axes: range(next.task.columns.length) });
  if (next !== run) state.frame = next.frames.length - 1;
  [run, task, setup] = [next, next.task, nextSetup];
  state.selected = Math.min(state.selected, task.points.length - 1);
  put("subtitle", subtitleOf(run).join("\u2002·\u2002"));
  fillMenus();
  drawSettings();
  choose(state.chosen);
}

document.body.classList.toggle("fixed", FIXED);
put("notes", DATA.notes.join(" "));
connectPlayer();
connectPointing();
connectBuilder();
visit("");
if (location.hash) {
  window.onhashchange();
  previous = null; // the reader never saw the first run
  update();
}
whenSized($("plane"), () => isStale($("plane")) && update());
