// The picture of the hierarchy: drawing it, zooming, and moving about it by keyboard.

let tiles = [];

function mapBox() {
  const { clientWidth, clientHeight } = byId("map"); // In a hidden frame, these are 0.
  const [width, height] = [clientWidth, clientHeight].map((size) => Math.max(size, 200) + GAP);
  return { x: 0, y: 0, width, height };
}

// The topic's next words, as many as fit.
function furtherWords(node, width, height, type) {
  const others = wordsOf(node).filter((word) => !placesOf(word, node.name.replaceAll(",", " ")).length);
  while (others.length && heightOf(others.join(content.comma), width, type) - type.down > height) others.pop();
  return others.join(content.comma);
}

function isRoomy({ node, width, height, isOpen }) {
  return !isOpen && !node.isRest && width > 165 && heightOf(labelOf(node), width, TYPES.roomy) + 60 < height;
}

function tileText(tile) {
  const { node, width, height, isOpen, nHidden } = tile;
  if (node.isRest) return [labelOf(node)];
  const aside = (text) => [" ", element("span", { class: "aside", dir: "ltr" }, text)];
  const title = element("div", { class: "title", ...theirs }, element("span", {}, shortName(node)));
  if (isBackground(node)) title.append(...aside("background"));
  if (nHidden) title.append(...aside(`+${nHidden}`));
  if (isOpen) return [title];
  const [type, body] = isRoomy(tile) ? [TYPES.roomy, TYPES.roomyWords] : [tile.type, TYPES.inner];
  const facts = [isRoomy(tile) && percent(node.share), node.count && counted(node.count, "topic")];
  const note = facts.filter(Boolean).join(" · ");
  let room = height - heightOf(labelOf(node), width, type);
  const hasNote = note && heightOf(note, width, TYPES.inner) <= Math.min(room, TYPES.inner.line) + TYPES.inner.down;
  if (hasNote) room -= TYPES.inner.line + 5 * isRoomy(tile);
  const further = element("div", { class: "further", ...theirs }, furtherWords(node, width, room, body));
  return [title, further, ...(hasNote ? [element("small", {}, note)] : [])];
}

