// Choosing a topic, and the start.

function drawChosen() {
  const topic = view.chosen;
  drawTopic(topic);
  drawAcross();
  drawExamples();
  markTiles();
  document.title = `${topic.name} · Topics of ${content.title}`;
  byId("spoken").textContent = `Topic ${topic.id}: ${topic.name}`;
}

function choose(topic, word = null) {
  Object.assign(view, { chosen: topic, word, allQuotes: false });
  reveal(topic);
  drawChosen();
}

// What was pressed is gone afterwards, so the focus moves to the topic's name.
function follow(topic) {
  if (topic === view.chosen) return;
  navigate(() => {
    choose(topic);
    byId("name").focus();
  });
}

// A topic in view with strong words. Those that are nearly certain are boilerplate.
function mostInteresting() {
  const drawn = layOut(everything, mapBox()).map((tile) => tile.node);
  const shown = drawn.filter((node) => !node.isRest);
  const interest = (topic) => {
    const chances = topic.words.map(([, chance]) => Math.min(chance, 1 - chance));
    return sum(chances) * topic.share ** 0.25 * (topic.layer === 1 ? 10 : 1);
  };
  return shown.reduce((a, b) => (interest(b) > interest(a) ? b : a));
}

function onResize(id, draw) {
  const size = () => `${byId(id).clientWidth} ${id === "map" ? byId(id).clientHeight : ""}`;
  let drawn = size();
  new ResizeObserver(() => {
    if (size() !== drawn) requestAnimationFrame(draw);
    drawn = size();
  }).observe(byId(id));
}

// Whoever passes the file on must know what is in it.
function holdings() {
  if (!nQuoted) return "This file holds no document’s text.";
  const kept = quoted.columns.length ? `, with their ${new Intl.ListFormat("en").format(quoted.columns)}` : "";
  return `This file holds the text of ${counted(nQuoted, "document")}${kept}: at most ${MOST_QUOTES} for each topic.`;
}

function introduce() {
  const shown = topics.filter((topic) => topic.kind === "topic");
  const themes = shown.filter((topic) => topic.layer > 1).length;
  const found = counted(shown.length - themes, "topic") + (themes ? `, in ${counted(themes, "theme")}` : "");
  const names = columns.map((column) => column.name).join(", ");
  byId("title").textContent = `Topics of ${content.title}`;
  byId("summary").textContent = `${counted(content.total, "document")} · ${found}`;
  byId("about").textContent =
    `This page shows what ${counted(content.total, "document")} ` +
    `${quoted ? `of ${quoted.source} ` : ""}are about${names && `, and how that varies with ${names}`}. ` +
    "A model found the topics from the words alone, and named each by its top words" +
    `${content.named.length ? ", unless it was given a name" : ""}.`;
  byId("and-examples").hidden = !nQuoted;
  byId("holdings").textContent = holdings();
  byId("footer").textContent =
    `Made by noisyor ${content.version}. Shares are counted in all ${counted(content.total, "document")}. ` +
    "To rename topics, edit names.csv in the model folder " +
    "and run “noisyor report”.";
}

function start() {
  history.scrollRestoration = "manual";
  introduce();
  connectTopics();
  if (columns.length) startGroups();
  if (metrics) startTraining();
  drawToggle(); // It takes room from the map.
  openAddress();

  onResize("map", drawMap);
  onResize("charts", drawAcross);
  addEventListener("popstate", openAddress);
  byId("map").addEventListener("keydown", onMapKey);
  byId("background").addEventListener("click", () => navigate(() => showBackground(!view.withBackground)));
  byId("more-quotes").addEventListener("click", showAllExamples);
  const box = byId("search");
  box.addEventListener("input", onSearchInput);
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
