// What to tell the reader about a run that went wrong. Nothing here draws.

const trainLoss = (frame) => frame.scores[0].loss;

/** The mean loss of a network that always gives 0, which is what knowing nothing costs. */
function blankLoss({ loss, points, nOutputs }) {
  const zeros = new Array(nOutputs).fill(0);
  return loss in LOSSES ? mean(points.map(({ y }) => LOSSES[loss](zeros, y)[0])) : 1;
}

/** Whether the last third of a long run gained nothing, though there is more to learn. */
function hasStalled({ frames, since, layers }, blank) {
  const [end, loss] = [frames.at(-1).epoch, trainLoss(frames.at(-1))];
  const earlier = trainLoss(frames.findLast(({ epoch }) => 3 * epoch <= 2 * end + since.epoch));
  const flat = end - since.epoch >= 100 && Math.abs(earlier - loss) < 0.05 * loss;
  const bends = layers.slice(0, -1).some(({ activation }) => !["linear", "step"].includes(activation));
  return flat && bends && loss > 0.2 * blank && loss < 0.9 * blank;
}

/** A sentence, or "". A rate is judged from the frame `since`, where it began. */
function verdictOn(run) {
  const { frames, since, setup, stopped, until, method, task } = run;
  const { epoch } = frames.at(-1);
  if (!stopped && epoch < until) return "";
  const [first, last, blank] = [trainLoss(since), trainLoss(frames.at(-1)), blankLoss(task)];
  const rate = method ? "its learning rate" : `the learning rate ${number(setup.lr, 6)}`;
  const remedy = "Lower the rate and press Train, which starts afresh.";
  if (!(last < LARGEST_LOSS) && stopped)
    return "The loss of these weights is too large to train from. Type smaller ones, or change the seed.";
  if (since.epoch && first > 2 * Math.max(blank, trainLoss(frames[0])) && last > 0.9 * blank)
    return (
      `The loss was already ${number(first)} when ${rate} took over, and is now ${number(last)}. ` +
      "Go on keeps these weights, while Train starts afresh."
    );
  if (stopped)
    return `The run diverged at ${rate}, and stopped at its last finite moment, epoch ${epochName(epoch)}. ${remedy}`;
  const peak = Math.max(...frames.filter((frame) => frame.epoch >= since.epoch).map(trainLoss));
  const scale = Math.max(first, blank);
  if (last > 2 * scale || (peak > 10 * scale && last > 0.2 * blank))
    return (
      `The run ${last > 10 * scale ? "diverged" : "overshot"} at ${rate}: its loss rose from ` +
      `${number(first)} to ${number(peak)}${peak > last ? `, and ended at ${number(last)}` : ""}. ${remedy}`
    );
  if (experimentOf(setup) >= 0 || !(task.loss in LOSSES) || !hasStalled(run, blank)) return "";
  const decay = setup["weight-decay"] ? ", or less weight decay" : "";
  return `The run has stalled at a loss of ${number(last)}. Try another seed, or one more unit${decay}.`;
}
