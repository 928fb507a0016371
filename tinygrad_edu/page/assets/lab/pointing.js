// Choosing what to look at: a point, a probe, the axes and a weight, by pointer or by keys.

let lastPick = [NaN, NaN];

function select(index) {
  if (!FIXED) update({ selected: (index + task.points.length) % task.points.length, probe: null });
}

function selectNextTestPoint() {
  const tests = range(task.points.length).filter((i) => task.points[i].test);
  if (tests.length) select(tests.find((i) => i > state.selected) ?? tests[0]);
}

/** The points within reach of a pixel: from the top down those that cover it, then the nearest. */
function pointsNear(plot, [x, y], reach) {
  const distances = plot.places.map(([u, v]) =>
    Math.max(Math.hypot(plot.px(u) - x, plot.py(v) - y), 0.29 * rem),
  );
  return range(distances.length)
    .filter((i) => distances[i] < reach)
    .sort((i, j) => distances[i] - distances[j] || j - i);
}

/** Select the point under the pointer, if any. A second click there takes the next one under it. */
function pick(plot, event) {
  const [x, y] = plot.locate(event);
  const [pixel, reach] = [
    [plot.px(x), plot.py(y)],
    (event.pointerType === "touch" ? 1 : 0.6) * rem,
  ];
  const again = Math.hypot(pixel[0] - lastPick[0], pixel[1] - lastPick[1]) < reach / 3;
  if (!again) lastPick = pixel;
  const near = pointsNear(plot, lastPick, reach);
  if (near.length) select(near[again ? (near.indexOf(state.selected) + 1) % near.length : 0]);
  return near.length > 0;
}

/** About one `parts`-th of an axis: a round amount in the user's units, or one category. */
function stepOf(axis, parts) {
  const { categories, scale } = task.columns[axis];
  return categories ? 1 : roundStep((span(rangeOf(axis)) * scale) / parts) / scale;
}

/** Put the probe at a place, rounded so that its numbers are short. */
function moveProbe(place) {
  const ranges = [plots.plane.xRange, plots.plane.yRange];
  const rounded = state.axes.map((axis, i) => {
    const { mean = 0, scale = 1 } = task.columns[axis];
    const step = stepOf(axis, 400) * scale;
    const value = Math.round((clamp(place[i], ...ranges[i]) * scale + mean) / step) * step;
    return (Number(value.toPrecision(14)) - mean) / scale;
  });
  update({ probe: inputsAt({ point: pointOnShow(), axes: state.axes }, ...rounded) });
}

/** Add a train point at a place in the plot, of the class that the menu names. */
function addPoint(place) {
  const row = task.classes
    ? [...place.slice(0, state.axes.length), Number($("adding").value)]
    : place;
  if (change({ points: [...(setup.points ?? []), row.map((x) => Number(x.toPrecision(4)))] }))
    select(-1);
}

function onPlaneKey(event) {
  const place = placeOf({ x: pointOnShow().x }, state);
  const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] }[
    event.key
  ];
  const plot = plots.plane;
  const [x, y = pointOnShow().y[0]] = place;
  if (move) moveProbe(place.map((value, i) => value + move[i] * stepOf(state.axes[i], 50)));
  else if (event.key !== "Enter" || FIXED) return;
  else if ($("adding").value) addPoint([x, y]);
  else select(pointsNear(plot, [plot.px(x), plot.py(y)], Infinity)[0]);
  event.preventDefault();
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

/** Put column j on an axis. If the other axis has it, the two swap. */
function chooseAxis(axis, j) {
  update({ axes: state.axes.includes(j) ? state.axes.toReversed() : state.axes.with(axis, j) });
}

/** Choose the weight of input j of unit i in layer k, or the nearest that there is. */
function choose([k, i, j = state.chosen[2]]) {
  k = Math.min(k, run.layers.length - 1);
  const { nin, nout, bias } = run.layers[k];
  const inputs = k
    ? range(nin).map((n) => `from unit ${n + 1}`)
    : task.features.map((name) => `from ${name}`);
  fill($("source"), [...inputs, ...(bias ? ["its bias"] : [])].entries());
  update({ chosen: [k, Math.min(i, nout - 1), Math.min(j, bias ? nin : nin - 1)], typing: false });
}

function connectPointing() {
  $("previous").onclick = () => select(state.selected - 1);
  $("next").onclick = () => select(state.selected + 1);
  $("next-test").onclick = selectNextTestPoint;
  document.onkeydown = ({ key, target, ctrlKey, metaKey }) => {
    const button = { n: "next", p: "previous", t: "next-test" }[key?.toLowerCase()];
    if (button && !ctrlKey && !metaKey && !target.matches("select, [type=text]")) $(button).click();
  };
  [$("across"), $("up")].forEach(
    (menu, axis) => (menu.onchange = () => chooseAxis(axis, Number(menu.value))),
  );

  const probeIn = (id) => (event) => moveProbe(plots[id].locate(event));
  const press = (event) => {
    if ($("adding").value) addPoint(plots.plane.locate(event));
    else if (!pick(plots.plane, event)) probeIn("plane")(event);
  };
  onDrag($("plane"), press, (event) => $("adding").value || probeIn("plane")(event));
  $("plane").onkeydown = onPlaneKey;
  const seekTo = (event) => seek(frameNear(plots.curves.locate(event)[0]));
  if (FIXED) onDrag($("space"), probeIn("space"), probeIn("space"));
  else {
    onDrag($("curves"), (event) => event.pointerType === "touch" || seekTo(event), seekTo);
    $("space").onclick = (event) => pick(plots.space, event);
  }

  for (const menu of document.querySelectorAll(".units, .group"))
    menu.onchange = () => choose(menu.value.split(",").map(Number));
  $("source").onchange = () => choose(state.chosen.with(2, Number($("source").value)));
  $("diagram").onclick = (event) => choose(plots.weightAt(event));
  $("deltas").onpointerdown = ({ target }) => {
    const unit = target.closest("[data-unit]")?.dataset.unit;
    if (unit) choose([state.chosen[0], Number(unit)]);
  };
}
