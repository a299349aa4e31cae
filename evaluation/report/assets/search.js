// The search box, and its list of results.

const MOST_RESULTS = 30;
const NAMED_GUESSES = 3;
let results = [];
let active = 0;

const inQuotes = (text) => say`“${text}”`;

// The reader must know what was looked for, wherever that is not what they typed.
function accountOf({ query, terms, isOneWord, quotes, matches }) {
  const [known, unknown] = [true, false].map((has) => terms.filter((term) => term.words.length > 0 === has));
  const typed = (some, conjunction) => listed(some.map((term) => inQuotes(words[term.words[0]] ?? term.typed)), conjunction);
  if (!matches.size && !known.length) {
    return say`No topic has ${inQuotes(query)}. Try another word: very common and very rare ones are left out.`;
  }
  const parts = [];
  if (quotes.size) parts.push(say`${inQuotes(query)} is in ${counted(quotes.size, "quoted document")}.`);
  else if (terms.length > 1 && nQuoted) parts.push(say`No quoted document has the phrase ${inQuotes(query)}.`);
  if (terms.length > 1 && known.length) {
    parts.push(say`${quotes.size ? "Also searched" : "Searched"} for ${typed(known)}${known.length > 1 ? ", each by itself" : " alone"}.`);
    if (unknown.length) parts.push(say`The model leaves out ${typed(unknown)}, as too common or too rare.`);
  } else if (known[0]?.how) {
    const { how, words: found } = known[0];
    const names = found.slice(0, NAMED_GUESSES).map((word) => inQuotes(words[word]));
    if (found.length > names.length) names.push([counted(found.length - names.length, "other")]);
    parts.push(say`The model has no word ${inQuotes(query)}, so it was taken as ${how} ${listed(names)}.`);
  } else if (unknown.length) {
    parts.push(["The model leaves it out, as too common or too rare."]);
  } else if (known.length) {
    const each = (word) => say`${inQuotes(words[word])} is in ${counted(content.counts[word], "document")}`;
    parts.push(say`${listed(known[0].words.map(each))}${isOneWord ? ". Here are the topics that bring it, the closest first, with how many of those each has." : ", and no topic brings it."}`);
  }
  if (matches.size > MOST_RESULTS) parts.push([`Here are the best ${MOST_RESULTS} of ${whole(matches.size)} topics.`]);
  return parts.flatMap((part) => [...part, " "]);
}

function reasonsOf({ topic, words: found, nQuotes, byName, byNumber }, isPlain) {
  const reasons = found.map(({ word, count }) =>
    isPlain ? [`${whole(count)} of its ${whole(topic.having)}`] : say`${words[word]} in ${whole(count)}`,
  );
  if (nQuotes) reasons.unshift([`in ${counted(nQuotes, "example")}`]);
  if (byName) reasons.unshift([topic.layer > 1 ? "a theme’s name" : "its name"]);
  if (byNumber) reasons.unshift([`topic ${topic.id}`]);
  return reasons.map((reason) => element("div", {}, ...reason));
}

function readBox() {
  const query = byId("search").value.trim();
  if (query !== view.search?.query) view.search = query ? findTopics(query) : null;
  if (query) view.side = null;
}

function search() {
  readBox();
  results = [...(view.search?.matches.values() ?? [])].slice(0, MOST_RESULTS);
  const isPlain = view.search?.isOneWord && view.search.terms[0].words.length === 1;
  const rows = results.map((match, place) =>
    element(
      "li",
      { id: `result-${place}`, role: "option", on: { click: () => pick(place) } },
      dot(match.topic),
      nameOf(match.topic),
      element("div", { class: "quiet reasons" }, ...reasonsOf(match, isPlain)),
    ),
  );
  byId("results").replaceChildren(...rows);
  byId("found").replaceChildren(...(view.search ? accountOf(view.search) : []));
  showResults(Boolean(view.search));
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
  if (history.state?.isSearch) search();
  else navigate(search, { isSearch: true });
  if (!view.search) drawExamples();
}

function searchFor(word) {
  navigate(() => {
    byId("search").value = word;
    byId("search").focus();
    search();
  }, { isSearch: true });
}

function pick(place) {
  navigate(() => {
    choose(results[place].topic);
    focusTopic();
  });
}

function endSearch() {
  byId("search").value = "";
  search();
}

function onSearchKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || byId("dropdown").hidden) return;
  if (step && results.length) activate((active + step + results.length) % results.length);
  else if (event.key === "Enter" && results.length) pick(active);
  else if (event.key === "Escape") {
    endSearch();
    drawExamples();
  } else return;
  event.preventDefault();
}
