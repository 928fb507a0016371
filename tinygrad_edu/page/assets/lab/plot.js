// Drawing, with no knowledge of networks: colours, marks, a plot and its legend.

const INK = "#1b2230";
const GREY = "#c9ced6";
const POSITIVE = "#a84300";
const NEGATIVE = "#00629b";
const WARM = "#cf5a0a"; // stands in for POSITIVE in pale tints, where that would look brown

// lab.js keeps these up to date.
let rem; // in pixels
let hurried = false; // in training, pictures are coarser, and nothing is measured again

/** Measuring makes the browser lay out the whole page. */
function sizeOf(element) {
  if (!hurried || !element.lastSize) element.lastSize = element.getBoundingClientRect();
  return element.lastSize;
}

const isStale = (element) =>
  ["width", "height"].some(
    (side) => element.getBoundingClientRect()[side] !== element.lastSize?.[side],
  );

/** Paths for shapes { d, ...style }. Those of one style become one element, which is far quicker. */
function merged(shapes) {
  const groups = grouped(shapes, (shape) => Object.values({ ...shape, d: "" }).join());
  return Array.from(groups.values(), (group) =>
    svg("path", { ...group[0], d: group.map(({ d }) => d).join("") }),
  );
}

/** The range of the numbers, with a margin. */
function extent(xs, margin = 0.08) {
  const low = Math.min(...xs);
  const high = Math.max(...xs);
  const pad = high - low > 1e-9 ? margin * (high - low) : 1;
  return [low - pad, high + pad];
}

const span = ([low, high]) => high - low;

/** The smallest of 1, 2 and 5 times a power of ten that is at least `rough`. */
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((m) => m * power >= rough) ?? 10);
}

/** At most about `most` round numbers within a range. */
function roundNumbers([low, high], most) {
  const step = roundStep((high - low) / Math.max(most, 2));
  const first = Math.ceil(low / step);
  return range(Math.floor(high / step) - first + 1).map((i) => (first + i) * step);
}

/** Of ticks [place, label] along a line, those that do not run into the one before. */
function spaced(ticks, pixelOf) {
  let free = -Infinity;
  return ticks.filter(([place, label]) => {
    const half = (0.26 * label.length + 0.2) * rem;
    if (pixelOf(place) - half < free) return false;
    free = pixelOf(place) + half;
    return true;
  });
}

/** A colour mixed with white, as [r, g, b]. */
const tint = (colour, share) =>
  [1, 3, 5].map((i) => Math.round(255 - share * (255 - parseInt(colour.slice(i, i + 2), 16))));

/** A function from a strength in [0, 1] to one of five tints of the colour. */
function bands(colour, shares = [0.04, 0.11, 0.18, 0.26, 0.34]) {
  const tints = shares.map((share) => tint(colour, share));
  return (strength) => tints[Math.min(Math.floor(5 * strength), 4)];
}

/** The same for [−1, 1]: blue, then rust, and grey for exactly 0. */
function signedBands(shares) {
  const above = bands(shares ? POSITIVE : WARM, shares);
  const below = bands(NEGATIVE, shares);
  const zero = tint(INK, 0.07);
  return (x) => (x > 0 ? above(x) : x < 0 ? below(-x) : zero);
}

// The outline of a mark of radius r, from its centre.
const SHAPES = {
  square: (r) => `m${-0.88 * r},${-0.88 * r}h${1.76 * r}v${1.76 * r}h${-1.76 * r}z`,
  circle: (r) => `m${-r},0a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0z`,
  triangle: (r) => `m0,${-1.25 * r}l${1.2 * r},${2.1 * r}h${-2.4 * r}z`,
  diamond: (r) =>
    `m0,${-1.25 * r}l${1.25 * r},${1.25 * r}l${-1.25 * r},${1.25 * r}l${-1.25 * r},${-1.25 * r}z`,
};

/** A mark at a pixel: filled, or hollow. */
function mark(x, y, r, { shape = "circle", colour = INK, hollow = false, fill = "white", faded }) {
  const paint = hollow ? { fill, stroke: colour } : { fill: colour, stroke: "white" };
  if (faded) paint.opacity = 0.25;
  const width = hollow ? Math.min(0.4 * r, 2) : 0.2 * r;
  return {
    d: `M${x.toFixed(1)},${y.toFixed(1)}${SHAPES[shape](r)}`,
    ...paint,
    "stroke-width": width,
  };
}

