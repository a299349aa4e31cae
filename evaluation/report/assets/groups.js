// The kept columns: the chosen topic across each, and the topics that differ between groups.

const FEWEST_FOR_A_LINE = 4;
const LEAST_Z = 3; // With hundreds of topics, a z of 2 comes by chance.
const MOST_DIFFERENCES = 12;

const isLine = (column) => column.positions && column.labels.length >= FEWEST_FOR_A_LINE;

function cellsOf(column, topic) {
  return column.labels.map((name, at) => {
    const [share, low, high, others] = ["share", "low", "high", "others"].map(
      (table) => column[table][topic.id][at] / 1000,
    );
    const [size, excess] = [column.sizes[at], column.excess[topic.id][at] / 10];
    return { topic, name, share, low, high, others, size, excess, position: column.positions?.[at] };
  });
}

const interval = ({ share, low, high }) => `${percent(share)} (${percent(low)} to ${percent(high)})`;

function lineOf(column, cells, width) {
  // A tiny group's interval may reach any height, so it is cut off at the top.
  const peak = Math.max(...cells.map((cell) => cell.share));
  const top = Math.min(Math.max(...cells.map((cell) => cell.high)), 1.5 * peak) || 0.01;
  const longest = Math.max(...cells.map((cell) => cell.name.length));
  const [low, high] = [cells[0].position, cells.at(-1).position];
  const apart = ((high - low) * (8 * longest + 16)) / (width - 82);
  const marks = [];
  for (const { position, name } of cells) {
    if (!marks.length || position - marks.at(-1)[0] >= apart) marks.push([position, name]);
  }
  const title = column.name + (column.step && `, in steps of ${column.step}`);
  const up = { title: "Share of documents", low: 0, high: top };
  up.marks = ticks(0, top, 4).map((value) => [value, `${Number((100 * value).toPrecision(3))}%`]);
  const spoken = cells.map((cell) => `${cell.name}: ${percent(cell.share)}`).join(", ");
  return plot(width, { title, low, high, marks }, up, spoken, (x, y) => {
    const along = (name) => cells.map((cell) => [x(cell.position), y(Math.min(cell[name], top))]);
    const points = cells.map((cell) => {
      const note = `${cell.name}: ${interval(cell)} of ${counted(cell.size, "document")}`;
      const place = { cx: x(cell.position), cy: y(cell.share), r: 3.5 };
      return element("circle", { class: "point", ...place }, element("title", {}, note));
    });
    const band = path("band", [...along("low"), ...along("high").reverse()]);
    return [band, path("series share", along("share")), ...points];
  });
}

function barsOf(column, cells) {
  const most = Math.max(...cells.map((cell) => cell.share)) || 1;
  if (!column.positions) cells.sort((a, b) => b.share - a.share);
  const rows = cells.map((cell) =>
    bar(cell.share / most, cell.topic.hue, [clipped(cell.name), quiet(interval(cell))]),
  );
  return element("ul", { class: "bars scrolled", tabindex: 0, "aria-label": column.name }, ...rows);
}

function drawAcross() {
  const style = { "--hue": view.chosen.hue };
  const cards = columns.map(({ name }) =>
    element("div", { class: "card chart", style }, element("h3", {}, `By ${name}`)),
  );
  byId("charts").replaceChildren(...cards);
  columns.forEach((column, at) => {
    const [cells, width] = [cellsOf(column, view.chosen), Math.max(cards[at].clientWidth - 32, 200)];
    cards[at].append(isLine(column) ? lineOf(column, cells, width) : barsOf(column, cells));
  });
}

function differenceList(title, note, entries) {
  const best = entries.filter((entry) => entry.z >= LEAST_Z).sort((a, b) => b.z - a.z);
  const shown = best.slice(0, MOST_DIFFERENCES);
  const most = Math.max(...shown.map((entry) => entry.size));
  const rows = shown.map(({ topic, size, text }) =>
    bar(size / most, topic.hue, [dot(topic), clipped(topic.name), quiet(text)], () => {
      if (topic === view.chosen) navigate(() => byId("name").focus());
      else follow(topic);
    }),
  );
  const none = element("p", { class: "quiet" }, "No topic, beyond what chance would give.");
  return element("div", {}, heading(title, note), rows.length ? element("ul", { class: "bars" }, ...rows) : none);
}

function trendLists(column, table) {
  // The first and the last third of the documents.
  const total = sum(column.sizes);
  const mean = (cells) => {
    let [left, cases] = [total / 3, 0];
    for (const { size, share } of cells) {
      cases += Math.min(size, left) * share;
      left -= Math.min(size, left);
    }
    return (3 * cases) / total;
  };
  const entries = (sign) =>
    table.map((cells) => {
      const [early, late] = [mean(cells), mean([...cells].reverse())];
      const text = `${percent(early)} → ${percent(late)}`;
      return { topic: cells[0].topic, z: sign * column.trend[cells[0].topic.id], size: Math.max(early, late), text };
    });
  const note = `from the first third of the documents to the last, by ${column.name}`;
  return [differenceList("Rising", note, entries(1)), differenceList("Falling", note, entries(-1))];
}

function groupLists(column, table, at) {
  const entries = (sign) =>
    table.map(({ [at]: { topic, share, others, excess } }) => ({
      topic,
      z: sign * excess,
      size: Math.max(share, others),
      text: `${percent(share)} against ${percent(others)}`,
    }));
  const where = `where ${column.name} is ${column.labels[at]}`;
  const note = `${counted(column.sizes[at], "document")}, against all others`;
  return [
    differenceList(`Commoner ${where}`, note, entries(1)),
    differenceList(`Rarer ${where}`, "", entries(-1)),
  ];
}

function compare(columnAt, groupAt) {
  const column = columns[columnAt];
  const trend = isLine(column) ? ["what rises and falls"] : [];
  const options = [...trend, ...column.labels].map((name) => element("option", {}, name));
  byId("group").replaceChildren(...options);
  byId("column").selectedIndex = columnAt;
  byId("group").selectedIndex = groupAt;
  // Background too: “bad, waste” may be the very answer.
  const shown = topics.filter((topic) => topic.kind !== "unused" && topic.layer === 1);
  const table = shown.map((topic) => cellsOf(column, topic));
  const at = groupAt - trend.length;
  byId("differences").replaceChildren(...(at < 0 ? trendLists(column, table) : groupLists(column, table, at)));
}

function startGroups() {
  for (const id of ["across", "groups", "to-groups"]) byId(id).hidden = false;
  const [column, group] = [byId("column"), byId("group")];
  column.append(...columns.map(({ name }) => element("option", {}, name)));
  column.addEventListener("change", () => compare(column.selectedIndex, 0));
  group.addEventListener("change", () => compare(column.selectedIndex, group.selectedIndex));
  byId("to-groups").addEventListener("click", () => navigate(() => byId("groups-title").focus()));
  compare(0, 0);
}
