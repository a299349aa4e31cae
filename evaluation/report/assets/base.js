"use strict";
// The data, and small helpers. Text goes into the page as text nodes, and never as markup.

const byId = (id) => document.getElementById(id);
const content = JSON.parse(byId("content").textContent);
const quoted = JSON.parse(byId("documents").textContent);
const { topics, words, metrics } = content;
const everything = { id: -1, inside: [] }; // What holds the topics that have no home.
const columns = quoted?.groups ?? [];
const nQuoted = quoted?.documents.length ?? 0;
const view = {
  chosen: null,
  zoom: everything,
  search: null, // What the box's text found. It lasts until the box is emptied.
  side: null, // That of a comparison from which the topic was opened.
  withBackground: false,
  allQuotes: false,
};

function element(tag, attributes = {}, ...children) {
  const isDrawn = ["svg", "path", "text", "circle", "title"].includes(tag);
  const node = isDrawn
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (tag === "button") node.type = "button";
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") {
      for (const [key, setting] of Object.entries(value)) node.style.setProperty(key, setting);
    } else if (name === "on") {
      for (const [event, listener] of Object.entries(value)) node.addEventListener(event, listener);
    } else {
      node.setAttribute(name, value);
    }
  }
  node.append(...children);
  return node;
}

const whole = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const signed = (number, digits) => number.toFixed(digits).replace("-", "−");
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const wordsOf = (topic) => topic.words.map(([word]) => words[word]);

// With one decimal, as the commands print it, and at least two digits. They round an exact tie to
// the even digit, and `toFixed` does not.
function percent(share) {
  const value = 100 * share;
  if (value > 0 && value < 1) return `${value.toPrecision(2)}%`;
  return `${(value % 1 === 0.25 ? value - 0.01 : value).toFixed(1)}%`;
}

// The chance of a word or a link needs no decimals.
const roughly = (chance) => (chance < 0.0095 ? "<1%" : `${Math.round(100 * chance)}%`);

// The documents' language chooses the shapes of Han characters, and a screen reader's voice.
const theirs = { dir: "auto", lang: content.language };
const quiet = (...parts) => element("span", { class: "quiet" }, ...parts);
const named = (text) => element("span", { class: "name" }, element("bdi", theirs, text));
const dot = (topic) => element("span", { class: "dot", style: { "--hue": topic.hue } });
const heading = (title, ...note) => element("h3", {}, ...[title].flat(), " ", quiet(...note));

// A sentence, as nodes. Each value is isolated, lest right-to-left text reorder what is around it.
function say(pieces, ...values) {
  const isolated = (value) => (typeof value === "string" ? element("bdi", {}, value) : value);
  return pieces.flatMap((piece, at) => [piece, ...[isolated(values[at] ?? [])].flat()]);
}

function listed(sentences, conjunction = "and") {
  const last = `${sentences.length > 2 ? "," : ""} ${conjunction} `;
  return sentences.flatMap((each, at) => [at ? (at + 1 < sentences.length ? ", " : last) : "", ...each]);
}

const twoLines = (...lines) => element("div", { class: "figures quiet" }, ...lines.map((line) => element("div", {}, ...line)));
const isBackground = (topic) => topic.kind === "background";

// Every list names a topic with this, so that none passes background off as a subject.
function nameOf(topic) {
  const name = named(topic.name);
  if (!isBackground(topic)) return name;
  const title = "Style or filler: words that come together, but are no subject";
  return element("span", { class: "tagged" }, name, " ", element("span", { class: "tag", title }, "background"));
}

// The same, for a tooltip.
const plainNameOf = (topic) => `\u2068${topic.name}\u2069${isBackground(topic) ? " (background)" : ""}`;

function bar(size, hue, parts, action) {
  const style = { "--size": `${100 * size}%`, "--hue": hue };
  const row = action
    ? element("button", { class: "bar", style, on: { click: action } }, ...parts)
    : element("div", { class: "bar", style }, ...parts);
  return element("li", {}, row);
}

// A list that starts with `count` of its items, and has a button for the others.
function longList(attributes, items, count, row, text) {
  const list = element("ul", attributes, ...items.slice(0, count).map(row));
  const showAll = () => {
    list.replaceChildren(...items.map(row));
    list.children[count].querySelector("button")?.focus();
  };
  const button = element("button", { class: "more", on: { click: showAll } }, text);
  if (count < items.length) list.append(element("li", {}, button));
  return list;
}
