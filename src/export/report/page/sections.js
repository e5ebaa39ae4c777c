// Fills the page's sections. The address ends in the number of the search that is shown.

const MOST_VALUES = 16, MOST_CAUSES = 25, MOST_RIVALS = 12;
const searches = JSON.parse(byId("searches").textContent).map((data, i) => new Search(data, i));
const distinct = (pick) => new Set(searches.map(pick)).size;
const small = (text) => (text ? html("small", {}, text) : null);
const note = (text) => html("p", {}, text);

// A cache may hold several versions of a kernel's source, and several tags.
const versions = new Map();
for (const { kernel, hash } of searches) {
  versions.set(kernel, (versions.get(kernel) ?? new Set()).add(hash));
}

function editionOf({ kernel, hash, tag }) {
  const version = versions.get(kernel).size > 1 ? hash.slice(0, 12) : "";
  return [version, tag === "default" ? "" : `tag ${tag}`].filter(Boolean).join(", ");
}

function current() {
  const first = searches.reduce((a, b) => (b.count > a.count ? b : a));
  return searches[parseInt(location.hash.slice(1), 10) - 1] ?? first;
}

function msOfFilter(text) {
  return parseFloat(text) * (/[uµ]s$/.test(text) ? 1e-3 : /\ds$/.test(text) ? 1e3 : 1);
}

function showSummary() {
  const trials = searches.reduce((total, search) => total + search.count, 0);
  byId("summary").textContent = [
    plural(versions.size, "kernel"),
    plural(distinct((search) => search.device), "device"),
    plural(distinct((search) => search.shape_key), "shape"),
    plural(trials, "trial"),
  ].join(" · ");
  if (versions.size === 1) document.title = `${searches[0].kernel}: tuning report`;
}

function metricsText({ best }) {
  const known = Object.entries(best?.metrics ?? {}).filter(([, value]) => isKnown(value));
  return known.map(([name, value]) => `${rounded(value, 4)} ${name}`).join(", ");
}

function timeCell({ best }) {
  if (!best) return html("span", { class: "bad" }, "no winner");
  const error = isKnown(best.error_ms) ? `± ${((100 * best.error_ms) / best.time_ms).toFixed(2)}%` : "";
  return [timeText(best.time_ms), small(best.provisional ? "provisional" : error)];
}

function speedUpCell(search) {
  if (!isKnown(search.speedUp)) return "";
  const error = search.speedUpError;
  return [ratioText(search.speedUp), small(isKnown(error) ? `± ${error.toFixed(3)}` : "")];
}

function winnersTable() {
  const longest = searches.reduce((most, search) => Math.max(most, search.speedUp || 0), 1);
  const columns = [
    { name: "Kernel", text: (s) => s.kernel, cell: (s) => [html("b", {}, s.kernel), small(editionOf(s))] },
    { name: "Device", text: (s) => s.device, cell: (s) => [s.device, small(s.toolchain)] },
    { name: "Shape", text: (s) => s.shape },
    { name: "Time", class: "number", text: (s) => timeText(s.best?.time_ms),
      key: (s) => s.best?.time_ms ?? null, cell: timeCell, scale: msOfFilter },
    { name: "Speed-up", class: "number", text: (s) => ratioText(s.speedUp),
      key: (s) => s.speedUp, cell: speedUpCell },
    { name: "", text: () => "", cell: (s) => (isKnown(s.speedUp) ? speedUpBar(s, longest) : "") },
    { name: "Config", class: "wraps", text: (s) => pairsText(s.best?.config ?? []),
      cell: (s) => [html("code", {}, pairsText(s.best?.config ?? [])), small(metricsText(s))] },
  ];
  const byRow = (read) => read && ((row) => read(searches[row]));
  return new Table({
    columns: columns.map((c) => ({ ...c, text: byRow(c.text), key: byRow(c.key), cell: byRow(c.cell) })),
    count: searches.length,
    pageSize: 15,
    hint: "Filter, such as: H100 speed-up>1.5",
    choose: (row) => (location.hash = row + 1),
    isCurrent: (row) => row === current().index,
  });
}

