// One search, from the columns that search_data.h describes, and what can be worked out from it.

const LONGEST_PAUSE_S = 60;

// The line of a compiler's output that names the error, without its place; else the first line.
function gistOf(message) {
  const lines = message.split("\n");
  const line = lines.find((text) => /\berror\b/.test(text)) ?? lines[0];
  return line.replace(/^\S*[:(]\d+\)?:\s*/, "").trim();
}

class Search {
  constructor(data, index) {
    Object.assign(this, data);
    this.index = index;
    this.count = data.status.length;
  }

  get speedUp() {
    return isKnown(this.best?.default_ms) ? this.best.default_ms / this.best.time_ms : NaN;
  }

  get speedUpError() {
    const { time_ms, error_ms, default_ms, default_error_ms } = this.best;
    if (!isKnown(error_ms) || !isKnown(default_error_ms)) return NaN;
    if (time_ms === default_ms) return 0;
    return this.speedUp * Math.hypot(error_ms / time_ms, default_error_ms / default_ms);
  }

  // The trials that worked, fastest first.
  get timed() {
    const times = this.time_ms;
    this.byTime ??= indexes(this.count)
      .filter((trial) => times[trial] > 0)
      .sort((a, b) => times[a] - times[b]);
    return this.byTime;
  }

  get unitMs() {
    return this.best?.time_ms ?? this.time_ms[this.timed[0]];
  }

  statusOf(trial) {
    return this.pruned[trial] ? "pruned" : this.statuses[this.status[trial]];
  }

  configOf(trial) {
    return this.params
      .filter(({ column }) => column[trial] >= 0)
      .map(({ name, values, column }) => [name, values[column[trial]]]);
  }

  // The trial of a config, or -1.
  find(pairs) {
    const given = new Map(pairs);
    if (pairs.some(([name]) => !this.params.some((param) => param.name === name))) return -1;
    const wanted = this.params.map(({ name, values }) =>
      given.has(name) ? values.indexOf(given.get(name)) : null,
    );
    if (wanted.includes(-1)) return -1;
    return this.status.findIndex((_, trial) =>
      this.params.every(({ column }, i) => column[trial] === (wanted[i] ?? -1)),
    );
  }

  // For each trial, the seconds of tuning before it ended.
  get elapsed() {
    if (this.seconds) return this.seconds;
    this.byAge = indexes(this.count).sort((a, b) => this.at[a] - this.at[b]);
    this.seconds = new Float64Array(this.count);
    let total = 0;
    this.byAge.forEach((trial, place) => {
      const gap = place ? this.at[trial] - this.at[this.byAge[place - 1]] : 0;
      total += gap > LONGEST_PAUSE_S ? 0 : gap;
      this.seconds[trial] = total;
    });
    return this.seconds;
  }

  // The trials that were the fastest when they ended.
  get records() {
    const elapsed = this.elapsed;
    const records = [];
    for (const trial of this.byAge) {
      const ms = this.time_ms[trial];
      if (ms > 0 && !this.pruned[trial] && ms < (records.at(-1)?.ms ?? Infinity)) {
        records.push({ trial, ms, seconds: elapsed[trial] });
      }
    }
    return records;
  }

  // `share` is how much of the variance of log(time) the parameter explains by itself.
  effectOf({ name, values, column }) {
    const groups = values.map((value) => ({ value, times: [], tried: 0, logSum: 0 }));
    for (const value of column) if (value >= 0) groups[value].tried++;
    let count = 0, sum = 0, squares = 0;
    for (const trial of this.timed) {
      const group = groups[column[trial]];
      if (!group) continue;
      const log = Math.log(this.time_ms[trial] / this.unitMs);
      group.times.push(this.time_ms[trial]);
      group.logSum += log;
      count++;
      sum += log;
      squares += log * log;
    }
    const between = groups.reduce((total, g) => total + g.logSum ** 2 / (g.times.length || 1), 0);
    const mean = (sum * sum) / count;
    return { name, groups, share: squares > mean ? (between - mean) / (squares - mean) : 0 };
  }

  // Messages that differ only in their numbers have one cause. The commonest comes first.
  get causes() {
    const gists = this.messages.map(gistOf);
    const patterns = gists.map((gist) => gist.replace(/-?(0x[\da-f]+|\d[\d.]*(e[-+]?\d+)?)/g, "#"));
    const causes = new Map();
    this.status.forEach((code, trial) => {
      const status = this.statuses[code], message = this.message[trial];
      if (status === "ok") return;
      const key = `${status} ${patterns[message]}`;
      if (!causes.has(key)) causes.set(key, { status, gist: gists[message], trials: [] });
      causes.get(key).trials.push(trial);
    });
    return [...causes.values()].sort((a, b) => b.trials.length - a.trials.length);
  }
}

