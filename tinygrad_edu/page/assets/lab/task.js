// A task is a set of points, with its targets in the form that one loss takes. Nothing here draws.

const PARTS = ["train", "test"];
const FIXED = Boolean(DATA.probe); // a network with no data to train on

const inUnits = (x, { mean, scale }) => x * scale + mean;
const givesScores = ({ loss }) => loss === "logistic" || loss === "cross_entropy";
const lossesFor = (source) => (source.nClasses ? Object.keys(LOSSES) : [source.loss]);

/** Whether a click in the plot gives a whole point: its inputs, and its class or its target. */
const takesPoints = ({ named, nClasses, columns, nOutputs }) =>
  !named && (nClasses ? columns.length <= 2 : columns.length === 1 && nOutputs === 1);

/** A column's number among the inputs x. That of a category is the index of its value. */
function valueIn(x, { first, categories, cold }) {
  return categories ? argmax(cold.map((off, i) => x[first + i] - off)) : x[first];
}

function withValue(x, { first, categories, cold, hot }, value) {
  if (!categories) return x.with(first, value);
  const i = clamp(Math.round(value), 0, categories.length - 1);
  return x.toSpliced(first, cold.length, ...cold.with(i, hot[i]));
}

/** A class as a target, by the rules of `Encoding.targets`. */
function targetOf(label, loss, nClasses) {
  if (loss === "cross_entropy") return [label];
  const off = loss === "logistic" ? 0 : -1;
  return nClasses === 2 ? [label ? 1 : off] : range(nClasses).map((k) => (k === label ? 1 : off));
}

/** `added` holds a row for each point that was clicked in: its inputs, then its class or target. */
function taskOf(source, loss, added = []) {
  const { nClasses } = source;
  const recoded = loss !== source.loss;
  const nOutputs = !recoded
    ? source.nOutputs
    : nClasses === 2 && loss !== "cross_entropy"
      ? 1
      : nClasses;
  const threshold = recoded ? 0 : source.threshold;
  const target = (label) =>
    (!recoded && source.points.find((point) => point.label === label)?.y) ||
    targetOf(label, loss, nClasses);
  const more = added.map((row) => {
    const [x, last] = [row.slice(0, -1), row.at(-1)];
    return { x, y: nClasses ? target(last) : [last], label: nClasses ? last : 0, test: false };
  });
  const points = [...source.points, ...more].map((point, i) => ({
    ...point,
    y: recoded ? target(point.label) : point.y,
    scatter: [0.7549, 0.5698].map((turn) => 0.7 * (((i * turn) % 1) - 0.5)),
  }));
  const name = (k) => {
    if (loss !== "cross_entropy" && nOutputs > 1) return `class ${k + 1}`;
    return givesScores({ loss }) || threshold ? `y = ${k}` : ["y = −1", "y = +1"][k];
  };
  const classes = nClasses ? (source.classes ?? range(nClasses).map(name)) : null;
  return { ...source, source, loss, nOutputs, threshold, points, classes };
}

/** The outputs on the scale of the targets: probabilities, where the loss treats f as scores. */
function estimate({ loss }, f) {
  if (loss === "cross_entropy") return softmax(f);
  return loss === "logistic" ? f.map(sigmoid) : f;
}

/** Each class's lead over its best rival. The boundary of a class is where its lead is 0. */
function leads({ threshold }, f) {
  if (f.length === 1) return [threshold - f[0], f[0] - threshold];
  const best = argmax(f);
  const second = Math.max(...f.with(best, -Infinity));
  return f.map((score, i) => score - (i === best ? second : f[best]));
}

const classOf = (task, f) => argmax(leads(task, f));

/** For the train points, and the test points if there are any: the mean loss, and a headline. */
function scoresOf(task, net) {
  const parts = [false, true].map((test) => task.points.filter((point) => point.test === test));
  return parts
    .filter((points) => points.length)
    .map((points) => {
      const fs = points.map(({ x }) => predict(net, x));
      const loss = mean(points.map(({ y }, i) => LOSSES[task.loss](fs[i], y)[0]));
      const right = points.filter(({ label }, i) => classOf(task, fs[i]) === label).length;
      const error = Math.sqrt(mean(points.map(({ y }, i) => (fs[i][0] - y[0]) ** 2)));
      return {
        loss,
        headline: task.classes ? `${right} / ${points.length}` : number(error * task.target.scale),
      };
    });
}
