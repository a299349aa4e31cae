// The browser's history. Each entry holds all that the reader saw, so that Back returns to it.

const PAGE = ["content", "documents"].map((id) => byId(id).textContent.length).join();

function pathTo(node) {
  if (!node || node === document.body) return null;
  if (node.id) return [node.id];
  const above = pathTo(node.parentElement);
  return above && [...above, [...node.parentElement.children].indexOf(node)];
}

function snapshot() {
  let [zoom, rests] = [view.zoom, 0];
  for (; zoom.isRest; zoom = zoom.holder) rests += 1;
  const { side, allQuotes, withBackground } = view;
  return {
    page: PAGE,
    side,
    allQuotes,
    withBackground,
    topic: view.chosen.id,
    zoom: [zoom.id, rests],
    query: view.search?.query ?? "",
    result: active,
    compared: comparison(),
    focus: pathTo(document.activeElement),
    scroll: scrollY,
  };
}

function store(method, more, address) {
  try {
    history[method]({ ...snapshot(), ...more }, "", address);
  } catch {
    // A sandboxed frame may have no history to add to.
  }
}

function navigate(change, more = {}) {
  store("replaceState", { isSearch: history.state?.isSearch });
  byId("notice").hidden = true;
  change();
  store("pushState", more, `#topic-${view.chosen.id}`);
}

function restore(state, isReload) {
  byId("notice").hidden = true;
  document.activeElement?.blur();
  view.withBackground = state.withBackground;
  nestTopics();
  view.chosen = topics[state.topic];
  view.zoom = view.shown.has(topics[state.zoom[0]]) ? topics[state.zoom[0]] : everything;
  for (let rests = state.zoom[1]; rests > 0; rests -= 1) view.zoom = restOf(view.zoom, mapBox()) ?? view.zoom;
  Object.assign(view, { side: state.side, allQuotes: state.allQuotes });
  byId("search").value = state.query;
  readBox();
  drawMap();
  drawChosen();
  if (columns.length) compare(state.compared);
  if (isReload) return scrollToTopic();
  const [id, ...places] = state.isSearch ? ["search"] : (state.focus ?? []);
  places.reduce((node, place) => node?.children[place], byId(id))?.focus({ preventScroll: true });
  if (state.isSearch) {
    search();
    activate(state.result);
  }
  scrollTo(0, state.scroll);
}

// An entry with no state was typed, or followed from a link.
function openAddress(isLoad) {
  // A report that was made again at the same address has other topics and groups.
  if (history.state?.page === PAGE) return restore(history.state, isLoad);
  const asked = topics[/^#topic-(\d+)$/.exec(location.hash)?.[1]];
  const topic = asked ?? view.chosen ?? mostInteresting();
  byId("notice").hidden = Boolean(asked) || !location.hash.startsWith("#topic");
  byId("notice").textContent =
    `This report has no ${location.hash.slice(1, 40).replace("-", " ")}: its topics run from 0 ` +
    `to ${topics.length - 1}. The link may be to another model. Topic ${topic.id} is shown instead.`;
  view.chosen = topic;
  drawMap();
  choose(topic);
  scrollTo(0, 0);
  if (asked) scrollToTopic();
}
