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
  matches: null,
  withBackground: false,
  word: null, // That which was searched for, and which the examples should have.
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
const quiet = (text) => element("span", { class: "quiet" }, text);
const clipped = (text) => element("span", { class: "clip", dir: "auto" }, text);
const dot = (topic) => element("span", { class: "dot", style: { "--hue": topic.hue } });
const wordsOf = (topic) => topic.words.map(([word]) => words[word]);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

const twoDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 2 });

function percent(share) {
  if (share > 0 && share < 0.00995) return `${twoDigits.format(100 * share)}%`;
  return `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

function bar(size, hue, parts, action) {
  const style = { "--size": `${100 * size}%`, "--hue": hue };
  const row = action
    ? element("button", { class: "bar", style, on: { click: action } }, ...parts)
    : element("div", { class: "bar", style }, ...parts);
  return element("li", {}, row);
}

function connectTopics() {
  topics.forEach((topic, id) => Object.assign(topic, { id, parents: [], children: [], hue: 250 }));
  for (const topic of topics) [topic.share, topic.nested] = [topic.having, topic.within].map((n) => n / content.total);
  for (const id of content.named) topics[id].isNamed = true; // Other names are the first words.
  for (const [parent, child, chance] of [...content.links].sort((a, b) => b[2] - a[2])) {
    topics[child].parents.push({ topic: topics[parent], chance });
    topics[parent].children.push({ topic: topics[child], chance });
  }
  nestTopics();
}

function nestTopics() {
  const kinds = ["topic", ...(view.withBackground ? ["background"] : [])];
  const wanted = topics.filter((topic) => kinds.includes(topic.kind));
  view.shown = new Set(wanted.length ? wanted : topics);
  for (const node of [everything, ...topics]) node.inside = [];
  for (const topic of view.shown) {
    topic.holder = view.shown.has(topics[topic.home]) ? topics[topic.home] : everything;
    topic.holder.inside.push(topic);
  }
  measure(everything);
  // Steps of the golden angle keep neighbouring families apart.
  everything.inside.forEach((topic, place) => paint(topic, 250 + 137.5 * place, 50));
}

// The square root keeps rare topics large enough to read.
function measure(node) {
  node.inside.forEach(measure);
  node.size = Math.sqrt((node.nested ?? 1) + 0.001);
  node.count = sum(node.inside.map((each) => each.count + 1));
  node.inside.sort((a, b) => b.size - a.size);
}

function paint(topic, hue, spread) {
  topic.hue = Math.round(hue) % 360;
  topic.inside.forEach((each, place) => {
    const offset = each.inside.length ? ((place * 0.618 + 0.5) % 1) - 0.5 : 0;
    paint(each, hue + spread * offset, spread / 2);
  });
}
