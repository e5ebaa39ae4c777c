// Charts in SVG, drawn at the width of their place. Times are on logarithmic axes.

const CHART_HEIGHT = 220;

function logScale(low, high, from, to) {
  const margin = 0.04 * Math.log(high / low) || 0.05;
  const start = Math.log(low) - margin, span = Math.log(high / low) + 2 * margin;
  const scale = (value) => from + ((Math.log(value) - start) / span) * (to - from);
  return Object.assign(scale, { low: Math.exp(start), high: Math.exp(start + span) });
}

function linearTicks(low, high, most) {
  const rough = (high - low) / most, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return indexes(Math.floor(high / step) - first + 1).map((i) => (first + i) * step);
}

function logTicks({ low, high }, most) {
  if (high / low < 4) return linearTicks(low, high, most);
  const first = Math.floor(Math.log10(low));
  const decades = indexes(Math.ceil(Math.log10(high)) - first + 1).map((i) => 10 ** (first + i));
  const within = (factors) =>
    decades.flatMap((d) => factors.map((f) => f * d)).filter((t) => t >= low && t <= high);
  const fitting = [[1, 2, 3, 5], [1, 2, 5], [1, 3]].map(within).find((t) => t.length <= most);
  return fitting ?? within([1]).filter((_, i, all) => i % Math.ceil(all.length / most) === 0);
}

const tip = (text) => svg("title", {}, text);
const tickTime = (ms) => timeText(ms, (number) => rounded(number, 4));
const figure = (width, height, label, ...parts) =>
  svg("svg", { width, height, role: "img", "aria-label": label }, parts.flat(2));

const upright = (x, top, bottom, text) => [
  svg("line", { class: "grid", x1: x, x2: x, y1: top, y2: bottom }),
  svg("text", { x, y: bottom + 15, "text-anchor": "middle" }, text),
];

const level = (y, left, right, text) => [
  svg("line", { class: "grid", x1: left, x2: right, y1: y, y2: y }),
  svg("text", { x: left - 7, y: y + 4, "text-anchor": "end" }, text),
];

const mark = (kind, line, label, text) =>
  svg("g", { class: kind },
    svg("line", { class: "mark", ...line }),
    svg("text", { class: "mark-label", ...label }, text));

function timeRange(search) {
  const ends = [search.timed[0], search.timed.at(-1)].map((trial) => search.time_ms[trial]);
  const all = [...ends, search.best?.time_ms, search.best?.default_ms].filter((ms) => ms > 0);
  return [Math.min(...all), Math.max(...all)];
}

// Dots that would cover each other are drawn once, which bounds their number by the chart's area.
function scatter(trials, x, y) {
  const cells = new Map();
  for (const trial of trials) {
    const left = x(trial), top = y(trial), cell = Math.round(left / 3) * 4096 + Math.round(top / 3);
    if (!cells.has(cell)) cells.set(cell, `M${left.toFixed(1)} ${top.toFixed(1)}h0`);
  }
  return svg("path", { class: "dots", d: [...cells.values()].join("") });
}

function progressChart(search, width) {
  const left = 58, right = width - 12, top = 8, bottom = CHART_HEIGHT - 22;
  const { elapsed, records } = search, defaultMs = search.best?.default_ms;
  const total = elapsed[search.byAge.at(-1)] || 1;
  const [unit, unitName] = total > 7200 ? [3600, "h"] : total > 300 ? [60, "min"] : [1, "s"];
  const x = (seconds) => left + 6 + (seconds / total) * (right - left - 12);
  const y = logScale(...timeRange(search), bottom, top);
  const steps = records.map(({ seconds, ms }, i) => `${i ? "H" : "M"}${x(seconds)}${i ? "V" : " "}${y(ms)}`);
  return figure(width, CHART_HEIGHT, "The best time so far, over the time spent tuning",
    logTicks(y, 6).map((ms) => level(y(ms), left, right, tickTime(ms))),
    linearTicks(0, total / unit, width / 90).map((tick) =>
      upright(x(tick * unit), top, bottom, `${rounded(tick, 4)} ${unitName}`)),
    scatter(search.timed, (trial) => x(elapsed[trial]), (trial) => y(search.time_ms[trial])),
    defaultMs > 0
      ? mark("default", { x1: left, x2: right, y1: y(defaultMs), y2: y(defaultMs) },
          { x: right, y: y(defaultMs) - 5, "text-anchor": "end" }, "default")
      : null,
    steps.length ? svg("path", { class: "line", d: `${steps.join("")}H${x(total)}` }) : null,
    records.slice(-100).map(({ trial, seconds, ms }) =>
      svg("circle", { class: "solid", cx: x(seconds), cy: y(ms), r: 3.5 },
        tip(`${timeText(ms)}: ${pairsText(search.configOf(trial))}`))));
}

