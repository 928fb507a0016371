// The loss over the run, with that of the run before it.

const FAINT = { stroke: "#7b3fa0", opacity: 0.35, "stroke-width": 1.5, class: "previous" };
const SWING = { stroke: "none", fill: "#c9ced6", class: "swing" };

function drawLosses({ frame }) {
  const styles = [{}, DASHED];
  const curvesOf = ({ frames }) =>
    frames[0].scores.map((_, i) => frames.map(({ epoch, scores }) => [epoch, scores[i].loss]));
  const [curves, earlier] = [curvesOf(run), previous ? curvesOf(previous) : []];
  const lossesOf = (all) => all.flat().map(([, loss]) => loss);
  // An earlier run that blew up may leave the plot, so that this one can still be read.
  const top = 100 * Math.max(...lossesOf(curves));
  // Between two frames the loss may swing, which a line through the frames alone would hide.
  const swings = (pick) =>
    run.frames.slice(1).flatMap((frame, i) => {
      const [before, own] = [run.frames[i], [trainLoss(run.frames[i]), trainLoss(frame)]];
      const swung = highest(frame) > Math.max(...own) || lowest(frame) < Math.min(...own);
      const [from, to] = swung ? [pick(frame), pick(frame)] : own;
      return [
        [before.epoch, from],
        [frame.epoch, to],
      ];
    });
  const band = [...swings(highest), ...swings(lowest).reverse()];
  const losses = [
    ...lossesOf([...curves, band]),
    ...lossesOf(earlier).map((loss) => Math.min(loss, top)),
  ];
  const end = Math.max(run.until, ...[...curves, ...earlier].map((curve) => curve.at(-1)[0]));
  const logarithmic = Math.min(...losses) > 0;
  const height = logarithmic ? Math.log10 : (loss) => loss;
  const placed = (curve) => curve.map(([epoch, loss]) => [epoch, height(loss)]);
  const [train] = curves;
  put("curves-title", `How the loss ${train.at(-1)[1] > train[0][1] ? "rises" : "falls"}`);
  const swingsWidely = band.some(([, loss], i) => loss > 1.1 * band.at(-1 - i)[1]);
  put(
    "curves-caption",
    `Mean of ${DATA.words[task.loss][0]}${logarithmic ? ", log scale" : ""}.`,
    swingsWidely ? " Grey is its range between two moments." : "",
  );
  const otherLoss = previous?.task.loss === task.loss ? "" : ` (${previous?.task.loss} loss)`;
  put(
    "curves-legend",
    run.frames[frame].scores.map(({ loss }, i) =>
      lineKey(`${PARTS[i]} ${number(loss)}`, styles[i]),
    ),
    previous ? lineKey(`previous run${otherLoss}`, FAINT) : [],
  );

  const plot = new Plot(
    $("curves"),
    [-0.02 * end, 1.02 * end || 1],
    extent(losses.map(height)),
    [3, 2.5],
  );
  const ticks = logarithmic ? logTicks(plot.yRange) : roundTicks(plot.yRange, 5, {});
  for (const [y] of ticks)
    plot.line(
      plot.xRange.map((x) => [x, y]),
      { stroke: "#eceef1", "stroke-width": 1 },
    );
  plot.xAxis({
    name: "epoch",
    ticks: roundTicks(plot.xRange, 6, {}).filter(([x]) => Number.isInteger(x)),
  });
  plot.yAxis({ name: "", ticks });
  plot.line(
    plot.yRange.map((y) => [run.frames[frame].epoch, y]),
    CURSOR,
  );
  if (band.length) plot.line(placed(band), SWING);
  earlier.forEach((curve, i) => plot.line(placed(curve), { ...styles[i], ...FAINT }));
  curves.map(placed).forEach((places, i) => {
    plot.line(places.slice(frame), { ...styles[i], opacity: 0.35 });
    plot.line(places.slice(0, frame + 1), styles[i]);
    plot.mark(places[frame], 0.3 * rem, { hollow: i > 0 });
  });
  return plot;
}

/** Ticks for an axis that holds log₁₀: 1 and 3 times the powers of ten, or fewer, or finer. */
function logTicks([low, high]) {
  const powers = range(Math.ceil(high - low) + 1).map((i) => 10 ** (Math.floor(low) + i));
  const values =
    high - low < 1
      ? roundNumbers([10 ** low, 10 ** high], 5)
      : high - low < 3.5
        ? powers.flatMap((power) => [power, 3 * power])
        : powers.filter((_, i) => i % Math.ceil(powers.length / 7) === 0);
  return values
    .map((value) => [Math.log10(value), number(value, 6)])
    .filter(([y]) => low <= y && y <= high);
}
