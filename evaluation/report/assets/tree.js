// The topics' links, and their nesting in themes.

function connectTopics() {
  topics.forEach((topic, id) => Object.assign(topic, { id, parents: [], children: [], hue: 250 }));
  for (const topic of topics) topic.share = topic.having / content.total;
  for (const id of content.named) topics[id].isNamed = true; // Other names are the first words.
  for (const [parent, child, chance] of [...content.links].sort((a, b) => b[2] - a[2])) {
    topics[child].parents.push({ topic: topics[parent], chance });
    topics[parent].children.push({ topic: topics[child], chance });
  }
  nestTopics();
}

function nestTopics() {
  const kinds = ["topic", ...(view.withBackground ? ["background"] : [])];
  const wanted = topics.filter((topic) => kinds.includes(topic.kind) && !topic.isLone);
  view.shown = new Set(wanted.length ? wanted : topics);
  for (const node of [everything, ...topics]) Object.assign(node, { inside: [], packed: null });
  for (const topic of view.shown) {
    topic.holder = view.shown.has(topics[topic.home]) ? topics[topic.home] : everything;
    topic.holder.inside.push(topic);
  }
  measure(everything);
  // Steps of the golden angle keep neighbouring families apart.
  everything.inside.forEach((topic, place) => paint(topic, 250 + 137.5 * place, 50));
}

// The square root keeps rare topics large enough to read. No tile is smaller than one inside it.
function measure(node) {
  node.inside.forEach(measure);
  node.inside.sort((a, b) => b.size - a.size);
  node.size = Math.max(Math.sqrt((node.share ?? 1) + 1e-6), node.inside[0]?.size ?? 0);
  node.count = sum(node.inside.map((each) => each.count || 1));
}

function paint(topic, hue, spread) {
  topic.hue = Math.round(hue) % 360;
  topic.inside.forEach((each, place) => {
    const offset = each.inside.length ? ((place * 0.618 + 0.5) % 1) - 0.5 : 0;
    paint(each, hue + spread * offset, spread / 2);
  });
}
