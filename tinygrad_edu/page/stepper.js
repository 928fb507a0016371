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
$("play").onclick = togglePlay;
$("position").oninput = (event) => jump(Number(event.target.value));
document.onkeydown = (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const wanted = { ArrowLeft: position - 1, ArrowRight: position + 1, Home: 0, End: last }[event.key];
  if (wanted !== undefined) jump(wanted);
  else if (event.key === " " && event.target.tagName !== "BUTTON") togglePlay();
  else return;
  event.preventDefault();
};
show(0);
