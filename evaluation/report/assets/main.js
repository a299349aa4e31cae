// Choosing a topic, and the start.

function drawChosen() {
  const topic = view.chosen;
  drawTopic(topic);
  drawRelated(topic);
  drawAcross();
  drawExamples();
  markTiles();
  document.title = `${topic.name} · Topics of ${content.title}`;
  byId("spoken").textContent = `Topic ${topic.id}: ${topic.name}`;
}

// A search lasts while the reader opens what it found.
function choose(topic, side = null) {
  Object.assign(view, { chosen: topic, side, allQuotes: false });
  if (view.search && (side || !holdsMatch(topic))) endSearch();
  reveal(topic);
  drawChosen();
}

// What was pressed is gone afterwards, so the focus moves to the topic's name.
function follow(topic, side = null) {
  if (topic === view.chosen && !side) return;
  navigate(() => {
    choose(topic, side);
    focusTopic();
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

const inWords = (names) => listed(names.map((name) => say`${name}`));

// Whoever passes the file on must know what is in it.
function holdings() {
  if (!nQuoted) return ["This file holds no document’s text."];
  const kept = quoted.columns.length ? say`, with their ${inWords(quoted.columns)}` : [];
  return say`This file holds the text of ${counted(nQuoted, "document")}${kept}.`;
}

function introduce() {
  const shown = topics.filter((topic) => topic.kind === "topic" && !topic.isLone);
  const themes = shown.filter((topic) => topic.layer > 1).length;
  const found = counted(shown.length - themes, "topic") + (themes ? `, in ${counted(themes, "theme")}` : "");
  const across = columns.length ? say`, and how that varies with ${inWords(columns.map(({ name }) => name))}` : [];
  byId("title").replaceChildren(...say`Topics of ${content.title}`);
  byId("summary").textContent = `${counted(content.total, "document")} · ${found}`;
  const source = quoted ? say` of ${quoted.source}` : [];
  byId("about").replaceChildren(...say`What ${counted(content.total, "document")}${source} are about${across}.`);
  byId("holdings").replaceChildren(...holdings());
  byId("footer").textContent =
    `Made by noisyor ${content.version}. A document has a topic if its chance is at least a half, and shares ` +
    `are counted in all ${counted(content.total, "document")}. A topic is named by its top words, unless it ` +
    "was given a name. To rename topics, edit names.csv in the model folder and run “noisyor report”.";
}

function showNoTopics() {
  for (const id of ["finder", "overview", "chosen", "across", "groups", "to-groups"]) byId(id).hidden = true;
  byId("notice").hidden = false;
  byId("notice").textContent =
    "No topics were found. These documents’ words meet no more than they would by chance, so more documents may be needed.";
}

function start() {
  history.scrollRestoration = "manual";
  introduce();
  connectTopics();
  startAcross();
  if (columns.length) startDifferences();
  if (metrics) startTraining();
  drawToggle(); // It takes room from the map.
  if (topics.every((topic) => topic.kind === "unused")) return showNoTopics();
  openAddress(true);

  onResize("map", drawMap);
  onResize("charts", drawAcross);
  addEventListener("popstate", () => openAddress(false));
  byId("map").addEventListener("keydown", onMapKey);
  byId("background").addEventListener("click", () => navigate(() => showBackground(!view.withBackground)));
  byId("more-quotes").addEventListener("click", showAllExamples);
  byId("end-search").addEventListener("click", () => navigate(() => {
    endSearch();
    drawExamples();
  }));
  const box = byId("search");
  box.addEventListener("input", onSearchInput);
  box.addEventListener("focus", search);
  box.addEventListener("blur", () => showResults(false));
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
