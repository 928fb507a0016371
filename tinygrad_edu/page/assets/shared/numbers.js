// Numbers as text.

/** As text.py writes it: 3 significant digits and a true minus sign. */
function number(x, digits = 3) {
  const units = Math.abs(x) >= 10 ** digits && Math.abs(x) < 999_999.5; // not rounded to tens
  const rounded = Number(units ? x.toFixed(0) : x.toPrecision(digits));
  const size = Math.abs(rounded);
  const text = size && (size < 1e-4 || size >= 1e6) ? rounded.toExponential() : String(rounded);
  return text.replace("+", "").replaceAll("-", "−");
}

const factor = (x, digits) => (x < 0 ? `(${number(x, digits)})` : number(x, digits));
