// The Elbo beside its baselines, the timings and the layers.

const CURVES = [
  { name: "search_validation_elbo", style: "search", label: "Validation documents", panel: 0 },
  { name: "train_elbo", style: "train", label: "Training batches, smoothed", panel: 1 },
  { name: "test_sample_elbo", style: "test", label: "A sample of the test set", panel: 1 },
];
const BASELINES = [
  { name: "test_independent", style: "baseline", label: "Independent words" },
  { name: "test_chow_liu", style: "rival", label: "Chow-Liu tree" },
  { name: "test_mixture", style: "rival", label: "Bernoulli mixture" },
];
const STAGES = { prepare: "Prepare", graph: "Build the graph", train: "Train", evaluate: "Evaluate" };

function ticks(low, high, count, least = 0) {
  const rough = Math.max((high - low) / count, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, place) => Number(((first + place) * step).toPrecision(12)));
}

function smoothed(points) {
  const reach = Math.floor(points.length / 16);
  return points.map(([step], place) => {
    const near = Math.min(reach, place + 1); // Short at the start, where the curve climbs.
    const values = points.slice(Math.max(0, place - near), place + near + 1).map(([, v]) => v);
    return [step, sum(values) / values.length];
  });
}

function drawCurve() {
  const [width, height] = [Math.max(byId("curve").clientWidth, 200), 250];
  const [left, right, top, bottom] = [40, width - 12, 8, height - 40];
  const curves = CURVES.filter(({ name }) => content.curves[name]?.length);
  const baselines = BASELINES.filter(({ name }) => name in metrics);
  const gainOf = (name) => metrics[name] - metrics.test_independent;
  const pointsOf = (name) => (name === "train_elbo" ? smoothed : Array.from)(content.curves[name]);
  const levels = [gainOf("test_elbo"), ...baselines.map(({ name }) => gainOf(name))];
  const values = curves.flatMap(({ name }) => pointsOf(name).map(([, value]) => value));
  // A poor start would squeeze everything else into one line, so the lowest few fall off the chart.
  values.sort((a, b) => a - b).splice(0, Math.floor(values.length / 50));
  const [least, most] = [Math.min(...levels, ...values), Math.max(...levels, ...values)];
  const margin = (most - least) / 12 || 1;
  const [low, high] = [least - margin, most + margin];
  const y = (value) => bottom - ((Math.max(value, low) - low) / (high - low)) * (bottom - top);
  const path = (style, points) =>
    element("path", { class: style, d: `M${points.map((point) => point.join(",")).join("L")}` });
  const text = (x, y, anchor, label) => element("text", { x, y, "text-anchor": anchor }, label);

  const parts = ticks(low, high, 5).flatMap((value) => [
    path("rule", [[left, y(value)], [right, y(value)]]),
    text(left - 6, y(value) + 4, "end", (value > 0 ? "+" : "") + whole(value).replace("-", "−")),
  ]);
  const panels = [...new Set(curves.map((curve) => curve.panel))];
  const split = left + (right - left) * 0.3;
  for (const panel of panels) {
    const [from, to] = panels.length < 2 ? [left, right] : panel ? [split + 14, right] : [left, split - 14];
    const own = curves.filter((curve) => curve.panel === panel);
    const last = Math.max(1, ...own.map(({ name }) => content.curves[name].at(-1)[0]));
    const x = (step) => from + (step / last) * (to - from);
    for (const step of ticks(0, last, Math.max(2, (to - from) / 80), 1)) {
      parts.push(text(x(step), bottom + 16, "middle", whole(step)));
    }
    parts.push(text((from + to) / 2, bottom + 34, "middle", panel ? "Training step" : "Search round"));
    for (const { name, style } of own) {
      const points = pointsOf(name).map(([step, value]) => [x(step), y(value)]);
      parts.push(path(`series ${style}`, [points[0], ...points]));
    }
  }
  for (const { name, style, label } of baselines) {
    const level = y(gainOf(name));
    parts.push(path(`series ${style}`, [[left, level], [right, level]]));
    parts.push(text(right - 8, level - 6, "end", `${label} ${signed(metrics[name], 2)}`));
  }
  const end = [right, y(gainOf("test_elbo"))];
  parts.push(path("series final", [end, end]));
  const attributes = { width, height, role: "img", "aria-labelledby": "verdict" };
  byId("curve").replaceChildren(element("svg", attributes, ...parts));

  const entries = [...curves, { style: "final", label: "The whole test set, at the end" }];
  const key = entries.map(({ style, label }) => {
    const ends = style === "final" ? [[10, 6], [10, 6]] : [[1, 6], [19, 6]];
    const sample = element("svg", { width: 20, height: 12 }, path(`series ${style}`, ends));
    return element("li", {}, sample, label);
  });
  byId("key").replaceChildren(...key);
}

function duration(seconds) {
  if (seconds < 100) return `${seconds.toFixed(1)} s`;
  return seconds < 6000 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function drawRun() {
  const gain = metrics.test_elbo - metrics.test_independent;
  byId("verdict").append(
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
  metrics.layer_quality.forEach(({ in_use, npmi, diversity }, place) => {
    const size = whole(metrics.layers[place]);
    const cells = [String(place + 1), size, percent(in_use), signed(npmi, 3), percent(diversity)];
    byId("layers").append(element("tr", {}, ...cells.map((cell) => element("td", {}, cell))));
  });
}
