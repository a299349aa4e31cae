// The chosen topic: its share and words, and then its parents and children.

const LINKS_AT_FIRST = 4;
const FIGURES = {
  coherence: ["Coherence", "how often its words come together; 0 is chance, and 0.1 is good."],
  stability: ["Stability", "how many of its words stand out in each quarter of its documents, up to 1."],
};

const kindOf = (topic) => (topic.layer > 1 ? "Theme" : "Topic");

function wordList(topic) {
  const most = Math.max(...topic.words.map(([, chance]) => chance));
  const rows = topic.words.map(([word, chance]) =>
    bar(chance / most, topic.hue, [named(words[word]), quiet(roughly(chance))], () => searchFor(words[word])),
  );
  return element("ul", { id: "words", class: "words" }, ...rows);
}

function linkList(id, links) {
  const row = ({ topic, chance }) =>
    bar(chance, topic.hue, [dot(topic), nameOf(topic), quiet(roughly(chance))], () => follow(topic));
  const strong = links.filter((link) => link.chance >= content.leastLink).length;
  const count = Math.min(Math.max(strong, 1), LINKS_AT_FIRST);
  const text = `Show ${counted(links.length - count, count < strong ? "other" : "faint link")}`;
  return longList({ id, class: "bars" }, links, count, row, text);
}

function shareOf(topic) {
  if (!topic.having) return [`Appears in none of ${counted(content.total, "document")}.`];
  return ["Appears in ", element("b", {}, percent(topic.share)), ` of documents (${whole(topic.having)}).`];
}

function mentionsOf({ mentions, words: own }) {
  const which = own.length > 5 ? "top five words" : "words";
  return own.length > 1 ? `Mentions: ${percent(mentions / content.total)} hold two or more of its ${which}.` : "";
}

function typicalOf(topic) {
  const text = quoted?.typical?.[topic.id];
  return text ? [element("p", { id: "typical" }, element("q", theirs, text))] : [];
}

function drawTopic(topic) {
  const aside = { background: " · background: style or filler", unused: " · unused" }[topic.kind];
  const toMap = () => byId("overview").scrollIntoView();
  const label = element("span", {}, `${kindOf(topic)} ${topic.id}${aside ?? ""}`);
  const button = element("button", { id: "to-map", class: "more", on: { click: toMap } }, "↑ The map");
  byId("topic").replaceChildren(
    element("p", { class: "label quiet" }, dot(topic), label, button),
    element("h2", { id: "name", tabindex: -1 }, element("bdi", theirs, topic.name)),
    ...typicalOf(topic),
    element("p", { id: "share" }, ...shareOf(topic)),
    element("p", { id: "mentions", class: "quiet" }, mentionsOf(topic)),
    heading("Words", topic.words.length ? "how often the topic brings each" : "none"),
    wordList(topic),
  );
}

function drawRelated(topic) {
  const notes = Object.entries(FIGURES)
    .filter(([name]) => topic[name] !== null)
    .map(([name, [title, meaning]]) => `${title} ${signed(topic[name], 2)}: ${meaning}`);
  const links = (title, note, id, list) => (list.length ? [heading(title, note), linkList(id, list)] : []);
  byId("related").replaceChildren(
    ...links("Broader themes", "how often each brings it", "parents", topic.parents),
    ...links("Narrower topics", "how often it brings each", "children", topic.children),
    element("p", { id: "figures", class: "quiet note" }, notes.join(" ")),
  );
  byId("related").hidden = !byId("related").textContent;
}

// So that its name and the start of its examples are in view. The page moves only if they are not.
function scrollToTopic() {
  const [card, examples] = ["topic", "quotes"].map((id) => byId(id).getBoundingClientRect());
  const isBelowMap = card.top > byId("overview").getBoundingClientRect().bottom;
  if (card.top < 0 || isBelowMap || examples.top + 100 > innerHeight) scrollBy(0, card.top - 8);
}

function focusTopic() {
  byId("name").focus({ preventScroll: true });
  scrollToTopic();
}
