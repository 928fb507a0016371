// Small helpers for lists of numbers.

const range = (n) => new Array(n).fill(0).map((_, i) => i);
const sum = (xs) => xs.reduce((a, b) => a + b, 0);
const mean = (xs) => sum(xs) / xs.length;
const argmax = (xs) => xs.indexOf(Math.max(...xs));
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);
