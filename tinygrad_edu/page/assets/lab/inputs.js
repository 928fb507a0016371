// What the network predicts, drawn over its inputs.
// A `scene` is the moment on show; lab.js makes it.

const MORE_COLOURS = "#2e7d32 #7b3fa0 #b08900 #c2185b #00838f #5d4037 #546e7a #7c8c00";
const COLOURS = [NEGATIVE, POSITIVE, ...MORE_COLOURS.split(" ")];
const SELECTED = { hollow: true, fill: "#fff3c4" };
const TARGET = { shape: "diamond", hollow: true };
const THIN = { "stroke-width": 1.2 };
const CURSOR = { stroke: "#8b93a1", "stroke-width": 1 };
const DASHED = { stroke: "#596273", "stroke-dasharray": "5 5" };
const SHADE = signedBands();
const STRONG = signedBands([0.4, 0.55, 0.7, 0.85, 1]);

/** Larger networks get a coarser grid, and so does one in training, so that the page stays quick. */
function gridSize({ net }) {
  return clamp(Math.round(Math.sqrt((hurried ? 2e5 : 1e7) / countWeights(net))), 16, 72);
}

const hasOneInput = () => task.columns.length === 1;
const classNames = () => shorten(task.classes ?? [], 18);
const outputNames = () => (task.nOutputs > 1 ? classNames() : []);
const isNamed = (k) => k === run.layers.length - 1 && outputNames().length > 0;
const estimateName = () => (givesScores(task) ? "probability p" : "output f");
const targetRange = () =>
  extent(
    task.points.map(({ y }) => y[0]),
    0,
  );

function rangeOf(axis) {
  const column = task.columns[axis];
  if (column.categories) return [-0.499, column.categories.length - 0.501];
  return FIXED ? [-2, 2] : extent(task.points.map(({ x }) => x[column.first]));
}

const classColour = (label) => COLOURS[label % COLOURS.length];
const classShade = (label) => (label === 1 ? WARM : classColour(label));

/** A numeric target, from −1 at the smallest to +1 at the largest. */
function targetStrength(y, [low, high] = targetRange()) {
  return (2 * y - low - high) / (high - low);
}

function styleOf({ label, y, test }, targets) {
  if (task.classes)
    return { shape: Object.keys(SHAPES)[label % 4], colour: classColour(label), hollow: test };
  return {
    colour: hasOneInput() ? NEGATIVE : `rgb(${STRONG(targetStrength(y[0], targets))})`,
    hollow: test,
  };
}

/** The data points at their places, and the selected point or the probe at `here`. */
function drawPoints(plot, scene, places, here, faded = []) {
  const r = rem * (places.length > 300 ? 0.24 : 0.29);
  const targets = targetRange();
  plot.marks(places, r, (i) => ({ ...styleOf(task.points[i], targets), faded: faded[i] }));
  plot.mark(here, 0.7 * rem, SELECTED);
  plot.mark(here, 0.29 * rem, scene.index === null ? { shape: "diamond" } : styleOf(scene.point));
  return Object.assign(plot, { places });
}

/** Shade each class's region by how far it leads, and draw the boundaries. */
function drawRegions(plot, outputs) {
  const all = outputs.map((f) => leads(task, f));
  const scores = givesScores(task);
  const full = (task.nOutputs === 1 ? 1 : 2) * (task.threshold ? 0.5 : 1);
  for (const label of new Set(all.map(argmax))) {
    const grid = all.map((lead) => lead[label]);
    const colour = bands(classShade(label));
    plot.shade(grid, (lead) =>
      lead > 0 ? colour(scores ? Math.tanh(lead / 2) : lead / full) : null,
    );
    plot.contour(grid);
  }
}

/** The selected inputs, with those on the axes moved to this place. */
function inputsAt({ point, axes }, ...place) {
  return axes.reduce((x, axis, i) => withValue(x, task.columns[axis], place[i]), point.x);
}

/** Where a point lies. Those of one category are spread out a little, each by its own amount. */
function placeOf({ x, scatter = [0, 0] }, { axes }) {
  const columns = axes.map((axis) => task.columns[axis]);
  return columns.map((column, i) => valueIn(x, column) + (column.categories ? scatter[i] : 0));
}

/** fn(inputs) along the horizontal axis, as places for a line. */
function sweep({ point, axes: [axis] }, fn) {
  const [low, high] = rangeOf(axis);
  return range(241)
    .map((i) => low + ((high - low) * i) / 240)
    .map((x) => [x, fn(withValue(point.x, task.columns[axis], x))]);
}

