// Finding topics by any word of the vocabulary, by name or by number.

const MOST_RESULTS = 30;
const LEAST_SCORE = 0.04; // Of the best. Most words have faint edges from many topics.
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
let searchable = null; // Made at the first search.
let results = [];
let active = 0;

function prepareSearch() {
  // A topic scores well if the word is near its head, and not merely likely under it.
  const causes = content.index;
  for (const topic of topics) {
    topic.words.forEach(([word, chance], place) => {
      causes[word].push([topic.id, chance, 2 / (2 + place)]);
    });
  }
  return { causes, words: words.map(folded) };
}

function matchesOf(term) {
  const found = new Map();
  const offer = (topic, score, reason) => {
    if (score > (found.get(topic)?.score ?? 0)) found.set(topic, { score, reason });
  };
  searchable.words.forEach((spelling, word) => {
    if (!spelling.startsWith(term)) return;
    for (const [id, chance, bonus = 0] of searchable.causes[word]) {
      const score = (chance + bonus) * (spelling === term ? 1 : 0.3);
      offer(topics[id], score, () => `${words[word]} ${percent(chance)}`);
    }
  });
  for (const topic of topics) {
    if (topic.isNamed && folded(topic.name).includes(term)) offer(topic, 3, () => "its name");
  }
  const numbered = topics[/^#?(\d+)$/.exec(term)?.[1]];
  if (numbered?.words.length) offer(numbered, 4, () => `topic ${numbered.id}`);
  return found;
}

function findTopics(query) {
  searchable ??= prepareSearch();
  const totals = new Map();
  const terms = folded(query).split(/[\s,]+/).filter(Boolean).slice(0, 12);
  for (const term of new Set(terms)) {
    for (const [topic, { score, reason }] of matchesOf(term)) {
      const total = totals.get(topic) ?? { topic, score: 0, reasons: [] };
      totals.set(topic, { topic, score: total.score + score, reasons: [...total.reasons, reason] });
    }
  }
  const ranked = [...totals.values()].sort((a, b) => b.score - a.score);
  return ranked.filter((result) => result.score >= LEAST_SCORE * Math.min(ranked[0].score, 1));
}

function search() {
  const query = byId("search").value.trim();
  const all = query ? findTopics(query) : [];
  results = all.slice(0, MOST_RESULTS);
  view.matches = query ? new Set(results.map((result) => result.topic)) : null;
  const rows = results.map(({ topic, reasons }, place) =>
    element(
      "li",
      { id: `result-${place}`, role: "option", on: { click: () => pick(place) } },
      dot(topic),
      clipped(topic.name),
      element("span", { class: "quiet clip" }, reasons.map((reason) => reason()).join(", ")),
    ),
  );
  byId("results").replaceChildren(...rows);
  byId("found").textContent = all.length
    ? `${all.length > rows.length ? `The best ${rows.length} of ` : ""}${counted(all.length, "topic")}`
    : `No topic has “${query}”. Stop words and rare words are not in the vocabulary.`;
  showResults(Boolean(query));
  activate(0);
  markTiles();
}

function showResults(shown) {
  byId("dropdown").hidden = !shown;
  byId("search").setAttribute("aria-expanded", shown);
}

function activate(place) {
  active = place;
  const rows = [...byId("results").children];
  rows.forEach((row, each) => row.setAttribute("aria-selected", each === place));
  rows[place]?.scrollIntoView({ block: "nearest" });
  byId("search").setAttribute("aria-activedescendant", rows[place]?.id ?? "");
}

function searchFor(word) {
  byId("search").value = word;
  byId("search").focus();
  search();
}

function pick(place) {
  follow(results[place].topic);
}

function endSearch() {
  showResults(false);
  view.matches = null;
  markTiles();
}

function onSearchKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || byId("dropdown").hidden) return;
  if (step && results.length) activate((active + step + results.length) % results.length);
  else if (event.key === "Enter" && results.length) pick(active);
  else if (event.key === "Escape") searchFor("");
  else return;
  event.preventDefault();
}
