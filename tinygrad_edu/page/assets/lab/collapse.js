// The fixed network of `lab collapse`, beside the linear map that is left without its ReLUs.

/** The probe moves in round steps, so any digit past the ninth is rounding error, as in 1.67e−16. */
const exact = (x) => Math.round(x * 1e9) / 1e9;

function drawCollapse(scene) {
  const { net, point } = scene;
  const linear = collapsed(net);
  const [f, flat] = [net, linear].map((layers) => (x) => exact(predict(layers, x)[0]));
  const off = scene.pass[0].z.flatMap((z, i) => (z > 0 ? [] : [i + 1]));
  const equal = f(point.x) === flat(point.x);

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
  const product = `${symbol("w", 2)}ᵀ${symbol("W", 1)}x`;
  put("space-legend", `${product} = ${number(flat([1, 0]))} x₁ + ${number(flat([0, 1]))} x₂`);
  const collapse = drawInputPoints(drawPlane($("space"), scene, linear), scene);

  const states = [
    "Both units are on, so no ReLU changes anything",
    `Unit ${off[0]} is off: its ReLU gives 0`,
    "Both units are off, so the network gives 0",
  ];
  const though = ["", ", which its z is already", ", as the map happens to"][off.length];
  put("curves-title", equal ? "The two are equal here" : "The two have parted");
  put("curves-caption", `${states[off.length]}${equal ? though : ""}.`);
  put(
    "curves-legend",
    lineKey(html("b", {}, `network ${number(f(point.x))}`)),
    lineKey(html("b", {}, `collapsed ${number(flat(point.x))}`), DASHED),
  );
  const curves = [sweep(scene, flat), sweep(scene, f)];
  const plot = new Plot($("curves"), rangeOf(0), extent(curves.flat().map(([, y]) => y)));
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
