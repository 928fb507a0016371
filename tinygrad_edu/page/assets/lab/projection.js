// The geometry behind the picture of the hidden space. Nothing here draws.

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