/** A plot that fills `host`. Shading goes on a canvas, and all else in an SVG above it. */
class Plot {
  constructor(host, xRange, yRange, [left, bottom] = [3.6, 2.5]) {
    const { width, height } = sizeOf(host);
    Object.assign(this, { host, xRange, yRange, left: left * rem + 1, top: bottom ? 4 : 1 });
    this.width = Math.max(Math.round(width - this.left - 1), 1);
    this.height = Math.max(Math.round(height - this.top - bottom * rem - 1), 1);
    this.inside = svg("svg", { width: this.width, height: this.height });
    const frame = svg("rect", {
      width: this.width,
      height: this.height,
      fill: "none",
      stroke: GREY,
    });
    this.outside = svg(
      "g",
      { transform: `translate(${this.left} ${this.top})` },
      frame,
      this.inside,
    );
    host.replaceChildren(svg("svg", { width, height, overflow: "visible" }, this.outside));
  }

  /** Widen one range, so that a unit is as long across as it is up. */
  equalise() {
    const unit = Math.max(span(this.xRange) / this.width, span(this.yRange) / this.height);
    const widened = (ends, pixels) => [-0.5, 0.5].map((side) => mean(ends) + side * unit * pixels);
    this.xRange = widened(this.xRange, this.width);
    this.yRange = widened(this.yRange, this.height);
    return this;
  }

  px(x) {
    return (this.width * (x - this.xRange[0])) / (this.xRange[1] - this.xRange[0]);
  }

  py(y) {
    const share = (this.yRange[1] - y) / (this.yRange[1] - this.yRange[0]);
    return this.height * clamp(share, -1e3, 1e3); // a diverging curve would overflow SVG's numbers
  }

  /** The place of a pointer event, as [x, y] within the ranges. */
  locate({ clientX, clientY }) {
    const box = this.host.getBoundingClientRect();
    const between = ([low, high], share) => low + clamp(share, 0, 1) * (high - low);
    return [
      between(this.xRange, (clientX - box.left - this.left) / this.width),
      between(this.yRange, 1 - (clientY - box.top - this.top) / this.height),
    ];
  }

  /** fn(x, y) on an n × n grid over the plot, row by row from the top left. */
  sample(n, fn) {
    const step = (from, to, i) => from + ((to - from) * i) / (n - 1);
    const [low, high] = this.yRange;
    return range(n * n).map((i) =>
      fn(step(...this.xRange, i % n), step(high, low, Math.floor(i / n))),
    );
  }

  /** Paint each pixel colour(value), with values interpolated from a grid. Null leaves it clear. */
  shade(grid, colour) {
    const [width, height] = [this.width, this.height].map((size) =>
      Math.ceil(size / (hurried ? 3 : 1)),
    );
    const n = Math.sqrt(grid.length);
    const image = new ImageData(width, height);
    const pixels = new Uint32Array(image.data.buffer);
    const paint = (value) => {
      const rgb = colour(value);
      return rgb ? (rgb.pixel ??= new Uint32Array(Uint8Array.of(...rgb, 255).buffer)[0]) : 0;
    };
    const edges = range(n).map((j) => Math.round((j * width) / (n - 1)));
    for (let y = 0; y < height; y++) {
      const v = ((y + 0.5) / height) * (n - 1);
      const row = Math.floor(v) * n;
      const values = edges.map(
        (_, j) => grid[row + j] + (v % 1) * (grid[row + n + j] - grid[row + j]),
      );
      const paints = values.map(paint);
      for (let j = 0; j < n - 1; j++)
        for (let x = edges[j]; x < edges[j + 1]; x++) {
          // Colours come in bands, so a cell whose ends agree is of one colour.
          const share = ((x + 0.5) / width) * (n - 1) - j;
          pixels[y * width + x] =
            paints[j] === paints[j + 1]
              ? paints[j]
              : paint(values[j] + share * (values[j + 1] - values[j]));
        }
    }
    const canvas = html("canvas", {
      width,
      height,
      style: `left:${this.left}px;top:${this.top}px;width:${this.width}px;height:${this.height}px`,
    });
    canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
    this.host.prepend(canvas);
  }

  /** The line where a grid crosses 0: in each cell, join the crossings of its edges. */
  contour(grid, style = {}) {
    const n = Math.sqrt(grid.length);
    const dx = this.width / (n - 1);
    const dy = this.height / (n - 1);
    let path = "";
    for (let cell = 0; cell < n * (n - 1); cell++) {
      if (cell % n === n - 1) continue;
      const corners = [cell, cell + 1, cell + n + 1, cell + n];
      let crossings = 0;
      corners.forEach((a, edge) => {
        const b = corners[(edge + 1) % 4];
        if (grid[a] > 0 === grid[b] > 0) return;
        const t = grid[a] / (grid[a] - grid[b]);
        const x = (1 - t) * (a % n) + t * (b % n);
        const y = (1 - t) * Math.floor(a / n) + t * Math.floor(b / n);
        path += `${crossings++ % 2 ? "L" : "M"}${x * dx},${y * dy}`;
      });
    }
    this.stroke(path, { ...style, class: "boundary" });
  }

