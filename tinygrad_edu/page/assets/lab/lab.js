// What the reader has chosen, and the controls that change it.

const LAST_FRAME = DATA.epochs.length - 1;
const GROUP_SIZE = 8;
const GROUPS = DATA.layers.flatMap(({ nout }, layer) =>
  range(Math.ceil(nout / GROUP_SIZE)).map((g) => ({
    layer,
    units: range(nout).slice(g * GROUP_SIZE, (g + 1) * GROUP_SIZE),
  })),
);

const state = {
  frame: LAST_FRAME,
  selected: DATA.selected, // the index of a point
  probe: DATA.probe, // inputs that stand in for that point's, or null
  axes: DATA.axes,
  group: GROUPS.findIndex(({ layer }) => layer === Math.max(DATA.layers.length - 2, 0)),
};
let plots;
let playing = null;

/** All that the pictures need to know of the present state. A probe keeps the point's target. */
function currentScene() {
  const { frame, selected, probe, axes } = state;
  const index = probe ? null : selected;
  const point = { ...DATA.points[selected], ...(probe && { x: probe }) };
  const net = networkAt(frame);
  const pass = forward(net, point.x);
  const [loss, ...upstream] = lossAt(frame, index, pass.at(-1).h, point.y) ?? [null];
  if (loss !== null) backward(net, pass, upstream);
  return { frame, index, point, net, pass, loss, axes, group: GROUPS[state.group] };
}

function update(change = {}) {
  Object.assign(state, change);
  rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  const scene = currentScene();
  const epoch = `Epoch ${DATA.epochs[state.frame]}`;
  $("slider").value = state.frame;
  $("slider").ariaValueText = $("epoch").value = epoch;
  [$("across").value, $("up").value] = state.axes;
  for (const select of document.querySelectorAll(".group")) select.value = state.group;
  put(
    "scores",
    DATA.scores.map(({ name, measure, headline }) =>
      html("p", {}, html("b", {}, headline[state.frame]), `${name} ${measure}`),
    ),
  );
  drawErrors(scene);
  drawUnits(scene);
  plots = DATA.probe
    ? drawCollapse(scene)
    : { plane: drawPrediction(scene), space: drawSpace(scene), curves: drawLosses(scene) };
}

// The run

function play(on) {
  clearInterval(playing);
  playing = on
    ? setInterval(
        () => (state.frame < LAST_FRAME ? update({ frame: state.frame + 1 }) : play(false)),
        70,
      )
    : null;
  $("play").ariaPressed = on;
  if (on && state.frame === LAST_FRAME) update({ frame: 0 });
}

function seek(frame) {
  play(false);
  update({ frame });
}

const frameNear = (epoch) => argmax(DATA.epochs.map((e) => -Math.abs(e - epoch)));

// Points and the probe

function select(index) {
  if (!DATA.probe)
    update({ selected: (index + DATA.points.length) % DATA.points.length, probe: null });
}

/** Select the point under the pointer, and say whether there was one. */
function pick(plot, event) {
  const [x, y] = plot.locate(event);
  const distances = plot.places.map(([u, v]) =>
    Math.hypot(plot.px(u) - plot.px(x), plot.py(v) - plot.py(y)),
  );
  const nearest = Math.min(...distances);
  if (nearest < 0.6 * rem) select(distances.indexOf(nearest));
  return nearest < 0.6 * rem;
}

function moveProbe(place) {
  const { xRange, yRange } = plots.plane;
  const inside = place.map((x, axis) => clamp(x, ...[xRange, yRange][axis]));
  update({ probe: inputsAt(currentScene(), ...inside) });
}

/** Call `press` when the pointer goes down on an element, and `drag` once it has really moved. */
function onDrag(element, press, drag) {
  element.onpointerdown = (down) => {
    let moved = false;
    element.setPointerCapture(down.pointerId);
    element.onpointermove = (event) => {
      moved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 4;
      if (moved) drag(event);
    };
    press(down);
  };
  element.onlostpointercapture = () => (element.onpointermove = null);
}

function onPlaneKey(event) {
  const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] }[
    event.key
  ];
  if (!move) return;
  event.preventDefault();
  const { x } = currentScene().point;
  moveProbe(
    state.axes.map(
      (j, axis) => x[j] + (move[axis] * (INPUT_RANGES[j][1] - INPUT_RANGES[j][0])) / 40,
    ),
  );
}

/** Put input j on an axis. If the other axis has it, the two swap. */
function chooseAxis(axis, j) {
  update({ axes: state.axes.includes(j) ? state.axes.toReversed() : state.axes.with(axis, j) });
}

function groupName({ layer, units }) {
  const name = layer === DATA.layers.length - 1 ? "output layer" : `layer ${layer + 1}`;
  return units.length < DATA.layers[layer].nout
    ? `${name}, ${units[0] + 1}–${units.at(-1) + 1}`
    : name;
}

function setUp() {
  put("subtitle", DATA.subtitle.join("\u2002·\u2002"));
  document.body.classList.toggle("collapse", Boolean(DATA.probe));
  const rows = Math.max(...GROUPS.map(({ units }) => units.length));
  document.body.style.setProperty("--rows", rows + (DATA.named ? 1 : 0)); // its facts take two lines
  $("run").hidden = LAST_FRAME === 0;
  $("walk").hidden = Boolean(DATA.probe);
  $("axes").hidden = DATA.inputs.length < 3;
  $("slider").max = LAST_FRAME;
  const ticks = LAST_FRAME < 12 ? DATA.epochs : roundNumbers([0, DATA.epochs.at(-1)], 6);
  const place = (epoch) => `left:${(100 * frameNear(epoch)) / (LAST_FRAME || 1)}%`;
  put(
    "ticks",
    ticks.map((epoch) => html("span", { style: place(epoch) }, epoch)),
  );
}

function connectControls() {
  $("play").onclick = () => play(!playing);
  $("slider").oninput = ({ target }) => seek(Number(target.value));
  $("previous").onclick = () => select(state.selected - 1);
  $("next").onclick = () => select(state.selected + 1);
  [$("across"), $("up")].forEach((menu, axis) => {
    menu.append(...DATA.inputs.map(({ name }, j) => new Option(name, j)));
    menu.onchange = () => chooseAxis(axis, Number(menu.value));
  });
  for (const menu of document.querySelectorAll(".group")) {
    menu.append(...GROUPS.map((group, g) => new Option(groupName(group), g)));
    menu.onchange = () => update({ group: Number(menu.value) });
  }

  const probeIn = (id) => (event) => moveProbe(plots[id].locate(event));
  const seekTo = (event) => seek(frameNear(plots.curves.locate(event)[0]));
  onDrag(
    $("plane"),
    (event) => pick(plots.plane, event) || probeIn("plane")(event),
    probeIn("plane"),
  );
  $("plane").onkeydown = onPlaneKey;
  if (DATA.probe) {
    onDrag($("space"), probeIn("space"), probeIn("space"));
  } else {
    onDrag($("curves"), seekTo, seekTo);
    $("space").onclick = (event) => pick(plots.space, event);
  }
  document.onkeydown = ({ key, target, ctrlKey, metaKey }) => {
    const step = { n: 1, p: -1 }[key.toLowerCase()];
    if (step && !ctrlKey && !metaKey && target.tagName !== "SELECT") select(state.selected + step);
  };
  whenSized(document.body, update);
}

setUp();
connectControls();
update();
