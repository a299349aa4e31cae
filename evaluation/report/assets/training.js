// The Elbo beside its baselines, the timings and the layers.

const SEARCHED = content.validated ? "Validation documents" : "Training documents";
const CURVES = [
  { name: "search_elbo", style: "search", label: SEARCHED, phase: 0 },
  { name: "train_elbo", style: "train", label: "Training batches, smoothed", phase: 1 },
  { name: "test_sample_elbo", style: "test", label: "A sample of the test set", phase: 1 },
];
const BASELINES = [
  { name: "test_independent", style: "baseline", label: "Independent words" },
  { name: "test_chow_liu", style: "rival", label: "Chow-Liu tree" },
  { name: "test_mixture", style: "rival", label: "Bernoulli mixture" },
];
const STAGES = { prepare: "Prepare", graph: "Build the graph", train: "Train", tag: "Tag", evaluate: "Evaluate" };

const PHASES = [
  { title: "The search for topics", axis: "Search round" },
  { title: "Fine-tuning the weights", axis: "Training step" },
];
const LEVELLED_OFF = 0.02; // Of the whole gain, over a curve's last quarter.

function smoothed(points) {
  const reach = Math.floor(points.length / 16);
  return points.map(([step], place) => {
    const near = Math.min(reach, place + 1); // Short at the start, where the curve climbs.
    const values = points.slice(Math.max(0, place - near), place + near + 1).map(([, v]) => v);
    return [step, sum(values) / values.length];
  });
}

const gainOf = (name) => metrics[name] - metrics.test_independent;
const pointsOf = (name) => (name === "train_elbo" ? smoothed : Array.from)(content.curves[name]);
const plus = (value, digits) => (value > 0 ? "+" : "") + signed(value, digits);

function drawPhase(card, { title, axis }, curves) {
  const baselines = BASELINES.filter(({ name }) => name in metrics);
  const levels = baselines.map(({ name }) => gainOf(name));
  const values = curves.flatMap(({ name }) => pointsOf(name).map(([, value]) => value));
  // A poor start would squeeze everything else into one line, so the lowest few fall off the chart.
  values.sort((a, b) => a - b).splice(0, Math.floor(values.length / 50));
  const [least, most] = [Math.min(...levels, ...values), Math.max(...levels, ...values)];
  const margin = (most - least) / 12 || 1;
  const up = { title: "Elbo’s gain, in nats", low: least - margin, high: most + margin };
  up.marks = ticks(up.low, up.high, 5).map((value) => [value, String(value).replace("-", "−")]);
  const width = Math.max(card.clientWidth, 200);
  const last = Math.max(1, ...curves.map(({ name }) => content.curves[name].at(-1)[0]));
  const marks = ticks(0, last, Math.max(2, width / 100), 1).map((step) => [step, whole(step)]);
  const chart = plot(width, { title: axis, low: 0, high: last, marks }, up, title, (x, y) => [
    ...curves.map(({ name, style }) => {
      const points = pointsOf(name).map(([step, value]) => [x(step), y(value)]);
      return path(`series ${style}`, [points[0], ...points]);
    }),
    ...baselines.flatMap(({ name, style, label: text }) => [
      path(`series ${style}`, [0, last].map((step) => [x(step), y(gainOf(name))])),
      label(x(last), y(gainOf(name)) - 6, "end", `${text} ${signed(metrics[name], 2)}`),
    ]),
  ]);
  const key = curves.map(({ name, style, label: text }) => {
    const sample = element("svg", { width: 20, height: 12 }, path(`series ${style}`, [[1, 6], [19, 6]]));
    return element("li", {}, sample, `${text}: ends at ${plus(pointsOf(name).at(-1)[1], 2)}`);
  });
  card.append(element("h3", {}, title), chart, element("ul", { class: "key" }, ...key));
}

function drawCurves() {
  const drawn = CURVES.filter(({ name }) => content.curves[name]?.length);
  const phases = [...new Set(drawn.map((curve) => curve.phase))];
  const cards = phases.map(() => element("div", { class: "chart" }));
  byId("curves").replaceChildren(...cards);
  phases.forEach((phase, at) =>
    drawPhase(cards[at], PHASES[phase], drawn.filter((curve) => curve.phase === phase)),
  );
}

function convergence() {
  const names = ["test_sample_elbo", ...(content.validated ? ["search_elbo"] : [])];
  const points = names.map((name) => content.curves[name] ?? []).find((each) => each.length > 2);
  if (!points) return "Too little of the training’s course was kept to say whether it converged.";
  const end = points.at(-1)[1];
  const rise = end - points.findLast(([step]) => step <= 0.75 * points.at(-1)[0])?.[1] || 0;
  const change = `over its last quarter, the held-out Elbo moved by ${plus(rise, 2)}.`;
  if (Math.abs(rise) <= LEVELLED_OFF * Math.abs(end)) return `Training converged: ${change}`;
  return `Training had not converged: ${change} ${rise > 0 ? "More" : "Fewer"} steps may help.`;
}

function duration(seconds) {
  if (seconds < 100) return `${seconds.toFixed(1)} s`;
  return seconds < 6000 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function startTraining() {
  const gain = gainOf("test_elbo");
  byId("training").hidden = false;
  byId("convergence").textContent = convergence();
  drawCurves();
  onResize("curves", drawCurves);
  byId("verdict").append(
    "The Elbo is ",
    element("b", {}, signed(metrics.test_elbo, 2)),
    ` on ${counted(metrics.test_documents, "test document")}: ${Math.abs(gain).toFixed(2)} `,
    `${gain >= 0 ? "above" : "below"} a model with no topics, whose words are independent. `,
    "The curves show that gain.",
  );
  const total = sum(Object.values(metrics.seconds));
  const timings = Object.entries(metrics.seconds).map(([stage, seconds]) =>
    bar(seconds / total, 260, [clipped(STAGES[stage] ?? stage), quiet(duration(seconds))]),
  );
  byId("timings").append(...timings);
  const workers = metrics.workers > 1 ? `${metrics.workers} workers, each ` : "";
  const device = metrics.devices.length ? ` · ${workers}${metrics.devices[0]}` : "";
  byId("devices").textContent = `${duration(total)} in all${device}`;
  metrics.layer_quality.forEach(({ in_use, npmi, npmi_by_share, diversity }, place) => {
    const size = whole(metrics.layers[place]);
    const cells = [String(place + 1), size, percent(in_use), signed(npmi_by_share ?? npmi, 3), percent(diversity)];
    byId("layers").append(element("tr", {}, ...cells.map((cell) => element("td", {}, cell))));
  });
}
