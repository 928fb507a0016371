// Which part of the picture is in view: panning and zooming, by mouse, touch and keys.

const camera = { x: 0, y: 0, scale: 1, byHand: false };

/** The page's type grows with the screen, as on a projector, and so should the picture's. */
const typeScale = () => parseFloat(getComputedStyle(document.body).fontSize) / 14;

/** The scale at which a rectangle just fits. */
function fitting({ width, height }) {
  return Math.min($("graph").clientWidth / width, $("graph").clientHeight / height, 1.4 * typeScale());
}

function inView({ x, y, width, height }) {
  return (
    (2 * Math.abs(x - camera.x) + width) * camera.scale <= $("graph").clientWidth + 1 &&
    (2 * Math.abs(y - camera.y) + height) * camera.scale <= $("graph").clientHeight + 1
  );
}

function lookAt({ x, y }, scale) {
  if (!scale) return; // a hidden frame has no size
  Object.assign(camera, { x, y, scale });
  const [width, height] = [$("graph").clientWidth / scale, $("graph").clientHeight / scale];
  $("graph").setAttribute("viewBox", `${x - width / 2} ${y - height / 2} ${width} ${height}`);
}

/** Look at a part of the picture, but not past the picture's edge. */
function lookWithin(whole, part, scale) {
  const centre = (axis, size, view) => {
    const slack = Math.max(whole[size] - view / scale, 0) / 2;
    return clamp(part[axis], whole[axis] - slack, whole[axis] + slack);
  };
  const { clientWidth, clientHeight } = $("graph");
  lookAt({ x: centre("x", "width", clientWidth), y: centre("y", "height", clientHeight) }, scale);
}

function pan(dx, dy) {
  camera.byHand = true;
  lookAt({ x: camera.x - dx / camera.scale, y: camera.y - dy / camera.scale }, camera.scale);
}

/** Zoom about a pointer, or about the middle. */
function zoom(factor, pointer) {
  const { left, top, width, height } = $("graph").getBoundingClientRect();
  const dx = pointer ? pointer.clientX - left - width / 2 : 0;
  const dy = pointer ? pointer.clientY - top - height / 2 : 0;
  pan(-dx, -dy);
  lookAt(camera, clamp(camera.scale * factor, 0.002, 5));
  pan(dx, dy);
}

/** `onTap` gets the element under a pointer that went down and up without moving. */
function connectCamera(onTap) {
  const pointers = new Map();
  let tap = null;
  const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
  $("graph").onpointerdown = (event) => {
    $("graph").setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    tap = pointers.size === 1 ? event : null;
  };
  $("graph").onpointermove = (event) => {
    const last = pointers.get(event.pointerId);
    if (!last || (tap && apart(event, tap) < 8)) return;
    tap = null;
    const other = [...pointers.values()].find((pointer) => pointer !== last);
    if (other) zoom(apart(event, other) / apart(last, other), other);
    else pan(event.clientX - last.clientX, event.clientY - last.clientY);
    pointers.set(event.pointerId, event);
  };
  $("graph").onpointercancel = (event) => pointers.delete(event.pointerId);
  $("graph").onpointerup = (event) => {
    if (pointers.delete(event.pointerId) && tap) onTap(tap.target);
  };
  $("graph").onwheel = (event) => {
    if (window.parent !== window && !event.ctrlKey) return; // the wheel scrolls the notebook
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -100, 100) / 400), event);
  };
  $("zoom-in").onclick = () => zoom(1.3);
  $("zoom-out").onclick = () => zoom(1 / 1.3);
}
