// The table of the error flow: each unit's δ as a product of numbers.

/** Which factor stops unit i's error, if one does. The same rule as `killer` in explain/flow.py. */
function killer({ upstream, slope }, i) {
  if (upstream[i] === 0) return "upstream";
  return Math.abs(slope[i]) < DATA.flat ? "slope" : null;
}

/** The factors of δ in layer k, each with a heading and its value for unit i. */
function factorsOf({ net, pass }, k) {
  const [here, above] = [pass[k], pass[k + 1]];
  const n = subscript(k + 2);
  const slope = { kind: "slope", heading: "g′(z)", value: (i) => here.slope[i] };
  const upstream = { kind: "upstream", heading: DATA.error, value: (i) => here.upstream[i] };
  if (!above) return [upstream, slope];
  const { W, activation } = net[k + 1];
  const direct = k + 2 === net.length && activation === "linear";
  if (W.length > 1) {
    const terms = (i) => W.map((w, j) => [w[i], above.delta[j]]);
    return [{ ...upstream, heading: "Σ w δ", terms }, slope];
  }
  return [
    { kind: "upstream", heading: direct ? DATA.error : `δ${n}`, value: () => above.delta[0] },
    { kind: "upstream", heading: `w${n}`, value: (i) => W[0][i] },
    slope,
  ];
}

/** A sum of products w × δ: its largest terms, and all of them in a tooltip. */
function termsCell(terms) {
  const factor = (x) => (x < 0 ? `(${number(x)})` : number(x));
  const products = terms
    .sort(([w, d], [v, e]) => Math.abs(v * e) - Math.abs(w * d))
    .map((term) => term.map(factor).join("×"));
  const shown = products.length > 2 ? [...products.slice(0, 2), "…"] : products;
  return html("td", { class: "terms", title: products.join(" + ") }, shown.join(" + "));
}

function barCell(share) {
  const bar = svg("rect", {
    x: Math.min(share, 0),
    width: Math.abs(share),
    y: 0.1,
    height: 0.8,
    fill: share > 0 ? POSITIVE : NEGATIVE,
  });
  const zero = svg("path", { d: "M0,0v1", stroke: GREY, "vector-effect": "non-scaling-stroke" });
  return html(
    "td",
    {},
    svg("svg", { class: "bar", viewBox: "-1 0 2 1", preserveAspectRatio: "none" }, zero, bar),
  );
}

function deltaTable(scene) {
  const { layer: k, units } = scene.group;
  const layer = scene.pass[k];
  const factors = factorsOf(scene, k);
  const { terms } = factors[0];
  const largest = Math.max(...layer.delta.map(Math.abs)) || 1;
  // The gradients of a unit's weights stand beside it if there is room, and always in a tooltip.
  const gradients = terms || layer.input.length > 3 ? [] : layer.input;
  const sign = (tag, j) => html(tag, { class: "sign" }, j ? "×" : "=");
  const th = (text, attributes = {}) => html("th", { scope: "col", ...attributes }, text);
  const td = (kind, x, extra = "") => html("td", { class: `${kind} ${extra}` }, number(x));

  const head = html(
    "tr",
    {},
    th("", { class: OUTPUT_NAMES.length && !scene.net[k + 1] ? "unit named" : "unit" }),
    th("z"),
    th("δ"),
    factors.map(({ heading }, j) => [sign("th", j), th(heading)]),
    th("sign and size", { class: "bars" }),
    terms ? th(`Σ w δ over layer ${k + 2}, largest first`, { class: "terms" }) : [],
    gradients.length
      ? th(`∂L/∂W${subscript(k + 1)} = δ ${k ? "h" : "x"}ᵀ`, { colspan: gradients.length })
      : [],
  );

  const rows = units.map((i) => {
    const delta = layer.delta[i];
    const kills = killer(layer, i);
    const boxed = ({ kind, value }) => kind === kills && (kind === "slope" || value(i) === 0);
    const dW = layer.input.map((x) => delta * x);
    return html(
      "tr",
      { title: `∂L/∂W${subscript(k + 1)}[${i + 1}] = ${vector(dW, 3, 32)}` },
      html("th", { scope: "row" }, unitName(k, i)),
      td("z", layer.z[i], "muted"),
      td("delta", delta, signOf(delta)),
      factors.map((factor, j) => [
        sign("td", j),
        td(factor.kind, factor.value(i), boxed(factor) ? "killer" : ""),
      ]),
      barCell(delta / largest),
      terms ? termsCell(terms(i)) : [],
      gradients.map((x) => td("gradient", delta * x, signOf(delta * x))),
    );
  });
  const height = `height:min(100%, ${1.6 + 2.8 * units.length}rem)`;
  return html("table", { style: height }, html("thead", {}, head), html("tbody", {}, rows));
}

