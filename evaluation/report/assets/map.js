// The picture of the hierarchy: drawing it, zooming, and moving about it by keyboard.

const SMALLEST_TYPE = 0.78; // Of its usual size.
let tiles = [];

function mapBox() {
  const { clientWidth, clientHeight } = byId("map"); // In a hidden frame, these are 0.
  const [width, height] = [clientWidth, clientHeight].map((size) => Math.max(size, 200) + GAP);
  return { x: 0, y: 0, width, height };
}

const ruler = document.createElement("canvas").getContext("2d");

// A tile cuts no word. A phrase that is too long breaks, and such a word is left out.
function wholeWords(terms, width, pixels, isLead) {
  ruler.font = `${isLead ? 600 : 400} ${pixels}px ${getComputedStyle(document.body).fontFamily}`;
  const widthOf = (text) => ruler.measureText(text).width + 1;
  return terms
    .flatMap((term) => (widthOf(term) <= width ? [term] : term.split(" ")))
    .filter((text) => widthOf(text) * SMALLEST_TYPE <= width)
    .map((text) => {
      const style = widthOf(text) > width ? { "font-size": `${(pixels * width) / widthOf(text)}px` } : {};
      return element("span", { class: isLead ? "lead" : "", dir: "auto", style }, text);
    });
}

function labelOf({ node, width, height, isOpen }, isRoomy) {
  if (node.isRest) return [`+${whole(node.inside.length)}${width > 80 ? " more" : ""}`];
  const title = node.name.split(node.isNamed ? " " : content.comma);
  const others = isOpen ? [] : wordsOf(node).filter((word) => node.isNamed || !title.includes(word));
  const inside = node.count ? `+${counted(node.count, "topic")}` : "";
  const lines = (count, lineHeight, parts, kind = "") =>
    element("div", { class: kind, style: { "max-height": `${count * lineHeight}px` } }, ...parts);
  if (isRoomy) {
    const note = [percent(node.nested), inside].filter(Boolean).join(" · ");
    const heading = lines(2, 23, wholeWords(title, width - 24, 17, true), "title");
    const body = wholeWords(others, width - 24, 14, false);
    return [heading, lines(Math.floor((height - 78) / 19), 19, body), element("small", {}, note)];
  }
  const room = isOpen ? 1 : Math.max(1, Math.floor((height - 3) / 14));
  const parts = [
    ...wholeWords(title, width - 8, 12, true),
    ...wholeWords(others, width - 8, 12, false),
  ];
  if (!inside || room < 3 || width < 70) return [lines(room, 14, parts)];
  return [lines(room - 1, 14, parts), element("small", {}, inside)];
}

function drawTile(tile) {
  const { node, x, y, width, height, isOpen, depth } = tile;
  const isRoomy = !isOpen && width > 165 && height > 96;
  const description = node.isRest
    ? counted(node.inside.length, "more topic")
    : `${node.name}: topic ${node.id}, in ${percent(node.nested)} of documents`;
  const style = { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` };
  const lift = node.count ? Math.min(depth, 2) - 1 : 1.2;
  const attributes = {
    class: `tile${node.isRest ? " rest" : ""}${isRoomy ? " roomy" : ""}`,
    style: { ...style, "--hue": node.hue, "--lift": lift },
    title: description,
    "aria-label": description,
    on: { click: () => openTile(node), focus: () => makeTabStop(tile) },
  };
  if (!node.isRest) attributes["data-topic"] = node.id;
  tile.button = element("button", attributes, ...labelOf(tile, isRoomy));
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
    const button = element("button", { class: "clip", on: { click: () => zoomTo(node) } }, name);
    if (node === view.zoom) button.setAttribute("aria-current", "location");
    return [quiet("›"), button];
  });
  byId("trail").replaceChildren(...parts.slice(1));
}

function holdsMatch(node) {
  return view.matches.has(node) || node.inside.some(holdsMatch);
}

function markTiles() {
  const { parents, children } = view.chosen;
  const links = [...parents.slice(0, LINKS_AT_FIRST), ...children.slice(0, LINKS_AT_FIRST)];
  const linked = new Set(
    links.filter((link) => link.chance >= content.leastLink).map((link) => link.topic),
  );
  for (const { node, button, isOpen } of tiles) {
    const isElsewhere = node !== view.chosen.holder && node.holder !== view.chosen;
    const isMatch = !view.matches || (isOpen ? view.matches.has(node) : holdsMatch(node));
    button.classList.toggle("chosen", node === view.chosen);
    button.classList.toggle("linked", linked.has(node) && isElsewhere && !view.matches);
    button.classList.toggle("dim", !isMatch);
    button.setAttribute("aria-current", node === view.chosen);
  }
  makeTabStop(tiles.find((tile) => tile.node === view.chosen) ?? tiles[0]);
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
  const count = topics.filter((topic) => topic.kind === "background").length;
  const verb = view.withBackground ? "Hide" : "Show";
  byId("background").textContent = `${verb} ${counted(count, "background topic")}`;
  byId("background").hidden = !count;
}

function openTile(node) {
  if (node.inside.length) zoomTo(node);
  else if (node !== view.chosen) {
    navigate(() => choose(node));
    byId("name").scrollIntoView({ block: "nearest" }); // On a phone, it lies off the screen.
  }
}

// Zoom no further than it takes to show the topic.
function reveal(topic) {
  if (topic.kind === "background" && !view.withBackground) showBackground(true);
  if (!view.shown.has(topic)) return;
  const isDrawn = (among) => among.some((tile) => tile.node === topic);
  if (view.zoom === topic || isDrawn(tiles)) return;
  const [box, path] = [mapBox(), []];
  for (let node = topic; node !== everything; node = node.holder) path.unshift(node);
  view.zoom = everything;
  for (const node of path) {
    for (let shown; !(shown = fitting(view.zoom, box)).includes(node); ) view.zoom = shown.at(-1);
    if (isDrawn(layOut(view.zoom, box))) break;
    view.zoom = node;
  }
  drawMap();
}

function neighbour(from, down) {
  // An open tile is met at its title.
  const centre = ({ x, y, width, height, isOpen }) =>
    isOpen ? [x + Math.min(width, 90) / 2, y + HEADER / 2] : [x + width / 2, y + height / 2];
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
