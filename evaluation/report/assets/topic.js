// The chosen topic: its words, parents and children.

const LINKS_AT_FIRST = 4;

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

function drawTopic(topic) {
  const share = topic.share
    ? `On in ${percent(topic.share)} of documents`
    : `On in none of ${counted(content.sampled, "document")}`;
  const figures = ["coherence", "stability"].filter((name) => topic[name] !== null);
  const notes = figures.map((name) => `${name} ${signed(topic[name], 2)}`);
  if (topic.kind === "background") notes.unshift("Background: style or filler");
  const parts = [
    element("p", { class: "label quiet" }, dot(topic), `Topic ${topic.id} · layer ${topic.layer}`),
    element("h2", { id: "name", tabindex: -1, dir: "auto" }, topic.name),
    element("p", { id: "share" }, share),
    element("p", { id: "figures", class: "quiet" }, notes.join(" · ")),
    heading("Words", topic.words.length ? "how often it causes each" : "none"),
    wordList(topic),
    heading("Parents", topic.parents.length ? "how often each switches it on" : "none"),
    linkList("parents", topic.parents),
    heading("Children", topic.children.length ? "how often it switches each on" : "none"),
    linkList("children", topic.children),
  ];
  byId("topic").replaceChildren(...parts);
  byId("topic").scrollTop = 0;
}