  line(places, style = {}) {
    this.stroke(
      places.map(([x, y], i) => `${i ? "L" : "M"}${this.px(x)},${this.py(y)}`).join(""),
      style,
    );
  }

  area(places, colour, share) {
    this.line(places, { stroke: "none", fill: `rgb(${tint(colour, share)})` });
  }

  /** Many small dots of one colour, as one element. */
  dots(places, r, colour) {
    this.stroke(places.map(([x, y]) => `M${this.px(x)},${this.py(y)}h0`).join(""), {
      stroke: colour,
      "stroke-width": 2 * r,
    });
  }

  stroke(d, style) {
    const round = { "stroke-linecap": "round", "stroke-linejoin": "round" };
    this.inside.append(
      svg("path", { d, fill: "none", stroke: INK, "stroke-width": 2, ...round, ...style }),
    );
  }

  marks(places, r, styleAt) {
    const shapes = places.map(([x, y], i) => mark(this.px(x), this.py(y), r, styleAt(i)));
    this.inside.append(...(hurried ? merged(shapes) : shapes.map((shape) => svg("path", shape))));
  }

  mark(place, r, style) {
    this.marks([place], r, () => style);
  }

  text(x, y, text, attributes = {}) {
    this.outside.append(svg("text", { x, y, "text-anchor": "middle", ...attributes }, text));
  }

  /** Name an axis. Ticks are [place, label]; by default round numbers of place × scale + mean. */
  xAxis({ name, ticks, ...units }) {
    ticks ??= roundTicks(this.xRange, this.width / rem / 4, units);
    for (const [x, label] of spaced(ticks, (x) => this.px(x)))
      this.text(this.px(x), this.height + 0.75 * rem, label, { class: "x" });
    this.text(this.width / 2, this.height + (ticks.length ? 1.85 : 0.85) * rem, name, {
      class: "name",
    });
  }

  yAxis({ name, ticks, ...units }) {
    ticks ??= roundTicks(this.yRange, this.height / rem / 2.2, units);
    for (const [y, label] of ticks)
      this.text(-0.35 * rem, this.py(y), label, { class: "y", "text-anchor": "end" });
    const [fitting] = shorten([name], Math.max(18, Math.floor((2.1 * this.height) / rem)));
    this.text(-this.height / 2, 0.3 * rem - this.left, fitting, {
      class: "name",
      transform: "rotate(-90)",
    });
  }
}

function roundTicks(ends, most, { mean = 0, scale = 1, categories }) {
  if (categories)
    return shorten(categories, 12)
      .map((name, i) => [i, name])
      .filter(([i]) => i % Math.ceil(categories.length / (2 * most)) === 0);
  const shown = roundNumbers(
    ends.map((end) => end * scale + mean),
    most,
  );
  return shown.map((value) => [(value - mean) / scale, number(value, 12)]);
}

/** Margins, in rem, with room on the left for a name and the longest number of a vertical axis. */
function marginsFor(ends, units) {
  const longest = Math.max(...roundTicks(ends, 15, units).map(([, label]) => label.length));
  return [1.7 + 0.5 * longest, 2.5];
}

// Entries of a legend.

function markKey(label, style, r = 0.33) {
  return html(
    "span",
    {},
    svg("svg", { width: rem, height: rem }, svg("path", mark(rem / 2, rem / 2, r * rem, style))),
    label,
  );
}

function lineKey(label, style = {}) {
  const line = svg("path", { d: `M0,1h${1.6 * rem}`, stroke: INK, "stroke-width": 2, ...style });
  return html("span", {}, svg("svg", { width: 1.6 * rem, height: 2 }, line), label);
}

/** A scale of shades. With `dot`, each holds a point of the colour that means the same. */
function bandsKey(from, to, colour, signed = true, dot = null) {
  const strengths = range(10)
    .map((i) => (i - 4.5) / 5)
    .filter((x) => signed || x > 0);
  const paint = (rgb) => ({ style: `background:rgb(${rgb})` });
  const swatches = strengths.map((x) =>
    html("i", paint(colour(x)), dot ? html("b", paint(dot(x))) : []),
  );
  return html("span", {}, from, html("div", { class: "bands" }, swatches), to);
}
