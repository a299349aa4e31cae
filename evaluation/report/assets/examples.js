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
function coloursOf(listed, steps) {
  const coloured = listed.slice(0, HUE_STEPS.length);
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
  const facts = values.map((value, at) => value && `${quoted.columns[at]}: ${value}`);
  const where = `Document ${whole(place + 1)} of ${quoted.source}`;
  return element("footer", { class: "source quiet" }, [where, ...facts].filter(Boolean).join(" · "));
}

function drawQuote(quote, steps) {
  const { topics: found, parts } = quote;
  const on = new Map(found.map(([id, chance]) => [topics[id], chance]));
  const caused = (topic) => parts.filter((part) => part[1] === topic.id).length;
  const rank = (topic) => (topic === view.chosen ? parts.length + 1 : caused(topic));
  const listed = [...on.keys()].filter(rank).sort((a, b) => rank(b) - rank(a));
  const colour = coloursOf(listed, steps);
  const marks = [];
  const text = parts.map((part) => {
    if (typeof part === "string") return part;
    const topic = topics[part[1]];
    const attributes = {
      class: topic === view.chosen ? "own" : "",
      style: colour(topic),
      title: `${topic.name} (topic ${topic.id})`,
      on: { click: () => follow(topic) },
    };
    marks.push({ topic, node: element("mark", attributes, part[0]) });
    return marks.at(-1).node;
  });
  const isolate = (topic) => {
    const shown = topic && familyOf(topic, on);
    for (const mark of marks) mark.node.classList.toggle("dim", shown?.has(mark.topic) === false);
  };
  const chips = listed.map((topic) => {
    const [enter, leave] = [() => isolate(topic), () => isolate(null)];
    const attributes = {
      class: `chip${caused(topic) ? "" : " plain"}${topic === view.chosen ? " own" : ""}`,
      style: colour(topic),
      title: `The chance that this document has topic ${topic.id} is ${percent(on.get(topic))}`,
      on: { click: () => follow(topic), focus: enter, mouseenter: enter, blur: leave, mouseleave: leave },
    };
    return element("li", {}, element("button", attributes, clipped(topic.name)));
  });
  return element(
    "article",
    { class: "card quote", tabindex: -1 },
    element("p", { dir: "auto" }, ...text),
    element("ul", {}, ...chips),
    sourceOf(quote),
  );
}

// The topic's best. After a search, those that have the word come first.
function examplesOf(topic, word) {
  const best = quoted.best[topic.id].map((place) => quoted.documents[place]);
  const hasTopic = (quote) => quote.topics.some(([id]) => id === topic.id);
  const richness = (quote) => quote.parts.filter((part) => part[1] === topic.id).length / (quote.words.length + 20);
  const withWord = quoted.documents.filter((quote) => quote.words.includes(word));
  const both = withWord.filter(hasTopic).sort((a, b) => richness(b) - richness(a));
  const first = both.length ? both : withWord.slice(0, 1);
  const notes = [];
  if (both.length) notes.push(`First, those with “${words[word]}”.`);
  else if (first.length) notes.push(`The first has “${words[word]}”, but not this topic.`);
  else if (word !== null) notes.push(`None of the quoted documents has “${words[word]}”.`);
  const quotes = [...new Set([...first, ...best])].slice(0, MOST_QUOTES);
  notes.push(
    quotes.length
      ? "Each word has the colour of the topic that brought it. Point at a topic to see its words alone."
      : "This topic has no example.",
  );
  return { quotes, note: notes.join(" ") };
}

function drawExamples() {
  const { quotes, note } = nQuoted
    ? examplesOf(view.chosen, view.word)
    : { quotes: [], note: "This copy of the report quotes no documents." };
  const shown = quotes.slice(0, view.allQuotes ? undefined : QUOTES_AT_FIRST);
  const steps = new Map(); // The map's hues repeat within a family, so documents have their own.
  byId("quotes").replaceChildren(...shown.map((quote) => drawQuote(quote, steps)));
  byId("more-quotes").hidden = shown.length === quotes.length;
  byId("more-quotes").textContent = `Show all ${quotes.length} examples`;
  byId("examples-note").textContent = note;
}

function showAllExamples() {
  view.allQuotes = true;
  drawExamples();
  byId("quotes").children[QUOTES_AT_FIRST].focus();
}
