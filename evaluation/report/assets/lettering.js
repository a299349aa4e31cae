// How much room a tile's text takes. The style sheet has the same sizes.

// Chinese and Arabic letters, among others, are hard to read as small as Latin ones.
const isFine = (word) => /[^\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}\P{L}]/u.test(word);
const SMALL = 2 * words.filter(isFine).length > words.length ? 13 : 12;
document.body.style.setProperty("--tile-type", `${SMALL}px`);
const TYPES = {
  inner: { font: `400 ${SMALL}px`, line: SMALL + 3, across: 10, down: 5 },
  outer: { font: `600 ${SMALL}px`, line: SMALL + 3, across: 10, down: 5 },
  roomy: { font: "600 17px", line: 23, across: 24, down: 12 },
  roomyWords: { font: "400 14px", line: 19, across: 24, down: 0 },
};
const LONGEST_LABEL = 80; // In characters. A user's name for a topic may be a paragraph.
const WIDEST_WORD = 170; // In pixels. Only a wider one may be broken.
const ruler = document.createElement("canvas").getContext("2d");
const fontFamily = getComputedStyle(document.body).fontFamily;
const measured = new Map();

function shortName({ name }) {
  const letters = [...name];
  return letters.length > LONGEST_LABEL ? `${letters.slice(0, LONGEST_LABEL).join("")}…` : name;
}

function labelOf(node) {
  if (node.isRest) return `+${whole(node.inside.length)} more`;
  return shortName(node) + (isBackground(node) ? " background" : "");
}

// Of a space, and then of each of the text's words.
function widthsOf(text, { font }) {
  const key = `${font} ${text}`;
  if (!measured.has(key)) {
    ruler.font = `${font} ${fontFamily}`;
    measured.set(key, [" ", ...text.split(" ")].map((word) => ruler.measureText(word).width + 0.5));
  }
  return measured.get(key);
}

// In a tile of that width. It is infinite if a word would be cut.
function heightOf(text, width, type) {
  const [[space, ...widths], room] = [widthsOf(text, type), width - type.across];
  let [lines, used] = [0, Infinity];
  for (const word of widths) {
    if (word > room && (word <= WIDEST_WORD || room < WIDEST_WORD / 2)) return Infinity;
    if (used + space + word <= room) used += space + word;
    else [lines, used] = [lines + (word > room ? Math.ceil(word / (room - type.line)) : 1), word];
  }
  return lines * type.line + type.down;
}

// That of a tile with the text on one line.
function leastArea(text, type) {
  const [space, ...widths] = widthsOf(text, type);
  return (sum(widths) + space * widths.length + type.across + GAP) * (type.line + type.down + GAP);
}
