// From what was typed to topics: by the vocabulary's words, by a phrase, by name or by number.

const MOST_TERMS = 12;
const MOST_GUESSES = 30; // Of the words that a fragment may stand for.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;
// Accents, Hebrew's and Arabic's vowel signs, and the stroke that stretches an Arabic word.
const OPTIONAL = /[\u0300-\u036f\u0591-\u05bd\u0640\u064b-\u065f\u0670]/g;
const ALIKE = { "ة": "ه", "ى": "ي", "ی": "ي", "ک": "ك", "ς": "σ", "ı": "i", "ß": "ss" };
const folded = (text) =>
  text.normalize("NFKD").replace(OPTIONAL, "").toLowerCase().replace(/[ةىیکςıß]/g, (letter) => ALIKE[letter]);
const spaced = (text) => folded(text).replace(/[^\p{L}\p{M}\p{N}]+/gu, " ");
const bare = (text) => spaced(text).trim();
const textOf = (quote) => quote.parts.map((part) => (typeof part === "string" ? part : part[0])).join("");
let spellings = null; // Made at the first search: the columns that each stands for.

function prepareSearch() {
  spellings = new Map();
  for (const [spelling, word] of [...words.map((each, at) => [each, at]), ...content.forms]) {
    for (const key of new Set([spelling, spelling.toLowerCase(), bare(spelling)])) {
      spellings.set(key, [...new Set(spellings.get(key)).add(word)]);
    }
  }
}

// Where a phrase stands in a bare text, as whole words if its script has spaces.
function placesOf(phrase, text) {
  const isEdge = (inner, outer) => !outer || outer === " " || UNSPACED.test(inner + outer);
  const places = [];
  for (let at = text.indexOf(phrase); at >= 0; at = text.indexOf(phrase, at + 1)) {
    if (isEdge(phrase[0], text[at - 1]) && isEdge(phrase.at(-1), text[at + phrase.length])) places.push(at);
  }
  return places;
}

// Only where the vocabulary lacks a word do longer ones stand in for it. If the documents show it
// to be a whole word, only phrases do.
function guessesFor(typed, isWhole) {
  const ways = [
    ["part of", (spelling) => spelling.includes(" ") && placesOf(typed, spelling).length],
    ["the start of", (spelling) => spelling.startsWith(typed)],
    ["part of", (spelling) => /\P{sc=Latin}/u.test(typed) && spelling.includes(typed)],
  ];
  for (const [how, fits] of ways.slice(0, isWhole && !UNSPACED.test(typed) ? 1 : undefined)) {
    const found = new Set([...spellings].flatMap(([spelling, own]) => (fits(spelling) ? own : [])));
    const commonest = [...found].sort((a, b) => content.counts[b] - content.counts[a]);
    if (found.size) return { how, words: commonest.slice(0, MOST_GUESSES) };
  }
  return { words: [] };
}

