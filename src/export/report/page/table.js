// A table that sorts and filters any number of rows, and shows a page of them. Rows are indexes.
// A column has a `name`, `text(row)` to filter by, and may have `key(row)` to sort by, `cell(row)`
// to show, `class`, and `scale`, which gives a filter's number in the key's unit.

class Table {
  constructor({ columns, count, pageSize, hint, sortBy, choose, isCurrent }) {
    Object.assign(this, { columns, pageSize, choose, isCurrent, first: 0 });
    this.sorted = this.kept = indexes(count);
    this.filter = html("input", { type: "search", placeholder: hint, "aria-label": "Filter" });
    this.place = html("span", { class: "faint", "aria-live": "polite" });
    this.back = html("button", {}, "Previous");
    this.next = html("button", {}, "Next");
    this.body = html("tbody", {});
    this.headings = columns.map((column) => this.heading(column));
    this.filter.addEventListener("input", () => this.narrow());
    this.back.addEventListener("click", () => this.turnTo(this.first - pageSize));
    this.next.addEventListener("click", () => this.turnTo(this.first + pageSize));
    const table = html("table", {}, html("thead", {}, html("tr", {}, this.headings)), this.body);
    this.nodes = [
      html("div", { class: "controls" }, this.filter, this.place, this.back, this.next),
      html("div", { class: "scroller" }, table),
    ];
    if (sortBy) this.sort(sortBy);
    else this.turnTo(0);
  }

  heading(column) {
    const button = html("button", {}, column.name);
    button.addEventListener("click", () => this.sort(column));
    return html("th", { scope: "col", class: column.class }, column.name ? button : null);
  }

  static keyOf(column, row) {
    return column.key ? column.key(row) : asSortKey(column.text(row));
  }

  sort(column) {
    this.direction = this.sortedBy === column ? -this.direction : 1;
    this.sortedBy = column;
    const keys = indexes(this.sorted.length).map((row) => Table.keyOf(column, row));
    const lacks = keys.map((key) => key === "" || key === null || Number.isNaN(key));
    this.sorted.sort((a, b) =>
      lacks[a] || lacks[b] ? lacks[a] - lacks[b] : this.direction * compareValues(keys[a], keys[b]),
    );
    this.headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    const order = this.direction > 0 ? "ascending" : "descending";
    this.headings[this.columns.indexOf(column)].setAttribute("aria-sort", order);
    this.narrow();
  }

  // A term is NAME=VALUE, NAME!=VALUE, NAME<NUMBER or the like; else text to find in any column.
  testOf(term) {
    const [, name, operator, value] = term.match(/^(.+?)(!=|<=|>=|=|<|>)(.*)$/) ?? [];
    const column =
      this.columns.find((c) => c.name === name) ??
      this.columns.find((c) => c.name.toLowerCase() === name?.toLowerCase());
    if (!column) {
      const wanted = term.toLowerCase();
      return (row) => this.columns.some((c) => c.text(row).toLowerCase().includes(wanted));
    }
    if (value === "") return () => true;
    if (operator === "=" || operator === "!=") {
      const choices = value.toLowerCase().split(",");
      return (row) => choices.includes(column.text(row).toLowerCase()) === (operator === "=");
    }
    const limit = (column.scale ?? parseFloat)(value), sign = operator[0] === "<" ? -1 : 1;
    return (row) => {
      const key = Table.keyOf(column, row);
      return typeof key === "number" && (key === limit ? operator[1] : sign * (key - limit) > 0);
    };
  }

  narrow() {
    const tests = this.filter.value.split(/\s+/).filter(Boolean).map((term) => this.testOf(term));
    this.kept = this.sorted.filter((row) => tests.every((test) => test(row)));
    this.turnTo(0);
  }

  row(index) {
    const cells = this.columns.map((column) =>
      html("td", { class: column.class }, (column.cell ?? column.text)(index)),
    );
    const row = html("tr", { tabindex: this.choose && 0 }, cells);
    if (this.choose) {
      row.addEventListener("click", () => this.choose(index));
      row.addEventListener("keydown", (event) => event.key === "Enter" && this.choose(index));
    }
    return row;
  }

  markCurrent() {
    [...this.body.rows].forEach((row, i) =>
      row.setAttribute("aria-current", this.isCurrent(this.kept[this.first + i])),
    );
  }

  turnTo(first) {
    const total = this.kept.length, end = Math.min(first + this.pageSize, total);
    this.first = first;
    this.body.replaceChildren(...this.kept.slice(first, end).map((index) => this.row(index)));
    this.markCurrent();
    this.back.hidden = this.next.hidden = total <= this.pageSize;
    this.back.disabled = first === 0;
    this.next.disabled = end === total;
    this.place.textContent = this.next.hidden
      ? plural(total, "row")
      : `${countText(first + 1)}–${countText(end)} of ${countText(total)}`;
  }
}

