// Axes and lines, for the charts of shares and of training.

const PLOT = { left: 58, right: 24, height: 230 }; // Its margins and height, in pixels.

function ticks(low, high, count, least = 0) {
  const rough = Math.max((high - low) / count, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, place) => Number(((first + place) * step).toPrecision(12)));
}

const path = (style, points) =>
  element("path", { class: style, d: `M${points.map((point) => point.join(",")).join("L")}` });
const label = (x, y, anchor, text) => element("text", { x, y, "text-anchor": anchor }, text);

// The entries are pairs of a line's style and its meaning.
function key(entries) {
  const sample = (style) => element("svg", { width: 20, height: 12 }, path(`series ${style}`, [[1, 6], [19, 6]]));
  return element("ul", { class: "key" }, ...entries.map(([style, text]) => element("li", {}, sample(style), text)));
}

// Each axis has a `title`, a `low` and a `high`, and `marks` as pairs of a value and its text.
// `draw` is given the functions from values to pixels, and returns what lies on the axes.
function plot(width, across, up, description, draw) {
  const { left, height } = PLOT;
  const [right, top, bottom] = [width - PLOT.right, 10, height - 42];
  const part = ({ low, high }, value) => (Math.max(value, low) - low) / (high - low || 1);
  const x = (value) => left + part(across, value) * (right - left);
  const y = (value) => bottom - part(up, value) * (bottom - top);
  const upright = label(0, 0, "middle", up.title);
  upright.setAttribute("transform", `translate(12,${(top + bottom) / 2}) rotate(-90)`);
  return element(
    "svg",
    { width, height, role: "img", "aria-label": description },
    ...up.marks.flatMap(([value, text]) => [
      path("rule", [[left, y(value)], [right, y(value)]]),
      label(left - 6, y(value) + 4, "end", text),
    ]),
    ...across.marks.map(([value, text]) => label(Math.min(x(value), width - 3.6 * text.length), bottom + 17, "middle", text)),
    ...across.marks.map(([value]) => path("tick", [[x(value), bottom], [x(value), bottom + 4]])),
    label((left + right) / 2, bottom + 37, "middle", across.title),
    upright,
    ...draw(x, y),
  );
}
