// The table of the error flow: each unit's δ as a product of numbers.

/** Which factor stops unit i's error, if one does. The same rule as `killer` in explain/flow.py. */
function killer({ upstream, slope }, i) {
  if (upstream[i] === 0) return "upstream";
  return Math.abs(slope[i]) < DATA.flat ? "slope" : null;
}

/** The factors of δ in layer k, each with a heading and its value for unit i. */
function factorsOf({ net, pass }, k) {
  const [here, above] = [pass[k], pass[k + 1]];
  const slope = { kind: "slope", heading: "g′(z)", value: (i) => here.slope[i] };
  const error = DATA.words[task.loss][1].replace(/.* .*/, "($&)");
  const upstream = { kind: "upstream", heading: error, value: (i) => here.upstream[i] };
  if (!above) return [upstream, slope];
  const { W, activation } = net[k + 1];
  const direct = k + 2 === net.length && activation === "linear";
  if (W.length > 1) {
    const terms = (i) => W.map((w, j) => [w[i], above.delta[j]]);
    return [{ ...upstream, heading: "Σ w δ", terms }, slope];
  }
  return [
    { ...upstream, heading: direct ? error : symbol("δ", k + 2), value: () => above.delta[0] },
    { kind: "upstream", heading: symbol("w", k + 2), value: (i) => W[0][i] },
    slope,
  ];
}

/** A sum of products w × δ, from its largest term down to the `most`-th. */
function sumOfTerms(terms, most) {
  const products = terms
    .sort(([w, d], [v, e]) => Math.abs(v * e) - Math.abs(w * d))
    .map(([w, d]) => `${factor(w)}×${factor(d)}`);
  return (products.length > most ? [...products.slice(0, most), "…"] : products).join(" + ");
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
    { class: "wide" },
    svg("svg", { class: "bar", viewBox: "-1 0 2 1", preserveAspectRatio: "none" }, zero, bar),
  );
}

/** The name of layer k's input, with its own layer's number if the notation always gives one. */
const inputOf = (k) => (k ? symbol("h", k, "only") : "x");

function deltaTable(scene) {
  const { layer: k, units } = scene.group;
  const layer = scene.pass[k];
  const factors = factorsOf(scene, k);
  const { terms } = factors[0];
  const largest = Math.max(...layer.delta.map(Math.abs)) || 1;
  // The gradients of a unit's weights stand beside it if there is room. A phone hides what is wide.
  const gradients = terms || layer.input.length > 3 ? [] : layer.input;
  const sign = (tag, j) => html(tag, { class: "sign" }, j ? "×" : "=");
  const th = (text, attributes = {}) => html("th", { scope: "col", ...attributes }, text);
  const td = (kind, x, extra = "") => html("td", { class: `${kind} ${extra}` }, number(x));

  const head = html(
    "tr",
    {},
    th("", { class: outputNames().length && !scene.net[k + 1] ? "unit named" : "unit" }),
    th("z", { class: "wide" }),
    th("δ"),
    factors.map(({ heading }, j) => [sign("th", j), th(heading)]),
    th("sign and size", { class: "bars wide" }),
    terms ? th(`Σ w δ over layer ${k + 2}, largest first`, { class: "terms wide" }) : [],
    gradients.length
      ? th(`∂L/∂${symbol("W", k + 1)} = ${symbol("δ", k + 1, "only")} ${inputOf(k)}ᵀ`, {
          class: "wide",
          colspan: gradients.length,
        })
      : [],
  );

  const rows = units.map((i) => {
    const delta = layer.delta[i];
    const kills = killer(layer, i);
    const boxed = ({ kind, value }) => kind === kills && (kind === "slope" || value(i) === 0);
    return html(
      "tr",
      { "data-unit": i, class: i === scene.chosen[1] ? "chosen" : "" },
      html("th", { scope: "row" }, unitName(k, i)),
      td("z", layer.z[i], "muted wide"),
      td("delta", delta, signOf(delta)),
      factors.map((part, j) => [
        sign("td", j),
        td(part.kind, part.value(i), boxed(part) ? "killer" : ""),
      ]),
      barCell(delta / largest),
      terms ? html("td", { class: "terms wide" }, sumOfTerms(terms(i), 2)) : [],
      gradients.map((x) => td("gradient", delta * x, `${signOf(delta * x)} wide`)),
    );
  });
  return html("table", {}, html("thead", {}, head), html("tbody", {}, rows));
}

function unitName(k, i) {
  if (k < run.layers.length - 1) return `unit ${i + 1}`;
  return outputNames().length ? `output “${outputNames()[i]}”` : `output ${i + 1}`;
}

/** With no factor near 0, an error can still fade, a little in each layer. */
function fadingNote(pass, k) {
  const largest = ({ delta }) => Math.max(...delta.map(Math.abs));
  const shares = pass.map((layer) => largest(layer) / largest(pass.at(-1)));
  const faded = shares[k] < 0.05 ? k : 0;
  if (!(shares[faded] < 0.05)) return "No factor stops the error on its way to these units.";
  return (
    `No one factor here stops the error, but many small ones do: the largest δ in layer ` +
    `${faded + 1} is ${number(shares[faded], 2)} times the output’s.`
  );
}

/** What the first boxed factor means, in words. */
function killerNote({ net, pass, group: { layer: k, units } }) {
  const layer = pass[k];
  const i = units.find((unit) => killer(layer, unit));
  if (i === undefined) return html("span", { class: "muted" }, fadingNote(pass, k));
  const { activation } = net[k];
  const title = DATA.titles[activation];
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

/** For the chosen unit, what its row has no room for: all terms, and its weights' gradients. */
function unitInFull(scene) {
  const [k, i] = scene.chosen;
  const { z, delta, input } = scene.pass[k];
  const { terms } = factorsOf(scene, k)[0];
  const gradients = vector(
    input.map((x) => delta[i] * x),
    64,
  );
  return [
    html("b", {}, `${unitName(k, i)}:`),
    html("span", {}, `z = ${number(z[i])}`),
    terms ? html("span", {}, `Σ w δ = ${sumOfTerms(terms(i), 64)}`) : [],
    html("span", {}, `∂L/∂w = δ ${inputOf(k)} = ${gradients}`),
  ];
}

function drawErrors(scene) {
  const subject = scene.index === null ? "probe" : "point";
  put("error-title", `Where the ${subject}’s error goes${whenOf(scene)}`);
  const known = scene.loss !== null;
  const unknown = "This loss is Python code, which was run on the data points only. Click one.";
  put("deltas", known ? deltaTable(scene) : []);
  put("in-full", known ? unitInFull(scene) : []);
  put("note", known ? killerNote(scene) : unknown);
}
