// What the network predicts, drawn over its inputs.
// A `scene` is the moment on show; lab.js makes it.

const MORE_COLOURS = "#2e7d32 #7b3fa0 #b08900 #c2185b #00838f #5d4037 #546e7a #7c8c00";
const COLOURS = [NEGATIVE, POSITIVE, ...MORE_COLOURS.split(" ")];
const SELECTED = { hollow: true, fill: "#fff3c4" };
const THIN = { "stroke-width": 1.2 };
const CURSOR = { stroke: "#8b93a1", "stroke-width": 1 };
const DASHED = { stroke: "#596273", "stroke-dasharray": "5 5" };
const SHADE = signedBands();
const STRONG = signedBands([0.4, 0.55, 0.7, 0.85, 1]);
const ONE_INPUT = DATA.inputs.length === 1;
// Larger networks get a coarser grid, so that dragging stays smooth.
const GRID = clamp(Math.round(Math.sqrt(1e7 / N_WEIGHTS)), 16, 72);

const INPUT_RANGES = DATA.inputs.map((_, j) =>
  DATA.probe ? [-2, 2] : extent(DATA.points.map(({ x }) => x[j])),
);
const TARGET_RANGE = extent(
  DATA.points.map(({ y }) => y[0]),
  0,
);
// Two inputs without units, and of a like size, are drawn to one scale: circles stay round.
const SPANS = INPUT_RANGES.map(span);
const EQUAL_AXES =
  !DATA.named && !DATA.probe && SPANS.length === 2 && Math.max(...SPANS) < 3 * Math.min(...SPANS);
const CLASS_NAMES = shorten(DATA.classes ?? [], 18);
const OUTPUT_NAMES = N_OUTPUTS > 1 ? CLASS_NAMES : [];
const inUnits = (x, { mean, scale }) => x * scale + mean;
const classColour = (label) => COLOURS[label % COLOURS.length];
const classShade = (label) => (label === 1 ? WARM : classColour(label));

/** A numeric target, from −1 at the smallest to +1 at the largest. */
function targetStrength(y) {
  const [low, high] = TARGET_RANGE;
  return (2 * y - low - high) / (high - low);
}

function styleOf({ label, y, test }) {
  if (DATA.classes)
    return { shape: Object.keys(SHAPES)[label % 4], colour: classColour(label), hollow: test };
  return { colour: ONE_INPUT ? NEGATIVE : `rgb(${STRONG(targetStrength(y[0]))})`, hollow: test };
}

/** The data points at their places, and the selected point or the probe at `here`. */
function drawPoints(plot, scene, places, here, faded = []) {
  const r = rem * (places.length > 300 ? 0.24 : 0.29);
  places.forEach((place, i) =>
    plot.mark(place, r, { ...styleOf(DATA.points[i]), faded: faded[i] }),
  );
  plot.mark(here, 0.7 * rem, SELECTED);
  plot.mark(here, 0.29 * rem, scene.index === null ? { shape: "diamond" } : styleOf(scene.point));
  return Object.assign(plot, { places });
}

/** Shade each class's region by how far it leads, and draw the boundaries. */
function drawRegions(plot, outputs) {
  const all = outputs.map(leads);
  const scores = ["logistic", "cross_entropy"].includes(DATA.loss);
  const full = (N_OUTPUTS === 1 ? 1 : 2) * (DATA.threshold ? 0.5 : 1);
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
  return point.x.map((x, j) => (axes.includes(j) ? place[axes.indexOf(j)] : x));
}

/** fn(inputs) along the horizontal axis, as places for a line. */
function sweep(scene, fn) {
  const [axis] = scene.axes;
  const [low, high] = INPUT_RANGES[axis];
  return range(241)
    .map((i) => low + ((high - low) * i) / 240)
    .map((x) => [x, fn(scene.point.x.with(axis, x))]);
}

function inputPlot(host, scene, margins) {
  const plot = new Plot(host, ...scene.axes.map((j) => INPUT_RANGES[j]), margins);
  return EQUAL_AXES ? plot.equalise() : plot;
}

const placeOf = ({ x }, { axes }) => axes.map((j) => x[j]);

