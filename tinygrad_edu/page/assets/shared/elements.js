// Making elements. Strings go in as text nodes, never as markup, so users' names stay text.

function filled(element, attributes, children) {
  for (const name in attributes) element.setAttribute(name, attributes[name]);
  if (children.length) element.append(...children.flat(2));
  return element;
}

const $ = (id) => document.getElementById(id);
const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const put = (id, ...children) => $(id).replaceChildren(...children.flat(2));

/** Draw whenever an element gets a new size. In a notebook's frame it has none at first. */
function whenSized(element, draw) {
  new ResizeObserver(() => element.clientWidth && requestAnimationFrame(() => draw())).observe(
    element,
  );
}