function drawTile(tile) {
  const { node, x, y, width, height, depth } = tile;
  const description = node.isRest
    ? counted(node.inside.length, "more topic")
    : `${plainNameOf(node)}: ${kindOf(node).toLowerCase()} ${node.id}, in ${percent(node.share)} of documents`;
  const style = { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` };
  const lift = node.count ? Math.min(depth, 2) - 1 : 1.2;
  const attributes = {
    class: `tile${node.isRest ? " rest" : ""}${isRoomy(tile) ? " roomy" : ""}${depth ? "" : " outer"}`,
    style: { ...style, "--hue": node.hue, "--lift": lift },
    title: description,
    "aria-label": description,
    on: { click: () => openTile(node), focus: () => makeTabStop(tile) },
  };
  if (!node.isRest) attributes["data-topic"] = node.id;
  tile.button = element("button", attributes, ...tileText(tile));
  return tile.button;
}

function drawMap() {
  const hadFocus = byId("overview").contains(document.activeElement);
  tiles = layOut(view.zoom, mapBox());
  byId("map").replaceChildren(...tiles.map(drawTile));
  drawTrail();
  drawToggle();
  markTiles();
  if (hadFocus) tiles.find((tile) => tile.button.tabIndex === 0).button.focus({ preventScroll: true });
}

function drawTrail() {
  const steps = [];
  for (let node = view.zoom; node; node = node.holder) {
    if (!node.isRest || node === view.zoom) steps.unshift(node);
  }
  const parts = steps.flatMap((node) => {
    const name = node.isRest ? `${whole(node.inside.length)} more` : (node.name ?? "All topics");
    const button = element("button", { class: "clip", dir: "auto", on: { click: () => zoomTo(node) } }, name);
    if (node === view.zoom) button.setAttribute("aria-current", "location");
    return [quiet("›"), button];
  });
  byId("trail").replaceChildren(...parts.slice(1));
}

function holdsMatch(node) {
  return view.search.matches.has(node) || node.inside.some(holdsMatch);
}

function markTiles() {
  const { parents, children } = view.chosen;
  const links = [...parents.slice(0, LINKS_AT_FIRST), ...children.slice(0, LINKS_AT_FIRST)];
  const linked = new Set(
    links.filter((link) => link.chance >= content.leastLink).map((link) => link.topic),
  );
  for (const { node, button } of tiles) {
    const isElsewhere = node !== view.chosen.holder && node.holder !== view.chosen;
    button.classList.toggle("chosen", node === view.chosen);
    button.classList.toggle("linked", linked.has(node) && isElsewhere && !view.search);
    button.classList.toggle("dim", Boolean(view.search) && !holdsMatch(node));
    button.setAttribute("aria-current", node === view.chosen);
  }
  makeTabStop(tiles.find((tile) => tile.node === view.chosen) ?? tiles[0]);
  byId("end-search").hidden = !view.search;
}

function makeTabStop(stop) {
  for (const tile of tiles) tile.button.tabIndex = tile === stop ? 0 : -1;
}

function zoomTo(node) {
  if (node === view.zoom && (node === view.chosen || !(node.id >= 0))) return;
  navigate(() => {
    view.zoom = node;
    if (node.id >= 0) choose(node);
    drawMap();
  });
}

function showBackground(isShown) {
  view.withBackground = isShown;
  view.zoom = everything;
  nestTopics();
  drawMap();
}

function drawToggle() {
  const count = topics.filter(isBackground).length;
  const verb = view.withBackground ? "Hide" : "Show";
  byId("background").textContent = `${verb} ${counted(count, "background topic")}`;
  byId("background").hidden = !count;
}

function openTile(node) {
  if (node.inside.length) zoomTo(node);
  else if (node === view.chosen && !view.search) scrollToTopic();
  else {
    navigate(() => {
      choose(node);
      scrollToTopic();
    });
  }
}

// Zoom no further than it takes to show the topic.
function reveal(topic) {
  if (isBackground(topic) && !view.withBackground) showBackground(true);
  if (!view.shown.has(topic)) return;
  const isDrawn = (among) => among.some((tile) => tile.node === topic);
  if (view.zoom === topic || isDrawn(tiles)) return;
  const [box, path] = [mapBox(), []];
  for (let node = topic; node !== everything; node = node.holder) path.unshift(node);
  view.zoom = everything;
  for (const node of path) {
    while (restOf(view.zoom, box)?.inside.includes(node)) view.zoom = restOf(view.zoom, box);
    if (isDrawn(layOut(view.zoom, box))) break;
    view.zoom = node;
  }
  drawMap();
}

function neighbour(from, down) {
  // An open tile is met at its title.
  const centre = ({ x, y, width, height, isOpen }) =>
    isOpen ? [x + Math.min(width, 90) / 2, y + 10] : [x + width / 2, y + height / 2];
  const [x, y] = centre(from);
  let [nearest, least] = [from, Infinity];
  for (const tile of tiles) {
    const [toX, toY] = centre(tile);
    const [ahead, aside] = [(toY - y) * down, Math.abs(toX - x)];
    if (ahead > 1 && ahead + 2 * aside < least) [nearest, least] = [tile, ahead + 2 * aside];
  }
  return nearest;
}

function onMapKey(event) {
  const place = tiles.findIndex((tile) => tile.button === event.target);
  const moves = {
    ArrowRight: () => tiles[(place + 1) % tiles.length], // In order, so that all can be reached.
    ArrowLeft: () => tiles.at(place - 1),
    ArrowUp: () => neighbour(tiles[place], -1),
    ArrowDown: () => neighbour(tiles[place], 1),
    Home: () => tiles[0],
    End: () => tiles.at(-1),
  };
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key in moves) {
    moves[event.key]().button.focus();
    event.preventDefault();
  } else if (event.key === "Escape" && view.zoom.holder) {
    navigate(() => {
      view.zoom = view.zoom.holder;
      drawMap();
    });
  }
}
