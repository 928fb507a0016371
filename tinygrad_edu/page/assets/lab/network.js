// The calculus of one example: the forward pass, the loss and the error flow. Nothing here draws.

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

const countWeights = (layers) => sum(layers.map(({ nin, nout }) => (nin + 1) * nout));

/** The layers, with W and b as views into one array: for each layer its rows of W, and then b. */
function networkOf(layers, weights) {
  let used = 0;
  const take = (n) => weights.subarray(used, (used += n));
  return layers.map((layer) => ({
    ...layer,
    ...ACTIVATIONS[layer.activation],
    W: range(layer.nout).map(() => take(layer.nin)),
    b: take(layer.nout),
  }));
}

/** Where in that array unit i of layer k keeps the weight of input j. Input `nin` is the bias. */
function placeOfWeight(layers, [k, i, j]) {
  const { nin, nout } = layers[k];
  return countWeights(layers.slice(0, k)) + (j < nin ? i * nin + j : nout * nin + i);
}

/** Each layer's input, z and h. */
function forward(net, x) {
  return net.map(({ W, b, g }) => {
    const [input, z] = [x, []];
    x = [];
    for (let i = 0; i < W.length; i++) {
      z.push(dot(W[i], input) + b[i]);
      x.push(g(z[i]));
    }
    return { input, z, h: x };
  });
}

const predict = (net, x) => forward(net, x).at(-1).h;
const collapsed = (net) => net.map((layer) => ({ ...layer, ...ACTIVATIONS.linear }));

/** Backpropagation: adds upstream, slope and delta to each layer of a forward pass. */
function backward(net, pass, upstream) {
  for (let k = net.length - 1; k >= 0; k--) {
    const [slope, delta] = [[], []];
    for (const z of pass[k].z) slope.push(net[k].slope(z));
    for (let i = 0; i < slope.length; i++) delta.push(upstream[i] * slope[i]);
    Object.assign(pass[k], { upstream, slope, delta });
    if (k) upstream = pass[k].input.map((_, j) => sumOfColumn(net[k].W, j, delta));
  }
}

function sumOfColumn(W, j, delta) {
  let total = 0;
  for (let i = 0; i < W.length; i++) total += W[i][j] * delta[i];
  return total;
}
