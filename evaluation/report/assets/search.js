// Finding topics by any word of the vocabulary, by name or by number.

const MOST_RESULTS = 30;
const LEAST_SCORE = 0.04; // Of the best. Most words have faint edges from many topics.
const OF_A_THEME = 0.6; // What a theme, or background, counts beside a topic.
const folded = (text) =>
  text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase().replaceAll("\u0131", "i");
const bare = (text) => folded(text).replace(/[^\p{L}\p{M}\p{N}]+/gu, " ").trim();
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
  const spellings = [...words.map((word, column) => [word, column]), ...content.forms];
  return { causes, spellings: spellings.map(([word, column]) => [folded(word), bare(word), column]) };
}

// How well a term matches a spelling: whole, as a word of a phrase, or as its start.
function fit(term, exact, plain) {
  if (exact === term) return 1;
  if (plain === term) return 0.9;
  if (plain.includes(" ") && ` ${plain} `.includes(` ${term} `)) return 0.35;
  return plain.startsWith(term) ? 0.3 : 0;
}

function matchesOf(term) {
  const found = new Map();
  const offer = (topic, score, reason, word = null) => {
    if (score > (found.get(topic)?.score ?? 0)) found.set(topic, { score, reason, word });
  };
  for (const [exact, plain, word] of searchable.spellings) {
    const closeness = fit(term, exact, plain);
    for (const [id, chance, bonus = 0] of closeness ? searchable.causes[word] : []) {
      const weight = topics[id].kind === "topic" && topics[id].layer === 1 ? 1 : OF_A_THEME;
      const reason = () => `${words[word]} ${percent(chance)}`;
      offer(topics[id], (chance + bonus) * closeness * weight, reason, word);
    }
  }
  for (const topic of topics) {
    if (topic.isNamed && folded(topic.name).includes(term)) offer(topic, 3, () => "its name");
  }
  return found;
}

// The query as it stands, as a phrase and as one word, and then its words.
function termsOf(query) {
  const parts = bare(query).split(" ").filter(Boolean).slice(0, 12);
  const negated = folded(query).replace(/^\S+n['\u2019]t /, "not ");
  const wholes = [folded(query), negated, parts.join(" "), parts.join("")];
  const known = wholes.find((term) => searchable.spellings.some(([exact]) => exact === term));
  if (known) return [known];
  return parts.length > 1 ? parts.filter((part) => part.length > 1 || part > "\u2e7f") : parts;
}

function findTopics(query) {
  searchable ??= prepareSearch();
  const totals = new Map();
  for (const term of new Set(termsOf(query))) {
    for (const [topic, { score, reason, word }] of matchesOf(term)) {
      const total = totals.get(topic) ?? { topic, score: 0, reasons: [], word };
      totals.set(topic, { ...total, score: total.score + score, reasons: [...total.reasons, reason] });
    }
  }
  const topic = topics[/^#?(\d+)$/.exec(query)?.[1]];
  if (topic?.words.length) {
    totals.set(topic, { topic, score: 4, reasons: [() => `topic ${topic.id}`], word: null });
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
    : `No topic has “${query}”. Try another word: very common and very rare ones are left out.`;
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

// A search is one step of the history, however many keys it takes.
function onSearchInput() {
  if (history.state?.isSearch) return search();
  navigate(search, { isSearch: true });
}

function searchFor(word) {
  navigate(() => {
    byId("search").value = word;
    byId("search").focus();
    search();
  }, { isSearch: true });
}

function pick(place) {
  const { topic, word } = results[place];
  navigate(() => {
    choose(topic, word);
    byId("name").focus();
  });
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
  else if (event.key === "Escape") {
    byId("search").value = "";
    search();
  } else return;
  event.preventDefault();
}
