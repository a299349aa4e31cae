// The chosen topic across each kept column.

const TINY = 30; // A group of fewer documents can have any share by chance.
const FEWEST_FOR_A_LINE = 4;
const MOST_STEPS_AS_BARS = 10; // Ratings and the like read better so.
const BARS_AT_FIRST = 10;

// `table` is a column, or its two halves.
function cellOf(table, topic, at) {
  const [size, count] = [table.sizes[at], table.counts[topic.id][at]];
  const [low, high] = [table.low, table.high].map((ends) => ends[topic.id][at] / 100);
  const [name, position] = [table.labels[at], table.positions?.[at]];
  const mentions = table.mentions[topic.id][at] / (size || 1);
  return { name, position, size, count, share: count / (size || 1), low, high, mentions, isRest: at === table.rest };
}

const isTiny = ({ size }) => size < TINY;
const tinyTag = () => element("span", { class: "tag", title: `Fewer than ${TINY} documents` }, "tiny group");
const interval = ({ low, high }) => `${percent(low)} to ${percent(high)}`;
const outOf = ({ count, size }) => `${whole(count)} of ${whole(size)}`;
const figureOf = (cell) => element("b", {}, isTiny(cell) ? outOf(cell) : percent(cell.share));
const mentionsIn = (cell) => (isTiny(cell) ? whole(Math.round(cell.mentions * cell.size)) : percent(cell.mentions));
const inFull = (cell) => `${percent(cell.share)} (${interval(cell)}), ${outOf(cell)}; mentions ${percent(cell.mentions)}`;

// Such a bin would set the chart's scale by chance. In a small corpus all bins are tiny, and are drawn.
const isStray = ({ sizes }, size) => size < Math.min(TINY, sum(sizes) / sizes.length / 4);
const isCourse = ({ positions, isTime, step }) => positions && (isTime || step || positions.length > MOST_STEPS_AS_BARS);
const isLine = (column) => isCourse(column) && column.sizes.filter((size) => !isStray(column, size)).length >= FEWEST_FOR_A_LINE;

// Runs of neighbouring bins. No line may cross one that is empty.
function runsOf(cells, width) {
  const runs = [];
  cells.forEach((cell, at) => {
    if (!at || cell.position - cells[at - 1].position > 1.5 * width) runs.push([]);
    runs.at(-1).push(cell);
  });
  return runs;
}

// It names the first bin and the last, and as many between them as there is room for.
function axisOf(column, cells, width) {
  const [low, high] = [cells[0].position - column.width / 2, cells.at(-1).position + column.width / 2];
  const pixel = (high - low) / (width - PLOT.left - PLOT.right);
  const apart = (7 * Math.max(...cells.map(({ name }) => name.length)) + 16) * pixel;
  const marked = [cells[0]];
  for (const cell of cells) {
    const isClear = cell.position - marked.at(-1).position >= apart;
    if (isClear && (cell === cells.at(-1) || cells.at(-1).position - cell.position >= 1.3 * apart)) marked.push(cell);
  }
  return { title: `\u2068${column.name}\u2069`, low, high, marks: marked.map(({ position, name }) => [position, name]) };
}

