// The hidden space: the points as the output layer gets them, projected onto a plane.
// Each view says where an input `h` of that layer and its outputs `z` go, and what lies behind.

/** Two classes: up is along the output's weights, so the boundary is level. */
function viewOfTwoClasses({ W, b, g }, hs, w) {
  const along = task.nOutputs === 1 ? W[0] : W[1].map((x, j) => x - W[0][j]);
  const aside = mainDirection(hs, along);
  const level = task.nOutputs === 2 ? b[0] - b[1] : crossing(g, task.threshold) - b[0];
  return {
    caption: "Here the boundary is a straight line.",
    place: ({ input }) => [dot(aside, input), dot(along, input) - level],
    include: [0],
    draw(plot) {
      const [left, right] = plot.xRange;
      plot.yRange.forEach((y, label) =>
        plot.area(
          [
            [left, 0],
            [left, y],
            [right, y],
            [right, 0],
          ],
          classShade(label),
          0.11,
        ),
      );
      plot.line(plot.xRange.map((x) => [x, 0]));
      plot.xAxis({ name: `main direction at right angles to ${w}`, ticks: [] });
      plot.yAxis({ name: `along ${w} →`, ticks: [] });
    },
  };
}

/** Three classes: only the differences of the scores count, and those span a plane. */
function viewOfThreeClasses() {
  const directions = [
    [-0.866, -0.5],
    [0.866, -0.5],
    [0, 1],
  ];
  return {
    caption: "Here the boundaries are straight lines.",
    place: ({ z }) =>
      [0, 1].map((axis) =>
        dot(
          z,
          directions.map((direction) => direction[axis]),
        ),
      ),
    include: [0],
    draw(plot) {
      // A class wins in the wedge around its direction. Opposite to it, the other two tie.
      const far = 3 * Math.max(...[...plot.xRange, ...plot.yRange].map(Math.abs));
      const ties = directions.map((direction) => direction.map((x) => -far * x));
      for (const label of range(3)) plot.area(ties.with(label, [0, 0]), classShade(label), 0.11);
      for (const tie of ties) plot.line([[0, 0], tie]);
      plot.xAxis({ name: "f₂ − f₁ →", ticks: [] });
      plot.yAxis({ name: "f₃ − ½ (f₁ + f₂) →", ticks: [] });
    },
  };
}

/** More classes: no plane holds all boundaries, so take the one in which the points spread most. */
function viewOfManyClasses({ W }, hs) {
  const first = mainDirection(
    hs,
    W[0].map(() => 0),
  );
  const second = mainDirection(hs, first);
  return {
    caption: "Training draws the classes apart.",
    place: ({ input }) => [dot(first, input), dot(second, input)],
    include: [],
    draw(plot) {
      plot.xAxis({ name: "main direction", ticks: [] });
      plot.yAxis({ name: "second direction", ticks: [] });
    },
  };
}

/** A number to predict: against the direction of the output's weights, the targets line up. */
function viewOfNumbers({ g, activation }, hs, w) {
  return {
    caption:
      activation === "linear"
        ? "Here the fit is a straight line."
        : "Here the fit is the output’s activation.",
    place: ({ z }, y) => [z[0], y ?? g(z[0])],
    include: [],
    draw(plot) {
      const [low, high] = plot.xRange;
      plot.line(
        range(41)
          .map((i) => low + ((high - low) * i) / 40)
          .map((z) => [z, g(z)]),
      );
      plot.xAxis({ name: `along ${w} →`, ticks: [] });
      plot.yAxis(task.target);
    },
  };
}

function drawSpace(scene) {
  const { net } = scene;
  const last = net.at(-1);
  const seen = scene.passes().map((pass) => pass.at(-1));
  const choose = !task.classes
    ? viewOfNumbers
    : ({ 2: viewOfTwoClasses, 3: viewOfThreeClasses }[task.classes.length] ?? viewOfManyClasses);
  const view = choose(
    last,
    seen.map(({ input }) => input),
    symbol("w", net.length),
  );
  put(
    "space-title",
    task.nOutputs === 1 ? "What the output neuron sees" : "What the output layer sees",
  );
  put("space-caption", view.caption);
  put(
    "space-legend",
    `The ${last.nin}-D ${net.length > 1 ? `hidden points ${symbol("h")}` : "inputs x"}, projected.`,
  );

  const places = seen.map((layer, i) => view.place(layer, task.points[i].y[0]));
  const here = places[scene.index] ?? view.place(scene.pass.at(-1));
  const [xs, ys] = [0, 1].map((axis) => [...places, here].map((place) => place[axis]));
  const [left] = task.classes ? [1.3] : marginsFor(extent(ys), task.target);
  const plot = new Plot($("space"), extent(xs), extent([...ys, ...view.include]), [left, 1.5]);
  view.draw(plot);
  return drawPoints(plot, scene, places, here);
}
