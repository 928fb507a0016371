// A run is a network, a task and a list of frames, each with an epoch, weights and scores,
// and the `low` and `high` of the train loss over the epochs since the frame before.
// The first run comes from Python, and every other from a Trainer. Nothing here draws.

const MOST_FRAMES = 600;

const floats = (base64) =>
  new Float64Array(Uint8Array.from(atob(base64), (c) => c.charCodeAt(0)).buffer);
const CUSTOM_LOSSES = floats(DATA.customLosses);

function firstRun() {
  const { layers, setup, loss, method } = DATA;
  const [weights, n] = [floats(DATA.weights), countWeights(layers)];
  const frames = DATA.frames.map((frame, i) => ({
    ...frame,
    weights: weights.subarray(i * n, (i + 1) * n),
  }));
  const task = {
    ...taskOf(DATA.sources[setup.data], setup.loss),
    loss,
    nOutputs: layers.at(-1).nout,
  };
  return { layers, task, setup, method, frames, since: frames[0], until: frames.at(-1).epoch };
}

/** L and each ∂L/∂f. A custom loss was worked out in Python, so a probe has none. */
function lossAt({ task }, frame, index, f, y) {
  if (task.loss in LOSSES) return LOSSES[task.loss](f, y);
  const start = (frame * task.points.length + index) * (1 + f.length);
  return index === null ? [null] : Array.from(CUSTOM_LOSSES.subarray(start, start + 1 + f.length));
}

const frameOf = ({ layers, task }, { epoch, weights }) => ({
  epoch,
  weights,
  scores: scoresOf(task, networkOf(layers, weights)),
});

/** A run that has yet to take a step. It is refused if the set-up is beyond the page. */
function newRun(setup, weights = setup.weights) {
  const task = taskFor(setup);
  const layers = layersFor(setup, task);
  if (weights && weights.length !== countWeights(layers))
    refuse(`This network has ${countWeights(layers)} weights and biases, not ${weights.length}.`);
  weights = weights ? Float64Array.from(weights) : firstWeights(layers, setup);
  for (const { b, bias } of networkOf(layers, weights)) if (!bias) b.fill(0);
  const frames = [frameOf({ layers, task }, { epoch: 0, weights })];
  return { layers, task, setup, frames, until: setup.epochs };
}

/** The run up to one of its frames, ready to go on from there under this set-up. */
function continued(run, frame, setup) {
  const next = newRun(setup, run.frames[frame].weights);
  if (next.task.loss === run.task.loss) next.frames = run.frames.slice(0, frame + 1);
  const sameRate = run.setup.lr === setup.lr && run.setup.optimizer === setup.optimizer;
  const start = next.frames.at(-1);
  next.since = sameRate && run.since?.epoch < start.epoch ? run.since : start;
  next.trainer = new Trainer(next.layers, next.task, setup, start);
  return next;
}

function widen(frame, { low = Infinity, high = -Infinity }) {
  frame.low = Math.min(frame.low ?? Infinity, low);
  frame.high = Math.max(frame.high ?? -Infinity, high);
}

/** Add a moment as a frame, and say whether its losses were small enough for that. */
function keep(run, moment) {
  const frame = frameOf(run, moment);
  if (!frame.scores.every(({ loss }) => loss < LARGEST_LOSS)) return false;
  for (const loss of run.trainer.losses.splice(0)) widen(frame, { low: loss, high: loss });
  if (run.frames.length >= MOST_FRAMES) {
    const all = [...run.frames, frame];
    for (let i = 1; i < run.frames.length; i += 2) widen(all[i + 1], all[i]);
    run.frames = run.frames.filter((_, i) => i % 2 === 0);
  }
  if (frame.epoch > run.frames.at(-1).epoch) run.frames.push(frame);
  return true;
}

/** Take a step, and more while `more()`. A run that diverges loses its trainer. */
function advance(run, more) {
  const { trainer } = run;
  let sound = trainer.step();
  while (sound && more()) sound = trainer.step();
  const kept = keep(run, trainer);
  if (!kept && trainer.last) keep(run, trainer.last);
  if (!kept || !sound) Object.assign(run, { trainer: null, stopped: true });
}
