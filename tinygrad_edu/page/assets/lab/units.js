// What each unit of the chosen group sees: one small picture per unit.

const isBounded = ({ activation }) => ["tanh", "sigmoid", "step"].includes(activation);
const isSigned = ({ activation }) => ["tanh", "linear", "leaky_relu"].includes(activation);

function drawUnits(scene) {
  const {
    net,
    group: { layer: k, units },
  } = scene;
  const layer = net[k];
  const hidden = k < net.length - 1;
  const h = hidden ? symbol("h") : "f";
  const low = !isSigned(layer) ? "= 0" : isBounded(layer) ? "= −1" : "< 0";
  const key = bandsKey(`${h} ${low}`, isBounded(layer) ? "+1" : `${h} > 0`, SHADE, isSigned(layer));
  put("units-title", hidden ? "What each hidden unit sees" : "What each output sees");
  put(
    "units-caption",
    layer.activation === "linear" ? `${h} = z` : `${h} = ${DATA.titles[layer.activation]}(z)`,
  );
  put(
    "units-legend",
    hasOneInput() ? `Each curve is a unit’s ${h} along the input.` : [key, lineKey("z = 0", THIN)],
  );

  const columns = units.length > 6 ? 3 : Math.min(units.length, 2);
  $("tiles").style.gridTemplateColumns = `repeat(${columns}, minmax(0, 1fr))`;
  put(
    "tiles",
    units.map((i) =>
      html("figure", {}, unitCaption(scene, i, columns < 3), html("div", { class: "plot" })),
    ),
  );
  const hosts = [...$("tiles").querySelectorAll(".plot")];
  if (hasOneInput())
    return hosts.forEach((host, tile) => drawUnitCurve(host, scene, k, units[tile]));

  const plots = hosts.map((host) => inputPlot(host, scene, [0, 0]));
  const zs = plots[0].sample(
    Math.min(gridSize(scene), 36),
    (x, y) => forward(net, inputsAt(scene, x, y))[k].z,
  );
  const few = FIXED ? [] : task.points.filter((_, i, all) => i % Math.ceil(all.length / 80) === 0);
  const byColour = grouped(few, (point) => styleOf(point).colour);
  plots.forEach((plot, tile) =>
    drawUnitPlane(
      plot,
      { ...scene, byColour },
      layer,
      zs.map((z) => z[units[tile]]),
    ),
  );
}

/** The unit's value, whether it is switched on, and if there is room its one outgoing weight. */
function unitCaption({ net, pass, group: { layer: k } }, i, roomy) {
  const value = pass[k].h[i];
  const name = net[k + 1] ? symbol("h", k + 1, "unit of only", i + 1) : `f${subscript(i + 1)}`;
  const switches = ["relu", "step"].includes(net[k].activation);
  const state = switches ? html("span", { class: value ? "on" : "off" }, value ? "on" : "off") : [];
  const w = roomy && !switches && net[k + 1]?.nout === 1 ? net[k + 1].W[0][i] : null;
  const weight =
    w === null
      ? []
      : html("span", { class: `weight ${signOf(w)}` }, `${symbol("w", k + 2)} = ${number(w)}`);
  return html(
    "figcaption",
    {},
    html("b", {}, `${name} = ${number(value)}`),
    state,
    weight,
    (k === net.length - 1 && outputNames()[i]) || [],
  );
}

function drawUnitPlane(plot, scene, layer, zs) {
  const top = isBounded(layer) ? 1 : Math.max(...zs.map((z) => Math.abs(layer.g(z)))) || 1;
  plot.shade(zs, (z) => SHADE(layer.g(z) / top));
  plot.contour(zs, THIN);
  for (const [colour, points] of scene.byColour)
    plot.dots(
      points.map((point) => placeOf(point, scene)),
      Math.sqrt(plot.width) / 10,
      colour,
    );
  plot.mark(placeOf(scene.point, scene), 0.32 * rem, SELECTED);
}

function drawUnitCurve(host, scene, k, i) {
  const curve = sweep(scene, (x) => forward(scene.net, x)[k].h[i]);
  const [left, right] = rangeOf(0);
  const plot = new Plot(host, [left, right], extent([0, ...curve.map(([, h]) => h)], 0.2), [0, 0]);
  for (const [side, colour] of [
    [Math.max, WARM],
    [Math.min, NEGATIVE],
  ])
    plot.area([[left, 0], ...curve.map(([x, h]) => [x, side(h, 0)]), [right, 0]], colour, 0.26);
  plot.line(curve, THIN);
  plot.mark([...placeOf(scene.point, scene), scene.pass[k].h[i]], 0.32 * rem, SELECTED);
}
