// The numbers: the recorded weights, a forward pass and the error flow. Nothing here draws.

const floats = (base64) =>
  new Float64Array(Uint8Array.from(atob(base64), (c) => c.charCodeAt(0)).buffer);

function dot(ws, xs) {
  let total = 0;
  for (let i = 0; i < ws.length; i++) total += ws[i] * xs[i];
  return total;
}

const sigmoid = (z) => 1 / (1 + Math.exp(-z));
const softplus = (z) => Math.max(z, 0) + Math.log1p(Math.exp(-Math.abs(z)));

function softmax(f) {
  const top = Math.max(...f);
  const shifted = f.map((score) => Math.exp(score - top));
  const all = sum(shifted);
  return shifted.map((e) => e / all);
}

// As in rules.py: g gives h from z, and slope is g′.
const ACTIVATIONS = {
  linear: { g: (z) => z, slope: () => 1 },
  relu: { g: (z) => Math.max(z, 0), slope: (z) => (z > 0 ? 1 : 0) },
  leaky_relu: { g: (z) => (z > 0 ? z : 0.01 * z), slope: (z) => (z > 0 ? 1 : 0.01) },
  tanh: { g: Math.tanh, slope: (z) => 1 / Math.cosh(z) ** 2 },
  sigmoid: { g: sigmoid, slope: (z) => sigmoid(z) * sigmoid(-z) },
  softplus: { g: softplus, slope: sigmoid },
  step: { g: (z) => (z > 0 ? 1 : 0), slope: () => 0 },
};

// A loss takes the outputs f and the targets y, and gives L and then each ∂L/∂f.
const perOutput = (rule) => (f, y) => {
  const terms = f.map((score, i) => rule(score, y[i]));
  return [sum(terms.map(([loss]) => loss)), ...terms.map(([, slope]) => slope)];
};
const LOSSES = {
  squared: perOutput((f, y) => [0.5 * (f - y) ** 2, f - y]),
  hinge: perOutput((f, y) => (y * f >= 1 ? [0, 0] : [1 - y * f, -y])),
  logistic: perOutput((f, y) => [
    y * softplus(-f) + (1 - y) * softplus(f),
    (1 - y) * sigmoid(f) - y * sigmoid(-f),
  ]),
  cross_entropy(f, [label]) {
    const p = softmax(f);
    const others = sum(p.filter((_, i) => i !== label));
    const loss =
      others < 0.5 ? -Math.log1p(-others) : Math.max(...f) - f[label] - Math.log(Math.max(...p));
    return [loss, ...p.with(label, -others)];
  },
};

const WEIGHTS = floats(DATA.weights);
const CUSTOM_LOSSES = floats(DATA.customLosses);
const N_WEIGHTS = WEIGHTS.length / DATA.epochs.length;
const N_OUTPUTS = DATA.layers.at(-1).nout;

/** The layers as they were in one frame of the run. */
function networkAt(frame) {
  let used = frame * N_WEIGHTS;
  const take = (n) => Array.from(WEIGHTS.subarray(used, (used += n)));
  return DATA.layers.map((layer) => ({
    ...layer,
    ...ACTIVATIONS[layer.activation],
    W: range(layer.nout).map(() => take(layer.nin)),
    b: take(layer.nout),
  }));
}

/** Each layer's input, z and h. */
function forward(net, x) {
  return net.map(({ W, b, g }) => {
    const input = x;
    const z = W.map((w, i) => dot(w, input) + b[i]);
    x = z.map(g);
    return { input, z, h: x };
  });
}

const predict = (net, x) => forward(net, x).at(-1).h;
const collapsed = (net) => net.map((layer) => ({ ...layer, ...ACTIVATIONS.linear }));

/** The outputs on the scale of the targets: probabilities, where the loss treats f as scores. */
function estimate(f) {
  if (DATA.loss === "cross_entropy") return softmax(f);
  return DATA.loss === "logistic" ? f.map(sigmoid) : f;
}

/** Each class's lead over its best rival. The boundary of a class is where its lead is 0. */
function leads(f) {
  if (f.length === 1) return [DATA.threshold - f[0], f[0] - DATA.threshold];
  const best = argmax(f);
  const second = Math.max(...f.with(best, -Infinity));
  return f.map((score, i) => score - (i === best ? second : f[best]));
}

/** L and each ∂L/∂f. A custom loss was worked out in Python, so a probe has none. */
function lossAt(frame, index, f, y) {
  if (DATA.loss in LOSSES) return LOSSES[DATA.loss](f, y);
  const start = (frame * DATA.points.length + index) * (1 + N_OUTPUTS);
  return index === null ? null : Array.from(CUSTOM_LOSSES.subarray(start, start + 1 + N_OUTPUTS));
}

/** Backpropagation: adds upstream, slope and delta to each layer of a forward pass. */
function backward(net, pass, upstream) {
  for (const k of range(net.length).reverse()) {
    const slope = pass[k].z.map(net[k].slope);
    const delta = slope.map((s, i) => upstream[i] * s);
    Object.assign(pass[k], { upstream, slope, delta });
    upstream = range(net[k].nin).map((j) =>
      dot(
        net[k].W.map((w) => w[j]),
        delta,
      ),
    );
  }
}

/** The direction in which the rows spread most, at right angles to `across`: power iteration. */
function mainDirection(rows, across) {
  const without = (v, u) => {
    const share = dot(v, u) / (dot(u, u) || 1);
    return v.map((x, j) => x - share * u[j]);
  };
  const centre = across.map((_, j) => mean(rows.map((row) => row[j])));
  const centred = rows.map((row) =>
    without(
      row.map((x, j) => x - centre[j]),
      across,
    ),
  );
  let direction = across.map((_, j) => 1 / (j + 1));
  for (let round = 0; round < 20; round++) {
    const along = centred.map((row) => dot(row, direction));
    const next = across.map((_, j) => sum(centred.map((row, i) => row[j] * along[i])));
    const length = Math.hypot(...next);
    direction = next.map((x) => (length > 1e-20 ? x / length : 0));
  }
  return direction;
}

/** The z at which a rising function g passes `level`, by bisection. */
function crossing(g, level) {
  let z = 0;
  for (let step = 16; step > 1e-15; step /= 2) z += g(z) > level ? -step : step;
  return z;
}
