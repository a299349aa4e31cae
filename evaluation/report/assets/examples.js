// Example documents, with each word in the colour of the topic that caused it.

const QUOTES_AT_FIRST = 3;
const MOST_QUOTES = 12; // No topic has more of its own, so each can be reached without a search.
const HUE_STEPS = [0, 180, 65, 270, 125, 225]; // From the chosen topic's. More cannot be told apart.

// The topics on in a document that lead down from one of them.
function familyOf(topic, on, family = new Set()) {
  family.add(topic);
  for (const link of topic.children) {
    const counts = on.has(link.topic) && link.chance >= content.leastLink;
    if (counts && !family.has(link.topic)) familyOf(link.topic, on, family);
  }
  return family;
}

// A document's first few topics each get a hue: the one that they had before, if it is free.
function coloursOf(ranked, steps) {
  const coloured = ranked.slice(0, HUE_STEPS.length);
  const taken = new Map();
  const take = (topic, step) => {
    if (step !== undefined && ![...taken.values()].includes(step)) taken.set(topic, step);
  };
  for (const topic of coloured) take(topic, steps.get(topic));
  for (const topic of coloured) {
    const unused = HUE_STEPS.filter((step) => ![...steps.values()].includes(step));
    for (const step of [...unused, ...HUE_STEPS]) if (!taken.has(topic)) take(topic, step);
    if (!steps.has(topic)) steps.set(topic, taken.get(topic));
  }
  return (topic) => ({
    "--hue": view.chosen.hue + (taken.get(topic) ?? 0),
    "--chroma": taken.has(topic) ? 0.07 : 0,
  });
}

function sourceOf({ document: place, values }) {
  const facts = values.flatMap((value, at) => (value ? say` · ${quoted.columns[at]}: ${value}` : []));
  return element("footer", { class: "source quiet" }, ...say`Document ${whole(place + 1)} of ${quoted.source}`, ...facts);
}

// For each of the text's characters, whether it belongs to one of the bare phrases.
function soughtIn(text, phrases) {
  const isSought = new Array(text.length).fill(false);
  let [plain, origins, at] = ["", [], 0];
  for (const letter of phrases.length ? text : "") {
    const piece = spaced(letter).replace(plain.endsWith(" ") ? /^ / : "", "");
    plain += piece;
    origins.push(...new Array(piece.length).fill(at));
    at += letter.length;
  }
  for (const phrase of phrases) {
    for (const first of placesOf(phrase, plain)) {
      isSought.fill(true, origins[first], origins[first + phrase.length] ?? text.length);
    }
  }
  return isSought;
}

// A part of a text, with what was searched for in bold.
function withSought(text, isSought) {
  const nodes = [];
  for (let first = 0, stop; first < text.length; first = stop) {
    stop = (isSought.indexOf(!isSought[first], first) + 1 || text.length + 1) - 1;
    nodes.push(isSought[first] ? element("b", { class: "sought" }, text.slice(first, stop)) : text.slice(first, stop));
  }
  return nodes;
}

function drawQuote(quote, steps, phrases) {
  const { topics: found, parts } = quote;
  const isSought = soughtIn(textOf(quote), phrases);
  const on = new Map(found.map(([id, chance]) => [topics[id], chance]));
  const caused = (topic) => causedBy(topic, quote).length;
  const rank = (topic) => (topic === view.chosen ? parts.length + 1 : caused(topic));
  const ranked = [...on.keys()].filter(rank).sort((a, b) => rank(b) - rank(a));
  const colour = coloursOf(ranked, steps);
  const marks = [];
  const text = parts.flatMap((part) => {
    const own = typeof part === "string" ? part : part[0];
    const nodes = withSought(own, isSought.splice(0, own.length));
    if (own === part) return nodes;
    const topic = topics[part[1]];
    const attributes = {
      class: topic === view.chosen ? "own" : "",
      style: colour(topic),
      title: `${plainNameOf(topic)}: topic ${topic.id}`,
      on: { click: () => follow(topic) },
    };
    marks.push({ topic, node: element("mark", attributes, ...nodes) });
    return marks.at(-1).node;
  });
  const isolate = (topic) => {
    const shown = topic && familyOf(topic, on);
    for (const mark of marks) mark.node.classList.toggle("dim", shown?.has(mark.topic) === false);
  };
  const chips = ranked.map((topic) => {
    const [enter, leave] = [() => isolate(topic), () => isolate(null)];
    const attributes = {
      class: `chip${caused(topic) ? "" : " plain"}${topic === view.chosen ? " own" : ""}`,
      style: colour(topic),
      title: `The chance that this document has topic ${topic.id} is ${roughly(on.get(topic))}`,
      on: { click: () => follow(topic), focus: enter, mouseenter: enter, blur: leave, mouseleave: leave },
    };
    return element("li", {}, element("button", attributes, nameOf(topic)));
  });
  return element(
    "article",
    { class: "card quote", tabindex: -1 },
    element("p", theirs, ...text),
    element("ul", {}, ...chips),
    sourceOf(quote),
  );
}