function lineOf(column, all, width) {
  const [cells, strays] = [false, true].map((is) => all.filter((cell) => isStray(column, cell.size) === is));
  // Where a few long documents make a group, its interval may reach any height. It is cut off.
  const peak = Math.max(...cells.flatMap((cell) => [cell.share, cell.mentions]));
  const top = Math.max(peak, Math.min(Math.max(...cells.map((cell) => cell.high)), 2 * peak)) || 0.01;
  const up = { title: "Share of documents", low: 0, high: top };
  up.marks = ticks(0, top, 4).map((value) => [value, `${Number((100 * value).toPrecision(3))}%`]);
  const spoken = cells.map((cell) => `${cell.name}: ${percent(cell.share)}`).join(", ");
  const runs = runsOf(cells, column.width);
  const chart = plot(width, axisOf(column, cells, width), up, spoken, (x, y) => {
    // A bin with no neighbour is drawn across its own width.
    const places = (run) =>
      run.length > 1
        ? run.map((cell) => [cell.position, cell])
        : [-0.3, 0.3].map((side) => [run[0].position + side * column.width, run[0]]);
    const along = (run, name) => places(run).map(([at, cell]) => [x(at), y(Math.min(cell[name], top))]);
    const points = cells.map((cell) => {
      const place = { cx: x(cell.position), cy: y(cell.share), r: 3.5 };
      return element("circle", { class: `point${isTiny(cell) ? " hollow" : ""}`, ...place }, element("title", {}, `${cell.name}: ${inFull(cell)}`));
    });
    return [
      ...runs.map((run) => path("band", [...along(run, "low"), ...along(run, "high").reverse()])),
      ...runs.flatMap((run) => ["mentions", "share"].map((name) => path(`series ${name}`, along(run, name)))),
      ...points,
    ];
  });
  const notes = [
    runsOf(all, column.width).length > 1 && "The line breaks where there are no documents.",
    cells.some((cell) => cell.high > top) && "The widest intervals are cut off at the top.",
    cells.some(isTiny) && `A hollow point is a tiny group, of under ${TINY} documents.`,
    strays.length && `Too few documents to draw: ${strays.map((cell) => `${cell.name} (${outOf(cell)})`).join(", ")}.`,
  ];
  return [
    chart,
    key([["share", "Share"], ["mentions", "Mentions"]]),
    element("p", { class: "quiet note" }, notes.filter(Boolean).join(" ")),
    element("details", {}, element("summary", { class: "more" }, "The figures"), barsOf(column, all, Infinity)),
  ];
}

function barsOf(column, cells, count) {
  const sound = cells.filter((cell) => !isTiny(cell));
  const most = Math.max(...(sound.length ? sound : cells).map((cell) => cell.share)) || 1;
  const order = (a, b) => a.isRest - b.isRest || isTiny(a) - isTiny(b) || b.share - a.share;
  const row = (cell) => {
    const name = element("span", { class: "tagged" }, named(cell.name), ...(isTiny(cell) ? [" ", tinyTag()] : []));
    const figures = twoLines(
      [figureOf(cell), ` (${interval(cell)})`],
      [`${isTiny(cell) ? "" : `${outOf(cell)} · `}mentions ${mentionsIn(cell)}`],
    );
    return bar(isTiny(cell) ? 0 : cell.share / most, view.chosen.hue, [name, figures]);
  };
  const sorted = column.positions ? cells : [...cells].sort(order);
  const first = column.positions || cells.length <= count + 2 ? Infinity : count;
  return longList({ class: "bars", "aria-label": column.name }, sorted, first, row, `Show all ${cells.length} groups`);
}

function chartOf(column, width) {
  const cells = column.labels.map((_, at) => cellOf(column, view.chosen, at));
  return isLine(column) ? lineOf(column, cells, width) : [barsOf(column, cells, BARS_AT_FIRST)];
}

function notesOn(column) {
  const nLeftOut = content.total - sum(column.sizes);
  return [
    column.rest !== null && `The ${column.rest} largest groups are named, and the others are taken together.`,
    nLeftOut && `${counted(nLeftOut, "document")} ${nLeftOut > 1 ? "are" : "is"} in no group.`,
  ].filter(Boolean).join(" ");
}

function drawAcross() {
  const style = { "--hue": view.chosen.hue };
  const cards = columns.map((column) =>
    element("div", { class: `card chart${isLine(column) ? " wide" : ""}`, style }, element("h3", {}, ...say`By ${column.name}`)),
  );
  byId("charts").replaceChildren(...cards);
  columns.forEach((column, at) => {
    const note = element("p", { class: "quiet note" }, notesOn(column));
    cards[at].append(...chartOf(column, Math.max(cards[at].clientWidth - 32, 200)), note);
  });
  const note = say`The share of each group’s documents that have “${view.chosen.name}”, with a 95% interval.`;
  byId("across-note").replaceChildren(...(columns.length ? note : []));
}

function startAcross() {
  const uncharted = quoted?.uncharted ?? [];
  byId("across").hidden = !columns.length && !uncharted.length;
  byId("uncharted").append(...uncharted.flatMap(([name, why]) => say`There is no chart by ${name}, since ${[why]}. `));
}