function spreadChart(search, width) {
  const left = 46, right = width - 12, top = 22, bottom = CHART_HEIGHT - 22;
  const x = logScale(...timeRange(search), left, right);
  const binCount = Math.round(Math.min(Math.max(3 * Math.sqrt(search.timed.length), 16), width / 9));
  const binWidth = (right - left) / binCount, bins = new Array(binCount).fill(0);
  for (const trial of search.timed) bins[Math.floor((x(search.time_ms[trial]) - left) / binWidth)]++;
  const most = Math.max(...bins), y = (count) => bottom - (count / most) * (bottom - top);
  const edge = (bin) => timeText(x.low * (x.high / x.low) ** (bin / binCount));
  const marked = (kind, ms, labelY) => {
    if (!(ms > 0)) return null;
    const side = x(ms) > right - 60 ? -1 : 1;
    return mark(kind, { x1: x(ms), x2: x(ms), y1: labelY - 8, y2: bottom },
      { x: x(ms) + 4 * side, y: labelY, "text-anchor": side > 0 ? "start" : "end" }, kind);
  };
  return figure(width, CHART_HEIGHT, "How many configs take each time",
    linearTicks(0, most, Math.min(most, 4)).map((n) => level(y(n), left, right, countText(n))),
    logTicks(x, width / 80).map((ms) => upright(x(ms), bottom - 4, bottom, tickTime(ms))),
    bins.map((count, bin) =>
      svg("rect",
        { class: "soft", x: left + bin * binWidth + 0.5, width: binWidth - 1,
          y: y(count), height: bottom - y(count) },
        tip(`${plural(count, "config")} from ${edge(bin)} to ${edge(bin + 1)}`))),
    marked("winner", search.best?.time_ms, 7),
    marked("default", search.best?.default_ms, 19));
}

function effectRow({ value, times, tried }, { x, y, left, unitMs, isChosen }) {
  const label = svg("text",
    { class: isChosen ? "chosen" : undefined, x: left - 8, y: y + 4, "text-anchor": "end" },
    shortened(value, 14));
  const failures = `${countText(tried - times.length)} of ${countText(tried)} failed`;
  if (!times.length) {
    return svg("g", {}, label, svg("text", { class: "failing", x: left + 6, y: y + 4 }, failures));
  }
  const [best, low, median, high] = [0, 0.25, 0.5, 0.75].map((q) => x(quantile(times, q) / unitMs));
  return svg("g", {},
    tip(`${value}: best ${timeText(times[0])}, median ${timeText(quantile(times, 0.5))}; ${failures}`),
    label,
    svg("rect", { class: "soft", x: low, width: Math.max(high - low, 2), y: y - 5, height: 10, rx: 2 }),
    svg("path", { class: "whisker", d: `M${median} ${y - 5}v10` }),
    svg("circle", { class: "solid", cx: best, cy: y, r: 4 }));
}

// `range` is the same for every parameter, so that their charts compare.
function effectChart(groups, { width, range, unitMs, chosen }) {
  const rowHeight = 19, bottom = groups.length * rowHeight + 6;
  const left = 12 + 7 * Math.min(Math.max(...groups.map(({ value }) => value.length), 4), 14);
  const x = logScale(...range, left, width - 10);
  return figure(width, bottom + 20, "Times for each value",
    logTicks(x, 5).map((ratio) => upright(x(ratio), 4, bottom, `${rounded(ratio, 4)}×`)),
    groups.map((group, i) =>
      effectRow(group, { x, y: 14 + i * rowHeight, left, unitMs, isChosen: group.value === chosen })));
}

function speedUpBar(search, longest) {
  const width = 90, x = (ratio) => Math.min(Math.max(ratio / longest, 0), 1) * width;
  const { speedUp, speedUpError: error } = search;
  const whisker = `M${x(speedUp - error)} 2v8m0-4H${x(speedUp + error)}m0-4v8`;
  return figure(width, 12, ratioText(speedUp),
    svg("rect", { class: "solid", width: x(speedUp), height: 8, y: 2, rx: 2 }),
    svg("rect", { class: "soft", width: x(Math.min(1, speedUp)), height: 8, y: 2 }),
    isKnown(error) ? svg("path", { class: "whisker", d: whisker }) : null);
}

