// The topics that differ between groups. Which are listed was decided as `noisyor compare` decides.

const DIFFERENCES_AT_FIRST = 10;
const [TREND, ALL_OTHERS] = [-1, -1]; // In place of a first group, and of a second.
const SELECTS = ["column", "group", "other"];

// Each side of a comparison has a `title`, a `name`, its `groups`, a `size`, and the `cell` of any topic.
function sideOf(table, at, title) {
  const groups = table.groups?.[at] ?? [at];
  return { title, name: table.labels[at], groups, size: table.sizes[at], cell: (topic) => cellOf(table, topic, at) };
}

function allBut(column, at, title) {
  if (column.labels.length === 2) return sideOf(column, 1 - at, say`Commoner ${where(column, 1 - at)}`);
  const others = (values) => sum(values) - values[at];
  const size = others(column.sizes);
  const cell = ({ id }) => {
    const count = others(column.counts[id]);
    return { size, count, share: count / size, mentions: others(column.mentions[id]) / size };
  };
  return { title, name: "all others", groups: [...column.labels.keys()].filter((each) => each !== at), size, cell };
}

function where(column, at) {
  if (at === column.rest) return say`in ${column.labels[at]} of ${column.name}`;
  return say`where ${column.name} is ${column.labels[at]}`;
}

const isRating = (name) => /rating|\bstars?\b/i.test(name.replaceAll("_", " "));

function trendTitles({ name, isTime }) {
  if (isTime) return [["Rising"], ["Falling"]];
  if (isRating(name)) return [["Commoner at high ratings"], ["Commoner at low ratings"]];
  return [say`Commoner where ${name} is high`, say`Commoner where ${name} is low`];
}

function contrastOf(column, first, second) {
  const side = (at) => sideOf(column, at, say`Commoner ${where(column, at)}`);
  if (first === TREND) {
    return { sides: trendTitles(column).map((title, at) => sideOf(column.halves, 1 - at, title)), lists: column.trend };
  }
  if (second === ALL_OTHERS) {
    const others = allBut(column, first, say`Rarer ${where(column, first)}`);
    return { sides: [side(first), others], lists: column.againstRest[first] };
  }
  const lists = column.pairs[Math.max(first, second)]?.[Math.min(first, second)];
  return { sides: [side(first), side(second)], lists: lists && (first > second ? lists : [1, 0, 2].map((at) => lists[at])) };
}

// The topics are `commoner` on one of the sides, whose figures the bars show. `own` is that whose figures come first.
function differenceList(commoner, ids, overstated, own, other) {
  const sizeOf = (id) => commoner.cell(topics[id])[overstated.has(id) ? "mentions" : "share"];
  const most = Math.max(...ids.map(sizeOf)) || 1;
  const cells = (...parts) => element("div", { class: "cells" }, ...parts);
  const shareIn = (cell) => twoLines([figureOf(cell)], ["low" in cell ? interval(cell) : ""]);
  const row = (id) => {
    const [topic, here, there] = [topics[id], own.cell(topics[id]), other.cell(topics[id])];
    const mentions = mentionsIn(here);
    const shares = overstated.has(id) ? [element("div", { class: "overstated quiet" }, "Quote the mentions*")] : [here, there].map(shareIn);
    const figures = cells(...shares, twoLines([overstated.has(id) ? element("b", {}, mentions) : mentions], [`against ${mentionsIn(there)}`]));
    const open = () => follow(topic, { column: Number(byId("column").value), groups: commoner.groups, name: commoner.name });
    return bar(sizeOf(id) / most, topic.hue, [dot(topic), nameOf(topic), figures], open);
  };
  const sized = (side) => say`${side.name} (${counted(side.size, "document")})${isTiny(side) ? [" ", tinyTag()] : []}`;
  const note = element("p", { class: "sides quiet" }, ...say`${sized(own)} against ${sized(other)}`);
  const titles = cells(...[own.name, other.name, "mentions"].map((text) => element("div", {}, element("bdi", {}, text))));
  titles.classList.add("titles", "quiet");
  titles.hidden = !ids.length;
  const list = ids.length
    ? longList({ class: "bars" }, ids, DIFFERENCES_AT_FIRST, row, `Show all ${whole(ids.length)} topics`)
    : element("p", {}, [own, other].some(isTiny) ? "No topic. So few documents can show little." : "No topic, beyond what chance and length would give.");
  const footnote = element("p", { class: "quiet note" }, "* These shares are not given, since they differ over twice as much as the mentions do.");
  footnote.hidden = !ids.some((id) => overstated.has(id));
  return element("div", {}, element("h3", {}, ...commoner.title), note, titles, list, footnote);
}

function drawDifferences(column, first, second) {
  const { sides: [own, other], lists } = contrastOf(column, first, second);
  if (!lists) {
    const why = "This page has no room for every pair of so many groups. For these two, run noisyor compare with --between.";
    return byId("differences").replaceChildren(element("p", {}, why));
  }
  const overstated = new Set(lists[2]);
  const isRarer = !("low" in other.cell(topics[0]));
  byId("differences").replaceChildren(
    differenceList(own, lists[0], overstated, own, other),
    differenceList(other, lists[1], overstated, ...(isRarer ? [own, other] : [other, own])),
  );
}

// What the reader has chosen, and which of the lists they have unfolded.
function comparison() {
  const unfolded = [...byId("differences").querySelectorAll("ul")].map((list) => !list.querySelector("button.more"));
  return [...SELECTS.map((id) => Number(byId(id).value)), unfolded];
}

function compare([columnAt, first, second = ALL_OTHERS, unfolded = []]) {
  const column = columns[columnAt];
  const option = (value, text) => element("option", { value }, text);
  const groups = (skipped) => column.labels.flatMap((label, at) => {
    const size = `${whole(column.sizes[at])}${isTiny({ size: column.sizes[at] }) ? ", tiny" : ""}`;
    return at === skipped ? [] : [option(at, `\u2068${label}\u2069 (${size})`)];
  });
  const largest = column.sizes.indexOf(Math.max(...column.sizes.slice(0, column.rest ?? undefined)));
  // A few numbers may be only the codes of classes.
  first ??= column.trend && (isCourse(column) || isRating(column.name)) ? TREND : largest;
  const trend = column.trend ? [option(TREND, column.isTime ? "what rises and falls" : "high against low")] : [];
  byId("group").replaceChildren(...trend, ...groups());
  byId("other").replaceChildren(option(ALL_OTHERS, "all others"), ...groups(first));
  byId("other").parentElement.hidden = first === TREND || column.labels.length === 2;
  const chosen = [columnAt, first, second === first ? ALL_OTHERS : second];
  SELECTS.forEach((id, at) => (byId(id).value = chosen[at]));
  drawDifferences(column, chosen[1], chosen[2]);
  byId("differences").querySelectorAll("ul").forEach((list, at) => unfolded[at] && list.querySelector("button.more")?.click());
}

function startDifferences() {
  for (const id of ["groups", "to-groups"]) byId(id).hidden = false;
  byId("column").append(...columns.map(({ name }, value) => element("option", { value }, name)));
  SELECTS.forEach((id, at) => byId(id).addEventListener("change", () => compare(comparison().slice(0, at ? 3 : 1))));
  byId("to-groups").addEventListener("click", () => navigate(() => {
    byId("groups-title").focus({ preventScroll: true });
    byId("groups").scrollIntoView();
  }));
  compare([0]);
}
