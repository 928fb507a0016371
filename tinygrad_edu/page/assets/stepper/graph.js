// The picture of some of the graph's nodes: a box for each, and an arrow for each error.

const LINE_HEIGHT = 17;
const ruler = document.createElement("canvas").getContext("2d"); // it works in a hidden frame too
ruler.font = 'bold 14px Helvetica, Arial, "Liberation Sans", sans-serif';

function signOf(text, isLength = level.lengths) {
  if (text === "0") return "zero";
  return isLength ? "length" : text.startsWith("−") ? "negative" : "positive";
}

/** A box is as wide as the longest text that it will ever hold. */
function boxOf(id) {
  const { name, how, value } = level.nodes[id];
  const title = how ? [name, `= ${how}`] : [name];
  const names = (name + how).length > 11 ? title : [title.join(" ")];
  const sums = [level.gradients.get(id) ?? "0", ...level.linksFrom[id].map(({ after }) => after)];
  const lines = [...names, level.words[0] + value, ...sums.map((x) => `${level.words[1]} ${x}`)];
  const widths = lines.map((line) => ruler.measureText(line).width);
  const width = Math.max(...widths, 50) + 18;
  return { id, names, width, height: (names.length + 2) * LINE_HEIGHT + 10 };
}

function drawBox({ id, names, x, y, width, height }) {
  const line = (kind, i, text) =>
    svg("text", { class: kind, x, y: y - height / 2 + 1 + (i + 1) * LINE_HEIGHT }, text);
  return svg(
    "g",
    { id: `n${id}` },
    svg("rect", { x: x - width / 2, y: y - height / 2, width, height }),
    names.map((name, i) => line("name", i, name)),
    line("value", names.length, ""),
    line("grad", names.length + 1, ""),
  );
}

/** Spread the ends of a box's edges down its side, in the order in which they leave. */
function spreadEnds(boxes, edges, end, next) {
  for (const box of boxes.values()) {
    const own = edges.filter((edge) => edge[end] === box);
    own.sort((a, b) => a.route.at(next).y - b.route.at(next).y);
    own.forEach(
      (edge, i) => (edge[`${end}Y`] = box.y + box.height * ((i + 0.5) / own.length - 0.5)),
    );
  }
}

function drawEdge({ parent, child, route, parentY, childY, link }) {
  const start = parent.x + parent.width / 2 + 2;
  const ys = [parentY, ...route.slice(1, -1).map(({ y }) => y), childY];
  const curves = route.slice(1).map(({ x, room }, i) => {
    const [left, middle] = [x - room / 2, x - room / 2 - BEND / 2];
    return `H${left - BEND}C${middle},${ys[i]} ${middle},${ys[i + 1]} ${left},${ys[i + 1]}`;
  });
  return svg(
    "g",
    {},
    svg("path", { d: `M${start},${parentY}${curves.join("")}H${child.x - child.width / 2}` }),
    svg("path", { class: "head", d: `M${start + 2},${parentY}l8,-4v8z` }),
    svg("text", { x: start + 12, y: parentY - 7 }, link.label),
  );
}

/** These nodes and the links between them, laid out and drawn, but not yet painted. */
function drawGraph(ids, links) {
  const boxes = new Map(ids.toSorted((a, b) => a - b).map((id) => [id, boxOf(id)]));
  const edges = links.map((link) => ({
    link,
    labelWidth: ruler.measureText(link.label).width + 16,
    parent: boxes.get(link.parent),
    child: boxes.get(link.child),
  }));
  layOut([...boxes.values()], edges);
  spreadEnds(boxes, edges, "parent", 1);
  spreadEnds(boxes, edges, "child", -2);
  const element = svg("g", {});
  for (const edge of edges) element.append((edge.element = drawEdge(edge)));
  for (const box of boxes.values()) element.append((box.element = drawBox(box)));
  return {
    boxes,
    edges,
    element,
    bounds: around([...boxes.values(), ...edges.flatMap(({ route }) => route)]),
  };
}

/** Units in their rows and columns. They have no links to each other. */
function drawGrid(ids) {
  const boxes = ids.map(boxOf);
  const width = Math.max(...boxes.map((box) => box.width));
  const element = svg("g", {});
  for (const box of boxes) {
    const [row, column] = level.nodes[box.id].place;
    Object.assign(box, { width, x: column * (width + ROW_GAP), y: row * (box.height + ROW_GAP) });
    element.append((box.element = drawBox(box)));
  }
  const byId = new Map(boxes.map((box) => [box.id, box]));
  return { boxes: byId, edges: [], element, bounds: around(boxes) };
}

/** Show a moment, as stepper.js describes it. An edge is an arrow once its error has flowed. */
function paint({ boxes, edges }, { node, links, computed, handed, gradients }) {
  const classes = (element, sign, flags) =>
    element.setAttribute("class", [sign, ...Object.keys(flags).filter((f) => flags[f])].join(" "));
  const active = new Set(links);
  const receivers = new Set(links.map((link) => link.parent));
  for (const { id, element } of boxes.values()) {
    const leaf = !level.nodes[id].links.length;
    const waiting = !leaf && id > computed;
    const value = waiting && level.words[0] ? "?" : level.nodes[id].value;
    const gradient = gradients?.get(id) ?? "0";
    element.querySelector(".value").textContent = level.words[0] + value;
    element.querySelector(".grad").textContent = gradients ? `${level.words[1]} ${gradient}` : "";
    const [current, receiving] = [id === node, id !== node && receivers.has(id)];
    classes(element, signOf(gradient), { node: true, leaf, waiting, current, receiving });
  }
  for (const { link, parent, element } of edges) {
    const waiting = link.child < handed;
    if (active.has(link)) element.parentNode.append(element); // its label goes over other arrows
    element.lastChild.style.visibility = link.child > computed ? "hidden" : "";
    const flags = {
      edge: true,
      waiting,
      active: active.has(link),
      crowded: parent.outs.length > 3,
    };
    classes(element, signOf(waiting ? "0" : link.error), flags);
  }
}
