// What to tell the reader about a run that went wrong. Nothing here draws.
// The cause of a poor run is found by experiment: the same run again, with one thing changed.

const GOOD = 0.2; // of the blank loss
const GUESSING = 0.9;

const trainLoss = (frame) => frame.scores[0].loss;
const highest = (frame) => Math.max(trainLoss(frame), frame.high ?? 0);
const lowest = (frame) => Math.min(trainLoss(frame), frame.low ?? Infinity);

/** The mean loss of a network that always gives 0, which is what knowing nothing costs. */
function blankLoss({ loss, points, nOutputs }) {
  const zeros = new Array(nOutputs).fill(0);
  return loss in LOSSES ? mean(points.map(({ y }) => LOSSES[loss](zeros, y)[0])) : 1;
}

/** A sentence on a run that blew up, or "". A rate is judged from the frame `since`, where it began. */
function verdictOn(run) {
  const { frames, since, setup, stopped, until, method, task } = run;
  const { epoch } = frames.at(-1);
  if (!stopped && epoch < until) return "";
  const [first, last, blank] = [trainLoss(since), trainLoss(frames.at(-1)), blankLoss(task)];
  const rate = method ? "its learning rate" : `the learning rate ${number(setup.lr, 6)}`;
  const remedy = "Lower the rate and press Train, which starts afresh.";
  if (!(last < LARGEST_LOSS) && stopped)
    return "The loss of these weights is too large to train from. Type smaller ones, or change the seed.";
  if (since.epoch && first > 2 * Math.max(blank, trainLoss(frames[0])) && last > GUESSING * blank)
    return (
      `The loss was already ${number(first)} when ${rate} took over, and is now ${number(last)}. ` +
      "Go on keeps these weights, while Train starts afresh."
    );
  if (stopped)
    return `The run diverged at ${rate}, and stopped at its last finite moment, epoch ${epochName(epoch)}. ${remedy}`;
  const peak = Math.max(first, ...frames.filter((frame) => frame.epoch > since.epoch).map(highest));
  const scale = Math.max(first, blank);
  if (last > 2 * scale || (peak > 10 * scale && last > 1.2 * blank))
    return (
      `The run ${last > 10 * scale ? "diverged" : "overshot"} at ${rate}: its loss rose from ` +
      `${number(first)} to ${number(peak)}${peak > last ? `, and ended at ${number(last)}` : ""}. ${remedy}`
    );
  return "";
}

/** How a run ends: the range of its loss in the last tenth, and its level there. */
function endOf({ frames }) {
  const from = frames.findLastIndex(({ epoch }) => epoch <= 0.9 * frames.at(-1).epoch);
  const last = frames.slice(from + 1);
  const [low, high] = [Math.min(...last.map(lowest)), Math.max(...last.map(highest))];
  const level = mean(last.map((frame) => (lowest(frame) + highest(frame)) / 2));
  // A loss that only falls is never above the frame before, nor below the frame after.
  const rises = last.map((frame, i) =>
    Math.max(highest(frame) - trainLoss(frames[from + i]), trainLoss(frame) - lowest(frame)),
  );
  return { low, high, level, bounces: Math.max(...rises) > 0.2 * high };
}

/** The mean loss in the last tenth of a run under this set-up. It yields after each step. */
function* levelUnder(setup, epochs) {
  let start;
  try {
    start = newRun(setup);
  } catch (error) {
    if (error instanceof Refusal) return Infinity; // it is beyond the page's limits
    throw error;
  }
  const { layers, task, frames } = start;
  const [trainer, losses] = [new Trainer(layers, task, setup, frames[0]), []];
  while (trainer.epoch < epochs) {
    if (!trainer.step()) return Infinity;
    if (trainer.epoch > 0.9 * epochs) losses.push(trainer.last.loss);
    yield;
  }
  return mean(losses);
}

const isLinear = ({ layers }) =>
  layers.slice(0, -1).every(({ activation }) => activation === "linear");

