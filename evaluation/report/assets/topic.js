// The chosen topic: its words, parents and children.

const LINKS_AT_FIRST = 4;
const FIGURES = {
  coherence: ["Coherence", "how often its words come together; 0 is chance, and 0.1 is good."],
  stability: ["Stability", "how many of its words stand out in each quarter of its documents, up to 1."],
};

function heading(title, note) {
  return element("h3", {}, title, " ", quiet(note));
}

function wordList(topic) {
  const most = Math.max(...topic.words.map(([, chance]) => chance));
  const rows = topic.words.map(([word, chance]) =>
    bar(chance / most, topic.hue, [clipped(words[word]), quiet(percent(chance))], () =>
      searchFor(words[word]),
    ),
  );
  const style = { "grid-template-rows": `repeat(${Math.ceil(rows.length / 2)}, auto)` };
  return element("ul", { id: "words", class: "words", style }, ...rows);
}

function linkList(id, links) {
  const row = ({ topic, chance }) =>
    bar(chance, topic.hue, [dot(topic), clipped(topic.name), quiet(percent(chance))], () =>
      follow(topic),
    );
  const strong = links.filter((link) => link.chance >= content.leastLink).length;
  const count = Math.min(strong, LINKS_AT_FIRST);
  const list = element("ul", { id, class: "bars" }, ...links.slice(0, count).map(row));
  if (count < links.length) {
    const showAll = () => {
      list.replaceChildren(...links.map(row));
      list.children[count].firstChild.focus();
    };
    const text = `Show ${counted(links.length - count, count < strong ? "other" : "faint link")}`;
    const button = element("button", { class: "more", on: { click: showAll } }, text);
    list.append(element("li", {}, button));
  }
  return list;
}

function shareOf(topic) {
  const own = topic.share
    ? `Appears in ${percent(topic.share)} of documents (${whole(topic.having)})`
    : `Appears in none of ${counted(content.total, "document")}`;
  const isWider = percent(topic.nested) !== percent(topic.share);
  return isWider ? `It or a topic inside it appears in ${percent(topic.nested)} of documents; itself, in ${percent(topic.share)}` : own;
}

function drawTopic(topic) {
  const notes = Object.entries(FIGURES)
    .filter(([name]) => topic[name] !== null)
    .map(([name, [title, meaning]]) => `${title} ${signed(topic[name], 2)}: ${meaning}`);
  const kind = topic.layer > 1 ? "Theme" : "Topic";
  const aside = { background: " · background: style or filler", unused: " · unused" }[topic.kind];
  const links = (title, note, id, list) => (list.length ? [heading(title, note), linkList(id, list)] : []);
  const parts = [
    element("p", { class: "label quiet" }, dot(topic), `${kind} ${topic.id}${aside ?? ""}`),
    element("h2", { id: "name", tabindex: -1, dir: "auto" }, topic.name),
    element("p", { id: "share" }, shareOf(topic)),
    heading("Words", topic.words.length ? "how often the topic brings each" : "none"),
    wordList(topic),
    ...links("Broader themes", "how often each brings it", "parents", topic.parents),
    ...links("Narrower topics", "how often it brings each", "children", topic.children),
    element("p", { id: "figures", class: "quiet note" }, notes.join(" ")),
  ];
  byId("topic").replaceChildren(...parts);
  byId("topic").scrollTop = 0;
}
