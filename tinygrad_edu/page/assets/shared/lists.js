// Small helpers for lists.

const range = (n) => new Array(n).fill(0).map((_, i) => i);
const sum = (xs) => xs.reduce((a, b) => a + b, 0);
const mean = (xs) => sum(xs) / xs.length;
const argmax = (xs) => xs.indexOf(Math.max(...xs));
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);

/** `Map.groupBy`, which Safari has only from 17.4. */
function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
