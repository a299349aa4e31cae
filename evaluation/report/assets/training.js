// The Elbo beside its baselines, the timings and the layers.

const SEARCHED = content.validated ? "validation document" : "training document";
const CURVES = [
  { name: "search_elbo", style: "search", label: counted(content.curveRows?.search_elbo ?? 0, SEARCHED), phase: 0 },
  { name: "train_elbo", style: "train", label: "Training batches, smoothed", phase: 1 },
  { name: "test_sample_elbo", style: "test", label: counted(content.curveRows?.test_sample_elbo ?? 0, "test document"), phase: 1 },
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
  const up = { title: "Gain, in nats a document", low: least - margin, high: most + margin };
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
      label(x(last), y(gainOf(name)) - 6, "end", `${text}: ${gainOf(name) ? plus(gainOf(name), 2) : 0}`),
    ]),
  ]);
  const ends = curves.map(({ name, style, label: text }) => [style, `${text}: ends at ${plus(pointsOf(name).at(-1)[1], 2)}`]);
  card.append(element("h3", {}, title), chart, key(ends));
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

function whyCurvesDiffer(gain) {
  const [nSampled, has] = [content.curveRows.test_sample_elbo, (name) => content.curves[name]?.length];
  const reasons = [
    has("test_sample_elbo") && nSampled < metrics.test_documents &&
      `To save time, the test curve follows only ${whole(nSampled)} of the ${whole(metrics.test_documents)} test documents.`,
    (has("train_elbo") || (has("search_elbo") && !content.validated)) &&
      "Training documents taught the model, so they tend to gain more than new ones.",
    has("search_elbo") && "The search’s curve ends before the fine-tuning.",
  ].filter(Boolean);
  const lead = `The curves need not end at ${plus(gain, 2)}, since each follows its own documents, and long ones gain more.`;
  return reasons.length ? [lead, ...reasons].join(" ") : "";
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
    `On ${counted(metrics.test_documents, "test document")}, the model’s gain is `,
    element("b", {}, `${plus(gain, 2)} nats a document`),
    `. That is its Elbo, ${signed(metrics.test_elbo, 2)}, less the ${signed(metrics.test_independent, 2)} `,
    "of a model with no topics, whose words are independent.",
  );
  byId("why-curves").textContent = whyCurvesDiffer(gain);
  const total = sum(Object.values(metrics.seconds));
  const timings = Object.entries(metrics.seconds).map(([stage, seconds]) =>
    bar(seconds / total, 260, [named(STAGES[stage] ?? stage), quiet(duration(seconds))]),
  );
  byId("timings").append(...timings);
  const workers = metrics.workers > 1 ? `${metrics.workers} workers, each ` : "";
  const device = metrics.devices.length ? ` · ${workers}${metrics.devices[0]}` : "";
  byId("devices").textContent = `${duration(total)} in all${device}`;
  metrics.layer_quality.forEach(({ diversity }, place) => {
    const own = topics.filter((topic) => topic.layer === place + 1);
    const shown = own.filter((topic) => topic.kind === "topic" && !topic.isLone);
    const scored = shown.filter((topic) => topic.coherence !== null && topic.having);
    const mean = sum(scored.map((topic) => topic.coherence * topic.having)) / sum(scored.map((topic) => topic.having));
    const sizes = [place + 1, shown.length, own.filter(isBackground).length].map(whole);
    const cells = [...sizes, scored.length ? signed(mean, 2) : "none", roughly(diversity)];
    byId("layers").append(element("tr", {}, ...cells.map((cell) => element("td", {}, cell))));
  });
}
