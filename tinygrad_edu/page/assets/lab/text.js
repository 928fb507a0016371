// Numbers and names as text.

const subscript = (n) => String(n).replace(/\d/g, (digit) => "₀₁₂₃₄₅₆₇₈₉"[digit]);
const superscript = (n) => String(n).replace(/\d/g, (digit) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[digit]);

/** The W, b, h or δ of a layer, from the table in symbols.py. Layers and units count from 1. */
function symbol(letter, layer, place = "layer", unit = 0) {
  const marks = { ₖ: subscript(layer), ᵏ: superscript(layer), ᵢ: subscript(unit), i: unit };
  const index = layer ? DATA.symbols[place].replace(/[ₖᵏᵢi]/g, (mark) => marks[mark]) : "";
  return (DATA.symbols[letter] ?? letter) + index;
}

const signOf = (x) => (x > 0 ? "positive" : x < 0 ? "negative" : "muted");

/** Names cut in the middle to about `most` letters, or to as many as keep them apart. */
function shorten(names, most) {
  const half = Math.floor(most / 2);
  const short = names
    .map((name) => [...name])
    .map((s) => (s.length > most ? [...s.slice(0, half), "…", ...s.slice(1 - half)] : s).join(""));
  return new Set(short).size < new Set(names).size ? shorten(names, most + 4) : short;
}

const thousands = (n) => n.toLocaleString("en");

/** Numbers in brackets, cut short if there are many, or one number alone. */
function vector(xs, most = 5) {
  const shown = Array.from(xs, (x) => number(x));
  if (xs.length === 1) return shown[0];
  return `(${(xs.length > most ? [...shown.slice(0, most - 2), "…"] : shown).join(", ")})`;
}

/** A standardised number as the user's file had it: with all its digits, but no rounding error. */
function inFull(x, { mean, scale }) {
  const value = x * scale + mean;
  const digits = 13 - Math.ceil(Math.log10((Math.abs(mean) + scale) / Math.abs(value)));
  return digits < 1
    ? "0"
    : String(Number(value.toPrecision(Math.min(digits, 15)))).replaceAll("-", "−");
}
