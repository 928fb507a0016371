// The loss over the run, and what takes its place and the hidden space's in the collapse preset.

function drawLosses({ frame }) {
  const styles = [{}, DASHED];
  const end = DATA.epochs.at(-1);
  const losses = DATA.scores.flatMap(({ loss }) => loss);
  const logarithmic = Math.min(...losses) > 0;
  const height = logarithmic ? Math.log10 : (loss) => loss;
  const train = DATA.scores[0].loss;
  put("curves-title", `How the loss ${train.at(-1) > train[0] ? "rises" : "falls"}`);
  put("curves-caption", `Mean of ${DATA.formula}${logarithmic ? ", log scale" : ""}.`);
  put(
    "curves-legend",
    DATA.scores.map(({ name, loss }, i) => lineKey(`${name} ${number(loss[frame])}`, styles[i])),
  );

  const plot = new Plot(
    $("curves"),
    [-0.02 * end, 1.02 * end || 1],
    extent(losses.map(height)),
    [3, 2.5],
  );
  const ticks = logarithmic ? logTicks(plot.yRange) : roundTicks(plot.yRange, 5, {});
  for (const [y] of ticks)
    plot.line(
      plot.xRange.map((x) => [x, y]),
      { stroke: "#eceef1", "stroke-width": 1 },
    );
  plot.xAxis({
    name: "epoch",
    ticks: roundTicks(plot.xRange, 6, {}).filter(([x]) => Number.isInteger(x)),
  });
  plot.yAxis({ name: "", ticks });
  plot.line(
    plot.yRange.map((y) => [DATA.epochs[frame], y]),
    CURSOR,
  );
  DATA.scores.forEach(({ loss }, i) => {
    const places = loss.map((value, at) => [DATA.epochs[at], height(value)]);
    plot.line(places.slice(frame), { ...styles[i], opacity: 0.35 });
    plot.line(places.slice(0, frame + 1), styles[i]);
    plot.mark(places[frame], 0.3 * rem, { hollow: i > 0 });
  });
  return plot;
}

/** Ticks for an axis that holds log₁₀: 1 and 3 times the powers of ten, or fewer, or finer. */
function logTicks([low, high]) {
  const powers = range(Math.ceil(high - low) + 1).map((i) => 10 ** (Math.floor(low) + i));
  const values =
    high - low < 1
      ? roundNumbers([10 ** low, 10 ** high], 5)
      : high - low < 3.5
        ? powers.flatMap((power) => [power, 3 * power])
        : powers.filter((_, i) => i % Math.ceil(powers.length / 7) === 0);
  return values
    .map((value) => [Math.log10(value), number(value, 6)])
    .filter(([y]) => low <= y && y <= high);
}

/** The network beside the one linear map that is left when its activations are dropped. */
function drawCollapse(scene) {
  const { net, point } = scene;
  const linear = collapsed(net);
  const [f, flat] = [net, linear].map((layers) => (x) => predict(layers, x)[0]);
  const off = scene.pass[0].z.flatMap((z, i) => (z < 0 ? [i + 1] : []));

  put("plane-caption", "Drag the probe across a line, and a unit switches.");
  put(
    "legend",
    bandsKey("f = −6", "+6", SHADE),
    lineKey("a unit’s z = 0", THIN),
    markKey("probe", SELECTED, 0.45),
  );
  const plane = drawPlane($("plane"), scene, net);
  for (const w of net[0].W)
    plane.contour(
      plane.sample(2, (...x) => dot(w, x) + 1e-9),
      THIN,
    );

  put("space-title", "Without the ReLUs");
  put("space-caption", "The two layers collapse into one linear map.");
  put("space-legend", `w₂ᵀW₁x = ${number(flat([1, 0]))} x₁ + ${number(flat([0, 1]))} x₂`);
  const collapse = drawInputPoints(drawPlane($("space"), scene, linear), scene);

  put("curves-title", off.length ? "The two have parted" : "The two are equal here");
  put(
    "curves-caption",
    [
      "Both units are on, so no ReLU changes anything.",
      `Unit ${off[0]} is off: its ReLU clamps z to 0.`,
      "Both units are off.",
    ][off.length],
  );
  put(
    "curves-legend",
    lineKey(html("b", {}, `network ${number(f(point.x))}`)),
    lineKey(html("b", {}, `collapsed ${number(flat(point.x))}`), DASHED),
  );
  const curves = [sweep(scene, flat), sweep(scene, f)];
  const plot = new Plot($("curves"), INPUT_RANGES[0], extent(curves.flat().map(([, y]) => y)));
  plot.xAxis({ name: `x₁, at the probe’s x₂ = ${number(point.x[1])}` });
  plot.yAxis({ name: "output" });
  plot.line(
    plot.yRange.map((y) => [point.x[0], y]),
    CURSOR,
  );
  plot.line(curves[0], DASHED);
  plot.line(curves[1]);
  plot.mark([point.x[0], flat(point.x)], 0.45 * rem, { hollow: true });
  plot.mark([point.x[0], f(point.x)], 0.3 * rem, {});
  return { plane: drawInputPoints(plane, scene), space: collapse };
}