function showSubject(search) {
  const { best, timed } = search;
  const verified = { reference: "checked against a reference", default: "checked against the default's output", off: "not checked",
    no: "not verified", disputed: "not verified: its configs disagree" };
  const named = (verb, names) => Array.isArray(names) && names.length > 0 && `${verb} ${names.join(", ")}`;
  const facts = [
    editionOf(search),
    `${plural(search.count, "config")} tried, of which ${countText(search.count - timed.length)} failed`,
    best?.end && `search ended: ${best.end}`,
    best?.objective && best.objective !== "time" && `objective: ${best.objective}`,
    Object.hasOwn(verified, best?.verified) && verified[best.verified],
    ["reference", "default"].includes(best?.verified) && !best.audit && "not audited",
    typeof best?.deviation === "number" && `deviation ${best.deviation && best.deviation.toExponential(0)}`,
    named("audit passed", best?.audit),
    named("waived", best?.waived),
    named("did not judge", best?.unchecked),
    best?.own_shape_only && "for this shape only",
    search.began > 0 && new Date(search.began * 1000).toLocaleDateString("en-CA"),
  ];
  byId("subject").replaceChildren(
    html("h2", {}, `${search.kernel} ${search.shape} on ${search.device}`),
    note(facts.filter(Boolean).join(" · ")),
  );
}

function showTimes(search) {
  const times = search.timed.map((trial) => search.time_ms[trial] / search.unitMs);
  const near = times.filter((ratio) => ratio <= 1.05).length;
  byId("spread-note").textContent = times.length
    ? `Within 5% of the winner: ${countText(near)} of ${countText(times.length)}. ` +
      `The median takes ${ratioText(quantile(times, 0.5))} its time.`
    : "";
  for (const [id, draw] of [["progress", progressChart], ["spread", spreadChart]]) {
    const place = byId(id);
    place.replaceChildren(times.length ? draw(search, place.clientWidth) : note("No config worked."));
  }
}

function shownGroups(groups) {
  const fastest = (group) => group.times[0] ?? Number.MAX_VALUE;
  return [...groups]
    .sort((a, b) => fastest(a) - fastest(b))
    .slice(0, MOST_VALUES)
    .sort((a, b) => compareValues(asSortKey(a.value), asSortKey(b.value)));
}

function showParams(search) {
  const varied = search.timed.length ? search.params.filter(({ values }) => values.length > 1) : [];
  search.effects ??= varied.map((param) => search.effectOf(param)).sort((a, b) => b.share - a.share);
  const { effects, unitMs } = search, winner = new Map(search.best?.config);
  const panels = effects.map(({ name, groups, share }) => {
    const cut = groups.length > MOST_VALUES ? `; the best ${MOST_VALUES} of ${groups.length} values` : "";
    const aside = html("small", {}, `explains ${Math.round(100 * share)}% of the spread${cut}`);
    return html("div", {}, html("h3", {}, name, aside));
  });
  byId("params").replaceChildren(...(panels.length ? panels : [note("No parameter to compare.")]));
  const shown = effects.map(({ groups }) => shownGroups(groups));
  const ratios = shown.flat().flatMap(({ times }) =>
    times.length ? [times[0] / unitMs, quantile(times, 0.75) / unitMs] : []);
  const range = [Math.min(1, ...ratios), Math.max(1, ...ratios)], width = panels[0]?.clientWidth;
  panels.forEach((panel, i) =>
    panel.append(effectChart(shown[i], { width, range, unitMs, chosen: winner.get(effects[i].name) })));
}

function showFailures(search) {
  const { causes } = search;
  const entries = causes.slice(0, MOST_CAUSES).map(({ status, gist, trials }) =>
    html("details", {},
      html("summary", {}, html("b", { class: "bad" }, `${countText(trials.length)} ${status} `),
        html("code", {}, shortened(gist, 160))),
      html("pre", { class: "faint" }, `Such as ${pairsText(search.configOf(trials[0]))}`),
      html("pre", {}, search.messages[search.message[trials[0]]])));
  if (causes.length > MOST_CAUSES) {
    entries.push(note(`And ${plural(causes.length - MOST_CAUSES, "rarer cause")}, under Trials.`));
  }
  byId("failures").replaceChildren(...(entries.length ? entries : [note("No config failed.")]));
}

