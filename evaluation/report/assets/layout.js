// A nested treemap. Every tile has room for its whole name, and what would not is left out.

const GAP = 3;
const DEEPEST = 2; // More levels at once cannot be told apart.
const STRETCHES = [2.2, 1.6, 3, 4.5, 8, 1, 40];
const SLACKS = [1.15, 1.5, 2]; // Times the least area that holds a name, since few shapes suit it.
const FULLEST = [0.5, 0.85]; // Of the map, and of a theme's tile: what the names may need.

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

// Areas in proportion to the sizes, but none below its least.
function areasOf(sizes, least, total) {
  const areas = (scale) => sizes.map((size, at) => Math.max(size * scale, least[at]));
  let [low, high] = [0, total / sum(sizes)];
  for (let step = 0; step < 20; step += 1) {
    if (sum(areas((low + high) / 2)) > total) high = (low + high) / 2;
    else low = (low + high) / 2;
  }
  return areas(low);
}

// The best-shaped boxes that all hold their names, if there are any.
function arrange(nodes, box, type) {
  const holds = ({ width, height }, at) => heightOf(labelOf(nodes[at]), width - GAP, type) <= height - GAP;
  const oddness = (boxes) => sum(boxes.map(({ width, height }) => Math.log(width / height / 2) ** 2));
  for (const slack of SLACKS) {
    const least = nodes.map((node) => slack * leastArea(labelOf(node), type));
    const areas = areasOf(nodes.map((node) => node.size), least, box.width * box.height);
    const sound = STRETCHES.map((stretch) => squarify(areas, box, stretch)).filter((each) => each.every(holds));
    if (sound.length) return sound.reduce((a, b) => (oddness(b) < oddness(a) ? b : a));
  }
  return null;
}

// Tiles for as many of the holder's largest as fit. On the map, a last one stands for the others.
function pack(holder, box, depth) {
  const [all, type] = [holder.inside, depth ? TYPES.inner : TYPES.outer];
  let [count, room] = [0, box.width * box.height * FULLEST[Math.min(depth, 1)]];
  while (count < all.length && (room -= leastArea(labelOf(all[count]), type)) > 0) count += 1;
  for (count = Math.max(count, 1); count; count = Math.floor(0.93 * count)) {
    const nodes = all.slice(0, count);
    if (count < all.length && !depth) {
      nodes.push({ isRest: true, holder, inside: all.slice(count), size: nodes.at(-1).size, hue: 250 });
    }
    const isLastResort = count === 1 && !depth;
    const boxes = arrange(nodes, box, type) ?? (isLastResort && squarify(nodes.map((node) => node.size), box, 40));
    if (boxes) {
      return boxes.map(({ x, y, width, height }, at) => (
        { node: nodes[at], depth, type, x, y, width: width - GAP, height: height - GAP }
      ));
    }
  }
  return [];
}

// The tile, and those inside it if there is room for two. Its title counts those that are left out.
function opened(tile) {
  const { node, x, y, width, height, depth, type } = tile;
  if (node.isRest || !node.inside.length || depth >= DEEPEST) return [tile];
  const under = (title) => {
    const header = heightOf(title, width, type) - 1;
    const within = { x: x + GAP, y: y + header, width: width - GAP, height: height - header };
    return within.height > 0 ? pack(node, within, depth + 1) : [];
  };
  let inner = under(labelOf(node));
  if (inner.length < node.inside.length) inner = under(`${labelOf(node)} +${node.inside.length}`);
  if (inner.length < Math.min(node.inside.length, 2)) return [tile];
  return [{ ...tile, isOpen: true, nHidden: node.inside.length - inner.length }, ...inner.flatMap(opened)];
}

function layOut(holder, box) {
  const size = `${box.width} ${box.height}`;
  if (holder.packed?.size !== size) holder.packed = { size, tiles: pack(holder, box, 0).flatMap(opened) };
  return holder.packed.tiles;
}

const restOf = (holder, box) => layOut(holder, box).find((tile) => tile.node.isRest)?.node;
