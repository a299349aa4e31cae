// The browser's history. Each entry holds all that the reader saw, so that Back returns to it.

function pathTo(node) {
  if (!node || node === document.body) return null;
  if (node.id) return [node.id];
  const above = pathTo(node.parentElement);
  return above && [...above, [...node.parentElement.children].indexOf(node)];
}

function snapshot() {
  let [zoom, rests] = [view.zoom, 0];
  for (; zoom.isRest; zoom = zoom.holder) rests += 1;
  const { word, allQuotes, withBackground } = view;
  return {
    word,
    allQuotes,
    withBackground,
    topic: view.chosen.id,
    zoom: [zoom.id, rests],
    query: byId("search").value,
    result: byId("dropdown").hidden ? null : active,
    compared: [byId("column").selectedIndex, byId("group").selectedIndex],
    focus: pathTo(document.activeElement),
    scroll: scrollY,
  };
}

function store(method, more, address) {
  try {
    history[method]({ ...snapshot(), ...more }, "", address);
  } catch {
    // A sandboxed frame, such as MLflow's, may have no history to add to.
  }
}

function navigate(change, more = {}) {
  store("replaceState", { isSearch: history.state?.isSearch });
  byId("notice").hidden = true;
  change();
  store("pushState", more, `#topic-${view.chosen.id}`);
}

function restore(state) {
  byId("notice").hidden = true;
  document.activeElement?.blur();
  view.withBackground = state.withBackground;
  nestTopics();
  view.chosen = topics[state.topic];
  view.zoom = view.shown.has(topics[state.zoom[0]]) ? topics[state.zoom[0]] : everything;
  for (let rests = state.zoom[1]; rests > 0; rests -= 1) {
    const last = fitting(view.zoom, mapBox()).at(-1);
    if (last?.isRest) view.zoom = last;
  }
  Object.assign(view, { word: state.word, allQuotes: state.allQuotes });
  drawMap();
  drawChosen();
  if (columns.length) compare(...state.compared);
  byId("search").value = state.result === null && !state.isSearch ? "" : state.query;
  const [id, ...places] = state.focus ?? [];
  places.reduce((node, place) => node?.children[place], byId(id))?.focus({ preventScroll: true });
  if (state.result !== null) {
    search();
    activate(state.result);
  }
  scrollTo(0, state.scroll);
}

// An entry with no state was typed, or followed from a link.
function openAddress() {
  if (topics[history.state?.topic]) return restore(history.state);
  const asked = topics[/^#topic-(\d+)$/.exec(location.hash)?.[1]];
  const topic = asked ?? view.chosen ?? mostInteresting();
  byId("notice").hidden = Boolean(asked) || !location.hash.startsWith("#topic");
  byId("notice").textContent =
    `This report has no ${location.hash.slice(1, 40).replace("-", " ")}: its topics run from 0 ` +
    `to ${topics.length - 1}. The link may be to another model. Topic ${topic.id} is shown instead.`;
  document.body.classList.toggle("from-link", Boolean(asked));
  view.chosen = topic;
  drawMap();
  choose(topic);
  scrollTo(0, 0);
}
