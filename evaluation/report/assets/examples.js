// Example documents, with each word in the colour of the topic that caused it.

const QUOTES_AT_FIRST = 3;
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

function drawQuote({ row, topics: found, parts }, steps) {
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
      title: `Topic ${topic.id} is on with probability ${percent(on.get(topic))}`,
      on: { click: () => follow(topic), focus: enter, mouseenter: enter, blur: leave, mouseleave: leave },
    };
    return element("li", {}, element("button", attributes, clipped(topic.name)));
  });
  return element(
    "article",
    { class: "card quote", tabindex: -1 },
    element("p", { dir: "auto" }, ...text),
    element("ul", {}, ...chips, element("li", { class: "quiet" }, `row ${row}`)),
  );
}

function drawExamples(count = QUOTES_AT_FIRST) {
  const best = quoted?.best[view.chosen.id] ?? [];
  const steps = new Map(); // The map's hues repeat within a family, so documents have their own.
  const quotes = best.slice(0, count).map((place) => drawQuote(quoted.documents[place], steps));
  byId("quotes").replaceChildren(...quotes);
  byId("more-quotes").hidden = best.length <= count;
  byId("examples-note").textContent = !quoted
    ? "This copy of the report quotes no documents."
    : best.length
      ? "Each word has the colour of the topic that caused it. Point at a topic to see its words alone."
      : `This topic has no example in the sample of ${counted(content.sampled, "document")}.`;
}

function showAllExamples() {
  drawExamples(Infinity);
  byId("quotes").children[QUOTES_AT_FIRST].focus();
}
