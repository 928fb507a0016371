// The selected point in words: in the user's own terms, and in the numbers that the network sees.

const MOST_COLUMNS = 8; // of more, only those on the axes are read out

const fact = (name, value, id) =>
  html("span", {}, `${name} = `, html("b", id ? { id } : {}, value));

function ownFacts({ point, index, pass, axes }) {
  const f = pass.at(-1).h;
  const columns =
    task.columns.length > MOST_COLUMNS ? axes.map((j) => task.columns[j]) : task.columns;
  const amount = (x, units) => (task.named ? inFull(x, units) : number(x));
  const inputs = columns.map((column) => {
    const value = valueIn(point.x, column);
    return fact(column.name, column.categories?.[value] ?? amount(value, column));
  });
  const kind = index === null ? "Probe" : point.test ? "Test point" : "Train point";
  let answers = [
    fact("y", vector(point.y)),
    fact(givesScores(task) ? "p" : "f", vector(estimate(task, f))),
  ];
  if (task.named) {
    const [truth, predicted] = task.classes
      ? [point.label, classOf(task, f)].map((label) => classNames()[label])
      : [amount(point.y[0], task.target), number(inUnits(f[0], task.target), 6)];
    answers = [fact(task.target.name, truth), fact("predicted", predicted)];
  }
  return [html("b", {}, `${kind}:`), inputs, answers];
}

function networkFacts({ point, pass, loss }) {
  const f = pass.at(-1).h;
  const scaled = task.named && !task.classes ? "standardised " : "";
  // An index that counts from 0 would clash with f₁, f₂, ….
  const byName = task.named && task.classes && task.loss === "cross_entropy";
  const y = byName
    ? `${classNames()[point.label]} (output f${subscript(point.label + 1)})`
    : vector(point.y);
  return [
    fact(task.named ? "standardised x" : "x", vector(point.x, MOST_COLUMNS), "x"),
    fact(`${scaled}target y`, y, "y"),
    fact(`${scaled}output f`, vector(f), "f"),
    task.loss === "logistic" ? fact("p", vector(estimate(task, f)), "p") : [],
    task.loss === "cross_entropy" ? fact("p(y)", number(estimate(task, f)[point.label]), "p") : [],
    loss === null ? [] : fact("L", number(loss), "L"),
  ];
}
