// Choosing a topic, the address bar, and the start.

function choose(topic, isNew = true) {
  if (isNew && topic !== view.chosen) {
    try {
      history.pushState(null, "", `#topic-${topic.id}`);
    } catch {
      // A sandboxed frame, such as MLflow's, may have no history to add to.
    }
  }
  view.chosen = topic;
  drawTopic(topic);
  drawExamples();
  reveal(topic);
  markTiles();
  byId("spoken").textContent = `Topic ${topic.id}: ${topic.name}`;
}

// What was pressed is gone afterwards, so the focus moves to the topic's name.
function follow(topic) {
  choose(topic);
  byId("name").focus();
}

function topicInAddress() {
  const asked = topics[/^#topic-(\d+)$/.exec(location.hash)?.[1]];
  if (asked) return asked;
  // At first, a topic in view with strong words. Those that are nearly certain are boilerplate.
  const drawn = layOut(everything, mapBox()).map((tile) => tile.node);
  const shown = drawn.filter((node) => !node.isRest);
  const interest = (topic) => {
    const chances = topic.words.map(([, chance]) => Math.min(chance, 1 - chance));
    return sum(chances) * topic.share ** 0.25 * (topic.layer === 1 ? 10 : 1);
  };
  return shown.reduce((a, b) => (interest(b) > interest(a) ? b : a));
}

function onResize(id, draw) {
  const size = () => `${byId(id).clientWidth} ${byId(id).clientHeight}`;
  let drawn = size();
  new ResizeObserver(() => {
    if (size() !== drawn) requestAnimationFrame(draw);
    drawn = size();
  }).observe(byId(id));
}

function start() {
  document.title = byId("title").textContent = `Topics of ${content.title}`;
  byId("summary").textContent = [
    `${counted(topics.filter((topic) => topic.kind !== "unused").length, "topic")} in ${counted(metrics.layers.length, "layer")}`,
    counted(metrics.train_documents, "training document"),
    counted(words.length, "word"),
    `${metrics.test_topics_on.toFixed(1)} topics a document`,
  ].join(" · ");
  byId("footer").textContent =
    `Made by noisyor ${content.version}. Shares and examples come from ` +
    `${counted(content.sampled, "training document")}. To rename topics, edit names.csv in the ` +
    "model folder and run “noisyor report”.";
  connectTopics();
  drawRun();
  drawCurve();
  view.chosen = topicInAddress();
  drawMap();
  choose(view.chosen, false);

  onResize("map", drawMap);
  onResize("curve", drawCurve);
  addEventListener("popstate", () => choose(topicInAddress(), false));
  byId("map").addEventListener("keydown", onMapKey);
  byId("background").addEventListener("click", toggleBackground);
  byId("more-quotes").addEventListener("click", showAllExamples);
  const box = byId("search");
  box.addEventListener("input", search);
  box.addEventListener("focus", search);
  box.addEventListener("blur", endSearch);
  box.addEventListener("keydown", onSearchKey);
  byId("dropdown").addEventListener("mousedown", (event) => event.preventDefault()); // No blur.
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === box || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    box.focus();
    box.select();
  });
}

start();
