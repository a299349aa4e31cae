// A nested treemap. Only what is large enough to read is laid out, whatever the number of topics.

const GAP = 3;
const HEADER = 20;
const STRETCHES = [2.2, 1.6, 3, 4.5, 8, 1, 40];
const MOST_CRAMPING = 0.2;
const LEAST_AREA = 2100; // In square pixels.

// Bruls, Huizing and van Wijk's squarified layout, of sizes that come largest first.
function squarify(sizes, box, stretch) {
  let { x, y, width, height } = box;
  const scale = (width * height) / sum(sizes);
  const areas = sizes.map((size) => size * scale);
  const boxes = [];
  while (boxes.length < sizes.length) {
    const isColumn = width / stretch > height;
    const side = isColumn ? height : width;
    const worst = (run) => {
      const depth = sum(run) / side;
      const shapes = run.map((area) => (isColumn ? depth ** 2 / area : area / depth ** 2));
      return Math.max(...shapes.map((shape) => Math.max(shape / stretch, stretch / shape)));
    };
    const left = areas.slice(boxes.length, boxes.length + 60);
    let count = 1;
    while (count < left.length && worst(left.slice(0, count + 1)) <= worst(left.slice(0, count))) {
      count += 1;
    }
    const depth = sum(left.slice(0, count)) / side;
    let along = 0;
    for (const length of left.slice(0, count).map((area) => area / depth)) {
      boxes.push(
        isColumn
          ? { x, y: y + along, width: depth, height: length }
          : { x: x + along, y, width: length, height: depth },
      );
      along += length;
    }
    if (isColumn) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
  return boxes;
}

// How far a box falls short of holding a word.
function cramping({ width, height }) {
  return Math.max(0, 1 - width / 84) ** 2 + 4 * Math.max(0, 1 - height / 23) ** 2;
}

// Words are wide, so the ideal tile is too; how wide depends on the box. Where that leaves a
// sliver, the sizes are evened out.
function arrange(nodes, box) {
  const costOf = (each, place) => {
    const shortfall = nodes[place].count ? Math.max(0, 1 - each.height / 62) ** 2 : 0;
    return 2 * (cramping(each) + shortfall) + Math.log(each.width / each.height / 2) ** 2 / 100;
  };
  let [best, least] = [null, Infinity];
  for (const power of [1, 0.85, 0.6, 0.3]) {
    const sizes = nodes.map((node) => node.size ** power);
    for (const stretch of STRETCHES.slice(0, nodes.length > 60 ? 2 : undefined)) {
      const boxes = squarify(sizes, box, stretch);
      const cost = sum(boxes.map(costOf)) + ((1 - power) * nodes.length) / 30;
      if (!best || cost < least) [best, least] = [boxes, cost];
    }
  }
  return best;
}

// The nodes that fit an area, and then one that stands for all the others.
function fitting(holder, box, depth = 0) {
  const [area, least] = [box.width * box.height, LEAST_AREA * (depth ? 0.8 : 1.3)];
  const nodes = holder.inside;
  const total = sum(nodes.map((node) => node.size));
  if (nodes.length < 3 || (area * nodes.at(-1).size) / total >= least * 0.6) return nodes;
  const restSize = (shown, rest) => Math.min(rest, shown / 14);
  let [count, shown] = [0, 0];
  for (const { size } of nodes) {
    const needed = shown + size + restSize(shown + size, total - shown - size);
    if (count && (area * size) / needed < least) break;
    [count, shown] = [count + 1, shown + size];
  }
  if (count >= nodes.length - 1) return nodes;
  const inside = nodes.slice(count);
  const wanted = Math.max(restSize(shown, total - shown), nodes[count - 1].size);
  const size = Math.min(wanted, 0.9 * nodes[0].size); // The largest tile is always a topic.
  const rest = { isRest: true, holder, inside, size, hue: holder.hue ?? 250 };
  return [...nodes.slice(0, count), rest];
}

function layOut(holder, box, depth = 0) {
  const nodes = fitting(holder, box, depth);
  return arrange(nodes, box).flatMap(({ x, y, width, height }, place) => {
    const node = nodes[place];
    const tile = { node, depth, x, y, width: width - GAP, height: height - GAP };
    tile.cramping = cramping({ width, height });
    const within = {
      x: x + GAP,
      y: y + HEADER,
      width: tile.width - GAP,
      height: tile.height - HEADER,
    };
    const needed = LEAST_AREA * 0.6 * Math.min(node.inside.length, 3);
    const hasRoom = within.height > 18 && within.width * within.height > needed;
    const inner = needed && hasRoom && !node.isRest ? layOut(node, within, depth + 1) : [];
    const cramped = inner.filter((each) => each.cramping > MOST_CRAMPING);
    tile.isOpen = inner.length > 5 * cramped.length;
    return tile.isOpen ? [tile, ...inner] : [tile];
  });
}
