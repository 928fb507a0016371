// A set-up holds all that a new run needs, under the names of the command's flags.
// This file reads it from text, writes it as text, and holds it to the page's limits.

const LIMITS = { layers: 8, units: 64, weights: 10_000, points: 200, size: 1e6 };

/** What the reader asked for cannot be done. The message is for them. */
class Refusal extends Error {}

function refuse(message) {
  throw new Refusal(message);
}

// Each reader gives undefined for a text that it does not accept.
const decimal = (text) =>
  /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text) ? Number(text) : NaN;
const numberIf = (suits) => (text) => (suits(decimal(text)) ? decimal(text) : undefined);
const wholeFrom = (least) => numberIf((x) => Number.isSafeInteger(x) && x >= least);
const moderate = numberIf((x) => Math.abs(x) <= LIMITS.size);
const listOf = (read, separator) => (text) => {
  const items = text.split(separator).map((part) => read(part.trim()));
  return items.includes(undefined) ? undefined : items;
};
const orElse = (words, value, read) => (text) => (words.includes(text) ? value : read(text));
const choice = (names) => [
  `one of ${names.join(", ")}`,
  (text) => names.find((name) => name === text),
];
// A lone number may have a decimal comma, unless that could mark thousands, as in 1,000.
const lone = (read) => (text) =>
  read(/^[-+]?[1-9]\d{0,2},\d{3}$/.test(text) ? text : text.replace(",", "."));
const NOT_NEGATIVE = [
  "a number from 0, such as 0.01",
  lone(numberIf((x) => x >= 0 && x < Infinity)),
];
const TOYS = Object.keys(DATA.sources).filter(Boolean);

// For each setting: what it must be, and its reader.
const SETTINGS = {
  data: TOYS.length ? choice(TOYS) : ["left out, as this page holds no toy sets", () => undefined],
  hidden: ["widths such as 8,8, or 0 for none", orElse(["", "0"], [], listOf(wholeFrom(1), ","))],
  activation: choice(Object.keys(ACTIVATIONS)),
  loss: choice(Object.keys(LOSSES)),
  optimizer: choice(Object.keys(OPTIMISERS)),
  lr: NOT_NEGATIVE,
  epochs: ["a whole number from 1", wholeFrom(1)],
  "batch-size": ["a whole number from 1, or all", orElse(["", "all"], null, wholeFrom(1))],
  "weight-decay": NOT_NEGATIVE,
  seed: ["a whole number from 0", wholeFrom(0)],
  points: ["rows of numbers such as 0.5,-1,0;2,1,1", listOf(listOf(moderate, ","), ";")],
  weights: [`numbers within ±${thousands(LIMITS.size)}`, listOf(moderate, ",")],
};
const WEIGHT = [`a number such as −0.5, within ±${thousands(LIMITS.size)}`, lone(moderate)];

const quoted = (words) => `“${words.length > 40 ? `${words.slice(0, 40)}…` : words}”`;

function readAs([wanted, read], subject, text) {
  const value = read(text.trim().replaceAll("−", "-"));
  return value === undefined ? refuse(`${subject} must be ${wanted}, not ${quoted(text)}.`) : value;
}

function readSetting(name, text) {
  if (!Object.hasOwn(SETTINGS, name))
    refuse(`There is no setting ${quoted(name)}. Use ${Object.keys(SETTINGS).join(", ")}.`);
  return readAs(SETTINGS[name], quoted(name), text);
}

function writeSetting(name, value) {
  if (name === "points") return value.join(";");
  return name === "hidden" ? value.join() || "0" : String(value ?? "all").replaceAll("+", "");
}

/** The settings that are given, as [name, text]. */
const written = (setup) =>
  Object.keys(SETTINGS)
    .filter((name) => setup[name] !== undefined && setup[name] !== "")
    .map((name) => [name, writeSetting(name, setup[name])]);

const fragmentOf = (setup) =>
  written(setup)
    .map((pair) => pair.join("="))
    .join("&");

/** What a link leaves out is as the command would choose it for the link's data. */
function setupFrom(fragment) {
  const given = {};
  for (const [key, text] of new URLSearchParams(fragment)) {
    const name = key.replace("_", "-");
    given[name] = readSetting(name, text);
  }
  const usual = { ...DATA.setup, ...DATA.sources[given.data]?.setup };
  if (given.optimizer && given.optimizer !== usual.optimizer)
    usual.lr = DATA.sources[usual.data].rates[given.optimizer];
  return { ...usual, ...given };
}

function taskFor({ data, loss, points = [] }) {
  const source = DATA.sources[data];
  const { columns, nClasses } = source;
  if (!lossesFor(source).includes(loss))
    refuse(`The ${loss} loss does not suit these targets. Use ${lossesFor(source).join(", ")}.`);
  if (points.length && !takesPoints(source)) refuse("This page takes no added points.");
  if (points.length > LIMITS.points) refuse(`The page takes up to ${LIMITS.points} added points.`);
  const fits = (row) =>
    row.length === columns.length + 1 && (!nClasses || range(nClasses).includes(row.at(-1)));
  const last = nClasses ? `its class, from 0 to ${nClasses - 1}` : "its target";
  if (!points.every(fits)) refuse(`An added point needs its inputs, and then ${last}.`);
  return taskOf(source, loss, points);
}

const isWithinLimits = (layers) =>
  layers.length <= LIMITS.layers + 1 &&
  layers.slice(0, -1).every(({ nout }) => nout <= LIMITS.units) &&
  countWeights(layers) <= LIMITS.weights;

/** What the controls cannot set, such as a sigmoid output or no biases, stays as in the first run. */
function layersFor({ data, hidden, activation, loss }, { points, nOutputs }) {
  const sizes = [points[0].x.length, ...hidden, nOutputs];
  const first = DATA.setup;
  const output =
    data === first.data && loss === first.loss ? DATA.layers.at(-1).activation : "linear";
  const asFirst = activation === first.activation && hidden.length === first.hidden.length;
  const layers = sizes.slice(1).map((nout, k) => ({
    activation,
    bias: DATA.layers.some(({ bias }) => bias),
    ...(asFirst && DATA.layers[k]),
    ...(k === hidden.length && { activation: output }),
    nin: sizes[k],
    nout,
  }));
  const { layers: most, units, weights } = LIMITS;
  if (!isWithinLimits(layers))
    refuse(
      `The page trains up to ${most} hidden layers of ${units} units, and ${thousands(weights)} ` +
        "weights in all. Type smaller hidden layers under Settings, or train it in Python.",
    );
  return layers;
}