// From left to right, the longest run of pieces that the vocabulary has. A piece is a word or,
// in a script without spaces, a letter.
function termsOf(query, isWhole) {
  const negated = folded(query).replace(/^\S+n['’]t /, "not ");
  const exact = spellings.get(query) ?? spellings.get(query.toLowerCase()) ?? spellings.get(negated);
  if (exact) return [{ typed: query, words: exact }];
  const pieces = bare(query).split(" ").filter(Boolean).flatMap((word) => {
    const letters = word.split(new RegExp(`(${UNSPACED.source}\\p{M}*)`, "u")).filter(Boolean);
    return letters.map((text, at) => ({ text, before: at ? "" : " " }));
  }).slice(0, 5 * MOST_TERMS);
  const typedOf = (run) => run.map(({ before, text }) => before + text).join("").trim();
  const known = (typed) => spellings.get(typed) ?? spellings.get(typed.replaceAll(" ", ""));
  const terms = [];
  for (let first = 0, stop; first < pieces.length; first = stop) {
    for (stop = pieces.length; stop > first + 1 && !known(typedOf(pieces.slice(first, stop))); ) stop -= 1;
    const typed = typedOf(pieces.slice(first, stop));
    const continues = !known(typed) && !pieces[first].before && !terms.at(-1).words;
    if (continues) terms.at(-1).typed += typed;
    else terms.push({ typed, words: known(typed) });
  }
  // Beside other words, an unknown one is more likely a stop word than a fragment.
  const guessed = (term) => (terms.length > 1 ? { words: [] } : guessesFor(term.typed, isWhole));
  return terms.slice(0, MOST_TERMS).map((term) => (term.words ? term : { ...term, ...guessed(term) }));
}

const topicsOf = (quote) => quote.topics.map(([id]) => topics[id]);
const causedBy = (topic, quote) => quote.parts.filter((part) => typeof part !== "string" && part[1] === topic.id);

// That which brought the phrase's words, or else most of the document's.
function homeOf(quote, phrase) {
  const claim = (topic) => {
    const caused = causedBy(topic, quote);
    return caused.length * (caused.some(([text]) => bare(text) && placesOf(bare(text), phrase).length) ? 1000 : 1);
  };
  return topicsOf(quote).sort((a, b) => claim(b) - claim(a))[0];
}

// `matches` has, for each topic in order, why it matches. `quotes` are those with the phrase.
function findTopics(query) {
  if (!spellings) prepareSearch();
  const numbered = topics[/^#?(\d+)$/.exec(query)?.[1]];
  const [phrase, matches] = [numbered && query.startsWith("#") ? "" : bare(query), new Map()];
  const hasPhrase = (quote) => placesOf(phrase, (quote.bare ??= spaced(textOf(quote)))).length;
  const withPhrase = phrase ? (quoted?.documents ?? []).filter(hasPhrase) : [];
  const terms = phrase || spellings.has(query) ? termsOf(query, withPhrase.length > 0) : [];
  const matchOf = (topic) =>
    matches.get(topic) ?? matches.set(topic, { topic, words: [], score: 0, nQuotes: 0 }).get(topic);
  for (const term of terms) {
    const entries = term.words.flatMap((word) => content.index[word].map(([id, count]) => ({ id, word, count })));
    const [total, seen] = [sum(term.words.map((word) => content.counts[word])), new Set()];
    for (const { id, word, count } of entries.sort((a, b) => b.count - a.count)) {
      if (seen.has(id) || topics[id].isLone) continue;
      seen.add(id);
      matchOf(topics[id]).words.push({ word, count });
      // The cosine of the word's documents and the topic's, so neither a vast topic nor a tiny one wins by its size.
      matchOf(topics[id]).score += count / Math.sqrt(total * topics[id].having || 1);
    }
  }
  const isOneWord = terms.length === 1 && matches.size && !terms[0].how;
  const quotes = terms.length === 1 && matches.size ? [] : withPhrase;
  for (const quote of quotes) matchOf(homeOf(quote, phrase)).nQuotes += 1;
  for (const topic of topics) {
    // Names have phrases that the vocabulary lacks, and themes are not in the index.
    const isByName = (topic.layer > 1 || terms.length > 1) && topic.kind !== "unused" && !topic.isLone;
    if (topic.isNamed && folded(query) && folded(topic.name).includes(folded(query))) matchOf(topic).byName = true;
    else if (isByName && phrase && placesOf(phrase, bare(topic.name)).length) matchOf(topic).byName = true;
  }
  if (numbered?.words.length) matchOf(numbered).byNumber = true;
  const hasAll = (match) => terms.length > 1 && match.words.length === terms.length;
  const keys = (match) => [
    Boolean(match.byNumber && !isOneWord),
    Boolean(match.byName && match.topic.isNamed),
    Boolean(match.byName && match.topic.layer === 1),
    match.nQuotes > 0,
    hasAll(match) ? match.score : 0,
    match.nQuotes,
    match.score,
  ];
  const order = (a, b) => keys(b).map((key, at) => key - keys(a)[at]).find(Boolean) ?? 0;
  const ranked = [...matches.values()].sort(order).map((match) => [match.topic, match]);
  return { query, terms, phrase, isOneWord, quotes: new Set(quotes), matches: new Map(ranked) };
}