function unitName(k, i) {
  if (k < DATA.layers.length - 1) return `unit ${i + 1}`;
  return OUTPUT_NAMES.length ? `output “${OUTPUT_NAMES[i]}”` : `output ${i + 1}`;
}

/** What the first boxed factor means, in words. */
function killerNote({ net, pass, group: { layer: k, units } }) {
  const layer = pass[k];
  const i = units.find((unit) => killer(layer, unit));
  if (i === undefined)
    return html("span", { class: "muted" }, "No factor stops the error on its way to these units.");
  const { title, activation } = net[k];
  const z = number(layer.z[i]);
  const flat =
    {
      step: "is a step, whose slope is 0 everywhere, so it learns nothing",
      relu: `is off: at z = ${z} ReLU is flat, so it learns nothing`,
    }[activation] ?? `is saturated: at z = ${z} ${title} is almost flat, so it learns little`;
  const starved = "gets no error from above, so it learns nothing";
  const reason = killer(layer, i) === "upstream" ? starved : flat;
  const name = unitName(k, i).replace(/^./, (letter) => letter.toUpperCase());
  return [html("span", { class: "killer" }), `${name} ${reason} from this point.`];
}

/** Numbers in brackets, cut short if there are many, or one number alone. */
function vector(xs, digits = 3, most = 5) {
  const shown = xs.map((x) => number(x, digits));
  if (xs.length === 1) return shown[0];
  return `(${(xs.length > most ? [...shown.slice(0, most - 2), "…"] : shown).join(", ")})`;
}

function drawErrors(scene) {
  const { point, index, pass, loss } = scene;
  const f = pass.at(-1).h;
  const fact = (id, name, value, meaning) =>
    html("span", {}, `${name} = `, html("b", { id }, value), meaning ? ` (${meaning})` : "");
  // What a target or an output stands for, where that is not the number itself.
  const className = (label) => DATA.named && CLASS_NAMES[label];
  const amount = (y) => DATA.named && number(inUnits(y, DATA.target), 4);
  // Of many inputs, only the two on the axes fit.
  const shown = point.x.length > 5 ? scene.axes : range(point.x.length);
  const x = point.x.length > 5 ? `(${shown.map((j) => `x${subscript(j + 1)}`).join(", ")})` : "x";
  const given = shown.map((j) => inUnits(point.x[j], DATA.inputs[j]));

  put("error-title", `Where the ${index === null ? "probe" : "selected point"}’s error goes`);
  const [target, output] = DATA.classes
    ? [className(point.label), className(argmax(leads(f)))]
    : [amount(point.y[0]), amount(f[0])];
  put(
    "facts",
    fact("x", x, vector(given, DATA.named ? 4 : 3), point.x.length > 5 && "on the axes"),
    DATA.named ? fact("scaled", `standardised ${x}`, vector(shown.map((j) => point.x[j]))) : [],
    // An index that counts from 0 would clash with f₁, f₂, ….
    DATA.named && DATA.classes && DATA.loss === "cross_entropy"
      ? fact("y", "target y", target, `output f${subscript(point.label + 1)}`)
      : fact("y", "target y", vector(point.y), target),
    fact("f", "output f", vector(f), output),
    DATA.loss === "logistic" ? fact("p", "p", vector(estimate(f))) : [],
    DATA.loss === "cross_entropy" ? fact("p", "p(y)", number(estimate(f)[point.label])) : [],
    loss === null ? [] : fact("L", "L", number(loss)),
  );
  const unknown = "This loss is Python code, which was run on the data points only. Click one.";
  put("deltas", loss === null ? [] : deltaTable(scene));
  put("note", loss === null ? unknown : killerNote(scene));
}