/** Two inputs without units, and of a like size, are drawn to one scale: circles stay round. */
function inputPlot(host, { axes }, margins) {
  const plot = new Plot(host, ...axes.map(rangeOf), margins);
  const spans = [plot.xRange, plot.yRange].map(span);
  const alike = task.columns.length === 2 && Math.max(...spans) < 3 * Math.min(...spans);
  return alike && !task.named && !FIXED ? plot.equalise() : plot;
}

/** Whether the shade behind point i is of another class than the one predicted for it. */
function isOffSlice(scene, place, i) {
  const shaded = predict(scene.net, inputsAt(scene, ...place));
  return classOf(task, scene.passes()[i].at(-1).h) !== classOf(task, shaded);
}

function drawInputPoints(plot, scene) {
  const places = FIXED ? [] : task.points.map((point) => placeOf(point, scene));
  const sliced = task.classes && task.columns.length > 2;
  const faded = sliced ? places.map((place, i) => isOffSlice(scene, place, i)) : [];
  return drawPoints(plot, scene, places, placeOf(scene.point, scene), faded);
}

/** The output of `net` over the plane of two inputs. */
function drawPlane(host, scene, net) {
  const [across, up] = scene.axes.map((axis) => task.columns[axis]);
  const plot = inputPlot(host, scene, marginsFor(rangeOf(scene.axes[1]), up));
  const outputs = plot.sample(gridSize(scene), (x, y) => predict(net, inputsAt(scene, x, y)));
  const targets = FIXED ? [-6, 6] : targetRange();
  if (task.classes) drawRegions(plot, outputs);
  else
    plot.shade(
      outputs.map(([f]) => targetStrength(f, targets)),
      SHADE,
    );
  plot.xAxis(across);
  plot.yAxis(up);
  return plot;
}

/** The output as a curve over the only input, through the points at their targets. */
function drawCurve(host, scene) {
  const manyClasses = task.classes && task.nOutputs > 1;
  const curve = (x) => estimate(task, predict(scene.net, x));
  const atTarget = (point) => [
    ...placeOf(point, scene),
    manyClasses ? 1.15 + 0.07 * point.label : point.y[0],
  ];
  const places = task.points.map(atTarget);
  const yRange = extent([...places.map(([, y]) => y), ...(manyClasses ? [0] : [])], 0.15);
  const plot = new Plot(host, rangeOf(0), yRange, marginsFor(yRange, task.target));
  if (task.classes)
    drawRegions(
      plot,
      plot.sample(gridSize(scene), (x) => predict(scene.net, inputsAt(scene, x))),
    );
  plot.xAxis(task.columns[0]);
  plot.yAxis(task.classes ? { name: estimateName() } : task.target);
  for (const i of range(manyClasses ? task.nOutputs : 1))
    plot.line(
      sweep(scene, (x) => curve(x)[i]),
      { stroke: manyClasses ? classColour(i) : INK, "stroke-width": 2.5 },
    );
  const target = atTarget(scene.point);
  if (scene.index !== null) return drawPoints(plot, scene, places, target);
  const onCurve = [target[0], curve(scene.point.x)[manyClasses ? scene.point.label : 0]];
  plot.line([onCurve, target], { ...DASHED, class: "to-target" });
  plot.mark(target, 0.45 * rem, TARGET);
  return drawPoints(plot, scene, places, onCurve);
}

function drawPrediction(scene) {
  const names = classNames();
  const keys = names.slice(0, 10).map((name, label) => markKey(name, styleOf({ label })));
  if (names.length > 10) keys.push(html("span", {}, `… ${names.length} classes`));
  if (!task.classes && !hasOneInput()) {
    const [low, high] = targetRange().map((y) => number(inUnits(y, task.target)));
    keys.push(bandsKey(`${shorten([task.target.name], 18)} = ${low}`, high, SHADE, true, STRONG));
  }
  if (task.points.some(({ test }) => test))
    keys.push(
      markKey("train", { colour: "#596273" }),
      markKey("test", { colour: "#596273", hollow: true }),
    );
  if (scene.index === null && hasOneInput()) keys.push(markKey("probe’s target", TARGET));
  put("legend", keys, markKey(scene.index === null ? "probe" : "selected", SELECTED, 0.45));
  const what = `${hasOneInput() ? "The curve" : "Shade"} is the ${estimateName()}.`;
  const fading = task.classes ? " Faded points lie off it." : "";
  const slice = `The shade is a slice through the selected point.${fading}`;
  put("plane-caption", task.columns.length > 2 ? slice : `${what} Click a point, or drag a probe.`);
  if (hasOneInput()) return drawCurve($("plane"), scene);
  return drawInputPoints(drawPlane($("plane"), scene, scene.net), scene);
}