/** Whether the shade behind a point is of another class than the one predicted for it. */
function isOffSlice(point, scene) {
  const own = predict(scene.net, point.x);
  const shaded = predict(scene.net, inputsAt(scene, ...placeOf(point, scene)));
  return argmax(leads(own)) !== argmax(leads(shaded));
}

function drawInputPoints(plot, scene) {
  const places = DATA.probe ? [] : DATA.points.map((point) => placeOf(point, scene));
  const sliced = DATA.classes && DATA.inputs.length > 2;
  const faded = sliced ? DATA.points.map((point) => isOffSlice(point, scene)) : [];
  return drawPoints(plot, scene, places, placeOf(scene.point, scene), faded);
}

/** The output of `net` over the plane of two inputs. */
function drawPlane(host, scene, net) {
  const up = scene.axes[1];
  const plot = inputPlot(host, scene, marginsFor(INPUT_RANGES[up], DATA.inputs[up]));
  const outputs = plot.sample(GRID, (x, y) => predict(net, inputsAt(scene, x, y)));
  const strength = ([f]) => (DATA.probe ? f / 6 : targetStrength(f));
  if (DATA.classes) drawRegions(plot, outputs);
  else plot.shade(outputs.map(strength), SHADE);
  plot.xAxis(DATA.inputs[scene.axes[0]]);
  plot.yAxis(DATA.inputs[up]);
  return plot;
}

/** The output as a curve over the only input, through the points at their targets. */
function drawCurve(host, scene) {
  const manyClasses = DATA.classes && N_OUTPUTS > 1;
  const curve = (x) => estimate(predict(scene.net, x));
  const places = DATA.points.map(({ x, y, label }) => [
    x[0],
    manyClasses ? 1.15 + 0.07 * label : y[0],
  ]);
  const heights = places.map(([, y]) => y).concat(manyClasses ? [0] : []);
  const yRange = extent(heights, 0.15);
  const plot = new Plot(host, INPUT_RANGES[0], yRange, marginsFor(yRange, DATA.target));
  if (DATA.classes)
    drawRegions(
      plot,
      plot.sample(GRID, (x) => predict(scene.net, [x])),
    );
  plot.xAxis(DATA.inputs[0]);
  plot.yAxis(DATA.classes ? { name: DATA.estimate.replace("the ", "") } : DATA.target);
  for (const i of range(manyClasses ? N_OUTPUTS : 1))
    plot.line(
      sweep(scene, (x) => curve(x)[i]),
      { stroke: manyClasses ? classColour(i) : INK, "stroke-width": 2.5 },
    );
  const { x } = scene.point;
  const onCurve = [x[0], manyClasses ? Math.max(...curve(x)) : curve(x)[0]];
  return drawPoints(plot, scene, places, places[scene.index] ?? onCurve);
}

function drawPrediction(scene) {
  const keys = CLASS_NAMES.slice(0, 10).map((name, label) => markKey(name, styleOf({ label })));
  if (DATA.classes?.length > 10) keys.push(html("span", {}, `… ${DATA.classes.length} classes`));
  if (!DATA.classes && !ONE_INPUT) {
    const [low, high] = TARGET_RANGE.map((y) => number(inUnits(y, DATA.target)));
    keys.push(bandsKey(`${shorten([DATA.target.name], 18)} = ${low}`, high, SHADE, true, STRONG));
  }
  if (DATA.scores.length > 1)
    keys.push(
      markKey("train", { colour: "#596273" }),
      markKey("test", { colour: "#596273", hollow: true }),
    );
  put("legend", keys, markKey(scene.index === null ? "probe" : "selected", SELECTED, 0.45));
  const what = `${ONE_INPUT ? "The curve" : "Shade"} is ${DATA.estimate}.`;
  const fading = DATA.classes ? " Faded points lie off it." : "";
  const slice = `The shade is a slice through the selected point.${fading}`;
  put("plane-caption", DATA.inputs.length > 2 ? slice : `${what} Click a point, or drag a probe.`);
  if (ONE_INPUT) return drawCurve($("plane"), scene);
  return drawInputPoints(drawPlane($("plane"), scene, scene.net), scene);
}