// The words of the search that the topic was found by, or that the topics inside it were.
function soughtWords(topic) {
  const own = view.search?.matches.get(topic)?.words.map(({ word }) => word) ?? [];
  return [...new Set([...own, ...topic.inside.flatMap(soughtWords)])];
}

// The topic's best. After a search, those that have the phrase come first, and then its words.
// After a comparison, those of the side on which it is commoner do.
function examplesOf(topic, sought) {
  const best = quoted.best[topic.id].map((place) => quoted.documents[place]);
  const hasTopic = (quote) => quote.topics.some(([id]) => id === topic.id);
  const hasPhrase = (quote) => view.search?.quotes.has(quote);
  const held = (quote) => sought.filter((word) => quote.words.includes(word));
  const isOfSide = (quote) => view.side?.groups.includes(quote.groups[view.side.column]);
  const richness = (quote) => causedBy(topic, quote).length / (quote.words.length + 20);
  const merit = (quote) => (hasPhrase(quote) ? 100 : 0) + held(quote).length + (best.includes(quote) + richness(quote)) / 10;
  const wanted = quoted.documents.filter((quote) => hasPhrase(quote) || held(quote).length || isOfSide(quote));
  const first = wanted.filter(hasTopic).sort((a, b) => merit(b) - merit(a)).slice(0, MOST_QUOTES);
  const either = (some) => listed(some.slice(0, NAMED_GUESSES).map((word) => inQuotes(words[word])), "or");
  let note = [];
  if (view.side) {
    const side = say`${columns[view.side.column].name}: ${view.side.name}`;
    note = first.length ? say`Those with ${side} come first.` : say`None that this page quotes has ${side}.`;
  } else if (first.some(hasPhrase)) note = say`Those with ${inQuotes(view.search.query)} come first.`;
  else if (first.length) note = say`Those with ${either([...new Set(first.flatMap(held))])} come first.`;
  else if (sought.length) note = say`None of the documents that this page quotes has both the topic and ${either(sought)}.`;
  return { quotes: [...new Set([...first, ...best])].slice(0, MOST_QUOTES), note };
}

function whyNoExamples() {
  if (nQuoted) return "This topic has no example.";
  const elsewhere = " The report.html in the run’s folder has all that this copy leaves out.";
  return `This copy of the report quotes no documents.${content.hasPrivatePart && !quoted ? elsewhere : ""}`;
}

function drawExamples() {
  const sought = soughtWords(view.chosen);
  const { quotes, note } = nQuoted ? examplesOf(view.chosen, sought) : { quotes: [], note: [] };
  const shown = quotes.slice(0, view.allQuotes ? undefined : QUOTES_AT_FIRST);
  const forms = sought.length ? content.forms.filter(([, word]) => sought.includes(word)) : [];
  const spelt = [...sought.map((word) => words[word]), ...forms.map(([form]) => form)].map(bare);
  const phrasesOf = (quote) => (view.search?.quotes.has(quote) ? [view.search.phrase] : spelt.filter(Boolean));
  const steps = new Map(); // The map's hues repeat within a family, so documents have their own.
  byId("quotes").replaceChildren(...shown.map((quote) => drawQuote(quote, steps, phrasesOf(quote))));
  byId("more-quotes").hidden = shown.length === quotes.length;
  byId("more-quotes").textContent = `Show all ${quotes.length} examples`;
  const legend = quotes.length ? "Words have their topic’s colour." : whyNoExamples();
  byId("examples-note").replaceChildren(...note, " ", legend);
}

function showAllExamples() {
  view.allQuotes = true;
  drawExamples();
  byId("quotes").children[QUOTES_AT_FIRST].focus();
}