function transferCell(from, to) {
  if (pairsText(from.best.config) === pairsText(to.best.config)) {
    return html("td", { class: "good" }, ratioText(1));
  }
  const trial = to.find(from.best.config);
  if (trial < 0) return html("td", { class: "faint" }, "not tried");
  const ratio = to.time_ms[trial] / to.best.time_ms;
  if (!(ratio > 0)) return html("td", { class: "poor" }, to.statusOf(trial));
  const grade = ratio <= 1.05 ? "good" : ratio <= 1.25 ? "fair" : "poor";
  return html("td", { class: grade, title: timeText(to.time_ms[trial]) },
    `${to.pruned[trial] ? "≈ " : ""}${ratioText(ratio)}`);
}

// Each rival's winner on each other rival. Of too many, those listed next to `search` are shown.
function showTransfer(id, search, isRival, label, noun) {
  const all = searches.filter(
    (other) => other.best && other.hash === search.hash && other.kernel === search.kernel &&
      other.tag === search.tag && isRival(other));
  const first = Math.max(Math.min(all.indexOf(search) - MOST_RIVALS / 2, all.length - MOST_RIVALS), 0);
  const rivals = all.slice(first, first + MOST_RIVALS);
  if (rivals.length < 2) {
    byId(id).replaceChildren(note(`No other ${noun} has a winner to compare with.`));
    return;
  }
  const head = html("tr", {}, html("th", {}), rivals.map((to) => html("th", { scope: "col" }, label(to))));
  const rows = rivals.map((from) =>
    html("tr", {}, html("th", { scope: "row", title: pairsText(from.best.config) }, label(from)),
      rivals.map((to) => transferCell(from, to))));
  const cut = all.length > rivals.length ? ` Here are ${rivals.length} of ${all.length}.` : "";
  byId(id).replaceChildren(
    note(`The time of each row's winner on each column's ${noun}, as a multiple of the winner's there.${cut}`),
    html("div", { class: "scroller" },
      html("table", { class: "matrix" }, html("thead", {}, head), html("tbody", {}, rows))));
}

function showTrials(search) {
  const { time_ms: times, unitMs } = search;
  const gists = search.messages.map((message) => shortened(gistOf(message), 200));
  const ratio = (trial) => (times[trial] === null ? null : times[trial] / unitMs);
  const time = { name: "Time", class: "number", key: (trial) => times[trial],
    text: (trial) => timeText(times[trial]), scale: msOfFilter };
  const columns = [
    time,
    { name: "Ratio", class: "number", key: ratio, text: (trial) => ratioText(ratio(trial)) },
    ...search.params.map(({ name, values, column }) =>
      ({ name, class: "number", text: (trial) => values[column[trial]] ?? "" })),
    { name: "Status", text: (trial) => search.statusOf(trial),
      cell: (trial) => html("span", { class: times[trial] === null ? "bad" : undefined }, search.statusOf(trial)) },
    { name: "Samples", class: "number", text: (trial) => String(search.samples[trial]) },
  ];
  if (gists.some(Boolean)) {
    columns.push({ name: "Message", class: "wraps", text: (trial) => gists[search.message[trial]] });
  }
  const winner = search.best ? search.find(search.best.config) : -1;
  const example = pairsText(search.best?.config.slice(0, 1) ?? []);
  const table = new Table({
    columns,
    count: search.count,
    pageSize: 25,
    hint: `Filter, such as: ${example} ratio<1.1 status!=pruned`,
    sortBy: time,
    isCurrent: (trial) => trial === winner,
  });
  byId("trials").replaceChildren(...table.nodes);
}

function drawCharts() {
  showTimes(current());
  showParams(current());
}

function showSearch() {
  const search = current();
  showSubject(search);
  showFailures(search);
  showTransfer("across-devices", search, (other) => other.shape_key === search.shape_key,
    (other) => [other.device, small(other.toolchain)], "device");
  showTransfer("across-shapes", search,
    (other) => other.device === search.device && other.toolchain === search.toolchain,
    (other) => other.shape, "shape");
  showTrials(search);
  drawCharts(); // last, when a scroll bar has taken its share of the width
}

const winners = winnersTable();
showSummary();
byId("winners").append(...winners.nodes);
showSearch();
addEventListener("resize", drawCharts);
addEventListener("hashchange", () => {
  winners.markCurrent();
  showSearch();
});
