// Where the boxes of a graph go: in columns, with the result on the right. Nothing here draws.

const BEND = 44; // between two columns, arrows run level past their labels and then bend
const ROW_GAP = 12;

/** Give each item the y nearest to the one that it wants, in their order and without overlap. */
function stack(items, wanted) {
  const blocks = []; // runs of items that touch, and so move as one
  let offset = 0;
  for (const item of items) {
    item.offset = offset + item.height / 2;
    offset += item.height + ROW_GAP;
    const block = { size: 1, shift: wanted(item) - item.offset };
    while (blocks.at(-1)?.shift > block.shift) {
      const { size, shift } = blocks.pop();
      block.shift = (size * shift + block.size * block.shift) / (size + block.size);
      block.size += size;
    }
    blocks.push(block);
  }
  const shifts = blocks.flatMap(({ size, shift }) => new Array(size).fill(shift));
  items.forEach((item, i) => (item.y = item.offset + shifts[i]));
}

/** Set each box's centre x and y, and each edge's `route`. Both come in topological order. */
function layOut(boxes, edges) {
  const fresh = (item, column) => Object.assign(item, { column, y: 0, ins: [], outs: [] });
  for (const box of boxes) fresh(box, 0);
  for (const { parent, child } of edges.toReversed())
    parent.column = Math.max(parent.column, child.column + 1);

  // An edge keeps a lane free in each column that it passes, so that it runs through no box.
  const columns = [];
  for (const box of boxes) (columns[box.column] ??= []).push(box);
  for (const edge of edges) {
    const { parent, child } = edge;
    const lanes = range(parent.column - child.column - 1).map((i) =>
      fresh({ width: 0, height: 0 }, parent.column - 1 - i),
    );
    for (const lane of lanes) columns[lane.column].push(lane);
    parent.labelWidth = Math.max(parent.labelWidth ?? 0, edge.labelWidth);
    edge.route = [parent, ...lanes, child];
    edge.route.slice(1).forEach((item, i) => {
      item.ins.push(edge.route[i]);
      edge.route[i].outs.push(item);
    });
  }

  // A neighbour that is shared with many others pulls less, so a neuron stays by its own weights.
  const beside = (item, ins, outs) => {
    const pulls = [
      ...ins.map(({ y, outs }) => [y, 1 / outs.length]),
      ...outs.map(({ y, ins }) => [y, 1 / ins.length]),
    ];
    return pulls.length
      ? sum(pulls.map(([y, pull]) => y * pull)) / sum(pulls.map(([, pull]) => pull))
      : item.y;
  };
  let right = 0;
  for (const column of columns) {
    const width = Math.max(...column.map((item) => item.width));
    right -= Math.max(...column.map((item) => item.labelWidth ?? 0)) + BEND;
    for (const item of column)
      Object.assign(item, { x: right - width / 2, room: width, y: beside(item, [], item.outs) });
    right -= width;
    column.sort((a, b) => a.y - b.y);
    stack(column, ({ y }) => y);
  }
  for (const column of columns.toReversed()) stack(column, (item) => beside(item, item.ins, []));
  for (const column of columns) stack(column, (item) => beside(item, item.ins, item.outs));
}

/** The smallest rectangle that holds these boxes, with a margin. */
function around(boxes) {
  const ends = (centre, size) => {
    const low = boxes.reduce((a, box) => Math.min(a, box[centre] - box[size] / 2), Infinity);
    const high = boxes.reduce((a, box) => Math.max(a, box[centre] + box[size] / 2), -Infinity);
    return { [centre]: (low + high) / 2, [size]: high - low + 20 };
  };
  return { ...ends("x", "width"), ...ends("y", "height") };
}
