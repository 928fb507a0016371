// The picture of some of the graph's nodes: a box for each Value, and an arrow for each error.

const LINE_HEIGHT = 17;
const ruler = document.createElement("canvas").getContext("2d"); // it works in a hidden frame too
ruler.font = 'bold 14px Helvetica, Arial, "Liberation Sans", sans-serif';

const signOf = (text) => (text === "0" ? "zero" : text.startsWith("−") ? "negative" : "positive");

/** A box is as wide as the longest text that it will ever hold. */
function boxOf(id) {
  const { name, how, value } = DATA.nodes[id];
  const title = how ? [name, `= ${how}`] : [name];
  const names = (name + how).length > 11 ? title : [title.join(" ")];
  const gradients = LINKS_FROM[id].map(({ after }) => `grad ${after}`);
  const widths = [...names, `value ${value}`, ...gradients].map((s) => ruler.measureText(s).width);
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
    svg("text", { x: start + 12, y: parentY - 7 }, `×${link.local}`),
  );
}

/** These nodes and the links between them, laid out and drawn, but not yet painted. */
function drawGraph(ids, links) {
  const boxes = new Map(ids.toSorted((a, b) => a - b).map((id) => [id, boxOf(id)]));
  const edges = links.map((link) => ({
    link,
    labelWidth: ruler.measureText(`×${link.local}`).width + 16,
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

/** Show a moment, as stepper.js describes it. An edge is an arrow once its error has flowed. */
function paint({ boxes, edges }, { node, links, computed, handed, gradients }) {
  const classes = (element, sign, flags) =>
    element.setAttribute("class", [sign, ...Object.keys(flags).filter((f) => flags[f])].join(" "));
  const active = new Set(links);
  const receivers = new Set(links.map((link) => link.parent));
  for (const { id, element } of boxes.values()) {
    const leaf = !DATA.nodes[id].links.length;
    const waiting = !leaf && id > computed;
    const gradient = gradients?.get(id) ?? "0";
    element.querySelector(".value").textContent = `value ${waiting ? "?" : DATA.nodes[id].value}`;
    element.querySelector(".grad").textContent = gradients ? `grad ${gradient}` : "";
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