/** What may be wrong with a run, in the order in which it is tried: a cause, and a cure for it. */
function* suspects({ setup, layers }) {
  const { lr, hidden, activation, seed } = setup;
  const withTanh = (cause) => ({ cause, cure: "tanh", changes: { activation: "tanh" } });
  const afresh = (cause, cure, changes) => ({
    cause,
    cure,
    changes: { ...changes, weights: null },
  });
  const withRate = (fault, wanted) => {
    const rate = Number(wanted.toPrecision(1));
    const cause = `The learning rate ${number(lr, 6)} is ${fault}`;
    return { cause, cure: `the rate ${number(rate)}`, changes: { lr: rate } };
  };
  const shrinks =
    "The sigmoid’s slope is at most ¼, so each layer shrinks the error on its way back";

  if (lr) for (const by of [3, 10, 100]) yield withRate("too large", lr / by);
  if (setup["weight-decay"])
    yield { cause: "Weight decay holds it back", cure: "none", changes: { "weight-decay": 0 } };
  if (activation === "step" && hidden.length)
    yield withTanh("A step has the slope 0, so no error reaches the hidden layers");
  if (activation === "sigmoid" && hidden.length > 1) yield withTanh(shrinks);
  for (const rate of [3 * lr, 10 * lr, 0.03, 0.3].filter((rate) => rate > 2 * lr))
    yield withRate("too small for so few epochs", rate);
  if (isLinear({ layers })) {
    const cause = hidden.length
      ? "Linear layers add up to"
      : "With no hidden layer, the network is";
    const cure = "a hidden layer of 8 tanh units";
    return yield afresh(`${cause} one linear map`, cure, { hidden: [8], activation: "tanh" });
  }
  for (const other of [seed + 1, seed + 2])
    yield afresh("It stalls from these first weights", `seed ${other}`, { seed: other });
  if (activation === "sigmoid" && hidden.length === 1) yield withTanh(shrinks);
  if (sum(hidden) < 24)
    yield afresh("The network is too small", "hidden layers of 16 and 8", { hidden: [16, 8] });
}

/** A sentence on a run that ended poorly without blowing up, or "". It yields while it trains. */
function* causeOf(run) {
  const { setup, task, frames } = run;
  const epochs = frames.at(-1).epoch;
  if (epochs < Math.max(run.until, 10)) return "";
  const [{ low, high, level, bounces }, blank] = [endOf(run), blankLoss(task)];
  const guesses = level > GUESSING * blank;
  const isRepeatable = isWithinLimits(run.layers) && (run !== FIRST_RUN || !DATA.notes.length);
  const isTelling = epochs >= 100 || bounces || guesses;
  if (level <= GOOD * blank || !isTelling || !isRepeatable || experimentOf(setup) >= 0) return "";
  const chance = guesses ? ", no better than a guess" : "";
  const symptom = `The run ended at a loss of ${number(level)}${chance}.`;
  const bounce = `The loss bounces between ${number(low)} and ${number(high)}.`;
  yield `${symptom} Trying the same run with other settings…`;

  // The first change that cures it names the cause. If none does, the one that helps most.
  let best = { loss: level };
  for (const suspect of suspects(run)) {
    const changed = { ...setup, weights: frames[0].weights, ...suspect.changes };
    const loss = yield* levelUnder(changed, epochs);
    const cures = loss <= GOOD * blank;
    if (loss < 0.8 * (cures ? level : best.loss)) best = { ...suspect, loss };
    if (best.loss <= GOOD * blank) break;
  }
  if (!best.cause && isLinear(run))
    return `${symptom} This network is one linear map, and no other rate does much better.`;
  if (!best.cause)
    return (
      `${symptom} No other rate, seed or network that was tried does much better. ` +
      "It may need more epochs, or the data may be noisy."
    );
  const seen = bounces && best.changes.lr < setup.lr ? bounce : symptom;
  return `${seen} ${best.cause}: with ${best.cure}, it ends at ${number(best.loss)}.`;
}
