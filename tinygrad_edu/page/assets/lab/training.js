// Gradient descent, step for step as in `fit` and optim.py. Nothing here draws.

const LARGEST_LOSS = 1e30; // past this, a run has diverged

/** Seeded numbers in [0, 1): a counter, with its bits well mixed. */
function randomStream(seed) {
  let counter = Math.imul(seed, 0x632be5ab);
  return () => {
    let bits = (counter = (counter + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };
}

function shuffle(items, random) {
  for (let i = items.length - 1; i > 0; i--) {
    const j = Math.floor(random() * (i + 1));
    [items[i], items[j]] = [items[j], items[i]];
  }
}

/** As the command draws them: He's weights for ReLUs, else Xavier's, and biases of 0. */
const initOf = (activation) => (activation.includes("relu") ? "he" : "xavier");

function firstWeights(layers, { activation, seed }) {
  const random = randomStream(seed);
  const normal = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  const draw = {
    he: ({ nin }) => normal() * Math.sqrt(2 / nin),
    xavier: ({ nin, nout }) => (2 * random() - 1) * Math.sqrt(6 / (nin + nout)),
  }[initOf(activation)];
  const weights = new Float64Array(countWeights(layers));
  for (const layer of networkOf(layers, weights))
    for (const row of layer.W) row.set(row.map(() => draw(layer)));
  return weights;
}

/** The mean loss of a batch, and its gradient: ∂L/∂W = δ xᵀ and ∂L/∂b = δ. */
function gradientOf(layers, weights, batch, lossOf) {
  const gradient = new Float64Array(weights.length);
  const [net, sums] = [networkOf(layers, weights), networkOf(layers, gradient)];
  let total = 0;
  for (const { x, y } of batch) {
    const pass = forward(net, x);
    const [loss, ...upstream] = lossOf(pass.at(-1).h, y);
    backward(
      net,
      pass,
      upstream.map((slope) => slope / batch.length),
    );
    total += loss;
    pass.forEach(({ input, delta }, k) =>
      sums[k].W.forEach((row, i) => {
        for (let j = 0; j < row.length; j++) row[j] += delta[i] * input[j];
        if (layers[k].bias) sums[k].b[i] += delta[i];
      }),
    );
  }
  return [total / batch.length, gradient];
}

// An optimiser makes a function from each gradient to the direction of the step.
const OPTIMISERS = {
  adam(n) {
    const [m, v] = [new Float64Array(n), new Float64Array(n)];
    let t = 0;
    return (gradient) => {
      t++;
      const [scale1, scale2] = [1 - 0.9 ** t, 1 - 0.999 ** t];
      return gradient.map((g, i) => {
        m[i] = 0.9 * m[i] + (1 - 0.9) * g;
        v[i] = 0.999 * v[i] + (1 - 0.999) * g * g;
        return m[i] / scale1 / (Math.sqrt(v[i] / scale2) + 1e-8);
      });
    };
  },
  sgd: () => (gradient) => gradient,
};

class Trainer {
  /** It goes on from a frame: some weights, and the epoch at which they were reached. */
  constructor(layers, task, setup, { weights, epoch }) {
    Object.assign(this, { layers, setup, weights, lossOf: LOSSES[task.loss] });
    this.points = task.points.filter(({ test }) => !test);
    this.batchSize = Math.min(setup["batch-size"] ?? Infinity, this.points.length);
    this.stepsPerEpoch = Math.ceil(this.points.length / this.batchSize);
    this.steps = Math.floor(epoch * this.stepsPerEpoch + 1e-6);
    this.directionOf = OPTIMISERS[setup.optimizer](weights.length);
    this.random = randomStream(~setup.seed);
    [this.epochLoss, this.isWhole] = [0, this.steps % this.stepsPerEpoch === 0];
    this.losses = []; // the mean of each epoch since the last frame, as in the history of `fit`
  }

  get epoch() {
    return this.steps / this.stepsPerEpoch;
  }

  /** w ← w − lr × direction. If the run has diverged, nothing moves and the answer is false. */
  step() {
    const { weights, setup, points, batchSize } = this;
    const start = (this.steps % this.stepsPerEpoch) * batchSize;
    if (this.stepsPerEpoch > 1 && (start === 0 || !this.last)) shuffle(points, this.random);
    const batch = points.slice(start, start + batchSize);
    const [loss, slopes] = gradientOf(this.layers, weights, batch, this.lossOf);
    const gradient = slopes.map((slope, i) => slope + setup["weight-decay"] * weights[i]);
    const direction = this.directionOf(gradient);
    const moved = weights.map((w, i) => w - setup.lr * direction[i]);
    if (!(loss < LARGEST_LOSS && moved.every(Number.isFinite))) return false;
    this.last = { weights, epoch: this.epoch, loss, gradient, direction, batch };
    this.weights = moved;
    this.steps++;
    this.epochLoss += (loss * batch.length) / points.length;
    if (this.steps % this.stepsPerEpoch === 0) {
      if (this.isWhole) this.losses.push(this.epochLoss);
      [this.epochLoss, this.isWhole] = [0, true];
    }
    return true;
  }
}
