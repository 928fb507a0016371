// Position 0 is the start, and position k shows step k. All numbers come from Python as text.
const $ = (id) => document.getElementById(id);
const last = DATA.steps.length;
let position = 0;
let timer = null;

$("graph").innerHTML = DATA.svg;
$("position").max = last;
const boxes = [...document.querySelectorAll(".node")];

// A box's last "grad" line is its gradient. Centre it, since its length will change.
const gradLines = new Map(boxes.filter((box) => box.id !== "fold").map((box) => {
  const line = [...box.querySelectorAll("text")].findLast((t) => t.textContent.startsWith("grad "));
  const { x, width } = box.getBBox();
  line.setAttribute("x", x + width / 2);
  line.setAttribute("text-anchor", "middle");
  return [box.id, line];
}));

function paint({ id, text, colour, tint }) {
  const line = gradLines.get(id);
  if (!line) return;
  line.textContent = text;
  line.setAttribute("fill", colour);
  $(id).querySelector('polygon:not([fill="none"])')?.setAttribute("fill", tint);
}

// Where the whole graph would be too small to read, the view follows the current node.
const svg = document.querySelector("svg");
const whole = (({ width, height }) => ({ width, height }))(svg.viewBox.baseVal);
const LEAST_SCALE = 0.8;

function frame() {
  const { width, height } = svg.getBoundingClientRect();
  const small = Math.min(width / whole.width, height / whole.height) < 0.85 * LEAST_SCALE;
  $("zoom").parentElement.hidden = !small;
  let view = [0, 0, whole.width, whole.height];
  if (small && $("zoom").checked) {
    const box = $(DATA.steps[Math.max(position - 1, 0)].node).getBBox();
    const shift = svg.querySelector("g").transform.baseVal.consolidate().matrix;
    const [w, h] = [width / LEAST_SCALE, height / LEAST_SCALE];
    const within = (start, size, all) => (size > all ? (all - size) / 2 : Math.max(0, Math.min(all - size, start)));
    view = [
      within(box.x + box.width / 2 + shift.e - 0.65 * w, w, whole.width),
      within(box.y + box.height / 2 + shift.f - h / 2, h, whole.height), w, h,
    ];
  }
  svg.setAttribute("viewBox", view.join(" "));
}

function show(wanted) {
  position = Math.max(0, Math.min(last, wanted));
  const taken = DATA.steps.slice(0, position);
  const step = taken.at(-1);
  const visited = new Set(taken.map((s) => s.node));
  const receivers = new Set(step?.badges.map((badge) => badge.id));

  for (const id of gradLines.keys()) paint({ id, text: "grad 0", colour: "#8a919e", tint: "#f2f3f5" });
  [DATA.start, ...taken.flatMap((s) => s.badges)].forEach(paint);
  for (const box of boxes) {
    box.classList.toggle("current", box.id === step?.node);
    box.classList.toggle("receiving", receivers.has(box.id));
  }
  DATA.edges.forEach(([child, parent], i) => {
    const active = child === step?.node && receivers.has(parent);
    $(`e${i}`).classList.toggle("waiting", !visited.has(child));
    $(`e${i}`).classList.toggle("done", visited.has(child) && !active && position < last);
  });

  $("heading").textContent = step?.heading ?? "The result has the gradient 1. Every other gradient starts at 0.";
  $("rule").style.visibility = step?.lines.length ? "visible" : "hidden";
  $("lines").replaceChildren(...(step?.lines ?? []).map((line) =>
    Object.assign(document.createElement("li"), { textContent: line })));
  $("position").value = position;
  $("counter").textContent = `Step ${position} of ${last}`;
  $("previous").ariaDisabled = position === 0;
  $("next").ariaDisabled = position === last;
  frame();
  if (position === last) pause();
}

function pause() {
  clearInterval(timer);
  timer = null;
  $("play").textContent = "Play";
}

function togglePlay() {
  if (timer) return pause();
  timer = setInterval(() => show(position + 1), 1200);
  $("play").textContent = "Pause";
  show(position === last ? 0 : position + 1);
}

function jump(wanted) {
  pause();
  show(wanted);
}

$("previous").onclick = () => jump(position - 1);
$("next").onclick = () => jump(position + 1);
$("zoom").onchange = window.onresize = frame;
$("play").onclick = togglePlay;
$("position").oninput = (event) => jump(Number(event.target.value));
document.onkeydown = (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const wanted = { ArrowLeft: position - 1, ArrowRight: position + 1, Home: 0, End: last }[event.key];
  if (wanted !== undefined) jump(wanted);
  else if (event.key === " " && !event.target.matches("button, #zoom")) togglePlay();
  else return;
  event.preventDefault();
};
show(0);
