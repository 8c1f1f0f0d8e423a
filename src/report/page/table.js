/* A table of functions. It sorts and searches all of them, but only its first rows are in the document.
 *
 * A table's column has an `id` for the address, a `heading`, the names of the data columns that it `needs`, and a
 * function that makes an item's `cell`. Its `keys` gives a function from an item to the value to sort by. One that
 * has no heading is only a way to sort. A column that `isMinor` gives way when the names lack room. */
class FunctionTable {
  static ROWS_AT_A_TIME = 100;
  static MIN_NAME_PIXELS = 280;

  /* `sortKey` is the key of the state that holds its order, and `listItems` gives the items that it has. */
  constructor(area, sortKey, columns, listItems) {
    Object.assign(this, { area, sortKey, listItems, columns: [...columns, NAME_COLUMN] });
    this.shownColumns = this.columns.filter((each) => each.heading);
    this.count = area.querySelector(".count");
    this.scroller = area.querySelector(".scroll");
    this.more = button("more", "Show more", async () => (await this.showMore())?.querySelector("a").focus());
    this.headings = this.shownColumns.map((each) => this.heading(each));
    this.body = element("tbody");
    const head = element("thead", "", element("tr", "", ...this.headings));
    this.table = element("table", "", head, this.body);
    this.scroller.append(this.table, this.more);
    addEventListener("resize", () => this.fit());
  }

  heading(sorter) {
    const [first, second] = sorter.risesFirst ? [sorter.id, `-${sorter.id}`] : [`-${sorter.id}`, sorter.id];
    const sort = () => go({ [this.sortKey]: readState()[this.sortKey] === first ? second : first });
    const heading = element("th", sorter.className, button("", sorter.heading, sort));
    heading.scope = "col";
    return heading;
  }

  parseSort(sort) {
    const sorter = this.columns.find((each) => each.id === sort.replace(/^-/, ""));
    return sorter ? { sorter, isFalling: sort.startsWith("-") } : this.parseSort(DEFAULT_STATE[this.sortKey]);
  }

  async draw({ state, item, matches }) {
    const sort = state[this.sortKey];
    this.openItem = item;
    if (sort !== this.listing?.sort || matches !== this.listing.matches) await this.list(sort, matches);
    markOpenFunction(this.body, item);
    this.fit();
  }

  async list(sort, matches) {
    const { sorter, isFalling } = this.parseSort(sort);
    const [all, key] = await Promise.all([(this.items ??= this.listItems()), sorter.keys()]);
    const sign = isFalling ? -1 : 1;
    const compare = (a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b))) || a - b;
    const items = matches ? all.filter(matches.has) : all;
    this.listing = { sort, matches, sorter, items, compare };
    this.body.replaceChildren(...(await this.lines(0)));
    this.scroller.scrollTop = 0;
    this.more.hidden = this.body.rows.length === items.length;
    this.count.textContent = matches
      ? `${formatCount(items.length)} of ${formatCount(all.length)} match`
      : counted(all.length, "function");
    this.shownColumns.forEach((each, i) => {
      this.headings[i].ariaSort = each !== sorter ? null : isFalling ? "descending" : "ascending";
    });
  }

  /* Hides minor columns, from the right, until the names have room. The sorted one stays. */
  fit() {
    if (!this.listing || !this.table.offsetParent) return;
    const hide = (place, isHidden) => {
      for (const row of this.table.rows) row.cells[place].hidden = isHidden;
    };
    const minor = [...this.shownColumns.entries()].filter(([, each]) => each.isMinor);
    for (const [place] of minor) hide(place, false);
    for (const [place, each] of minor.reverse()) {
      if (this.headings.at(-1).offsetWidth >= FunctionTable.MIN_NAME_PIXELS) break;
      hide(place, each !== this.listing.sorter);
    }
  }

  /* The next rows after the first `start`. */
  async lines(start) {
    const { items, compare } = this.listing;
    const added = firstRows(items, start + FunctionTable.ROWS_AT_A_TIME, compare).slice(start);
    await loadRows(added, ...this.shownColumns.flatMap((each) => each.needs));
    return added.map((item) => element("tr", "", ...this.shownColumns.map((each) => each.cell(item))));
  }

  /* Returns the first new line. */
  async showMore() {
    const listing = this.listing, start = this.body.rows.length;
    const lines = await this.lines(start);
    if (listing !== this.listing || start !== this.body.rows.length) return null;
    this.body.append(...lines);
    this.more.hidden = this.body.rows.length === listing.items.length;
    markOpenFunction(this.body, this.openItem);
    this.fit();
    return lines[0];
  }

  goToFirstMatch() {
    this.body.querySelector("a")?.focus();
  }
}

/* ---- Columns ---- */

const NAME_COLUMN = {
  id: "name",
  heading: "Function",
  className: "name",
  risesFirst: true,
  needs: ["names"],
  cell: (item) => element("td", "name", functionLink(item)),
  async keys() {
    const names = [];
    for await (const [, rows] of column("names").eachBlock())
      for (const row of rows) names.push(row.slice(0, row.indexOf("\t")).toLowerCase());
    return (item) => names[item];
  },
};

function barCell(text, share) {
  const cell = element("td", "share", text);
  cell.style.setProperty("--fill", formatShare(share));
  return cell;
}

function countColumn(id, heading, name) {
  const cell = (item) => element("td", "", formatCount(column(name).at(item)));
  const keys = () => numbersOf(name).then(([counts]) => (item) => counts[item]);
  return { id, heading, needs: [name], isMinor: true, cell, keys };
}

function shareColumn(id, heading, name, whole, isMinor) {
  const share = (item) => shareOf(column(name).at(item), whole);
  return { ...countColumn(id, heading, name), isMinor, cell: (item) => barCell(formatShare(share(item)), share(item)) };
}

function functionsTable(area) {
  const columns = [shareColumn("share", "Share", "weight", report.weight, false)];
  columns.push(countColumn("weight", "Weight", "weight"));
  if (report.has_samples) columns.push(countColumn("inclusive", "With inlinees", "inclusive_weight"));
  columns.push(countColumn("max", "Max count", "max_count"));
  if (report.has_entry_counts) columns.push(countColumn("entries", "Entries", "entry_count"));
  return new FunctionTable(area, "sort", columns, async () => {
    const [roles, changes] = await numbersOf("role", ...(report.old ? ["change"] : []));
    return rowsWhere(roles.length, (item) => roles[item] === ROLE.function && CHANGES[changes?.[item]] !== "vanished");
  });
}

function changesTable(area) {
  const growthOf = (weight, oldWeight) => shareOf(weight, report.weight) - shareOf(oldWeight, report.old.weight);
  const growths = async () => {
    const [weights, oldWeights] = await numbersOf("weight", "old_weight");
    return weights.map((weight, item) => growthOf(weight, oldWeights[item]));
  };
  const size = { id: "size", keys: () => growths().then((all) => (item) => Math.abs(all[item])) };
  const growth = {
    id: "growth",
    heading: "Change",
    needs: ["weight", "old_weight"],
    keys: () => growths().then((all) => (item) => all[item]),
    cell(item) {
      const share = growthOf(column("weight").at(item), column("old_weight").at(item));
      return element("td", share < 0 ? "shrank" : "grew", formatChange(share));
    },
  };

  const describe = (item) => {
    const words = [column("hash_changed").at(item) === "1" && "new hash", CHANGES[column("change").at(item)]];
    return words.filter(Boolean).join(", ");
  };
  const what = {
    id: "what",
    heading: "What",
    className: "text",
    risesFirst: true,
    isMinor: true,
    needs: ["change", "hash_changed"],
    keys: () => numbersOf("change", "hash_changed").then(() => describe),
    cell: (item) => element("td", "text", describe(item)),
  };

  const oldShare = shareColumn("old", "Old", "old_weight", report.old.weight, true);
  const newShare = shareColumn("new", "New", "weight", report.weight, true);
  return new FunctionTable(area, "changes", [size, growth, oldShare, newShare, what], async () => {
    const [changes, hashChanges] = await numbersOf("change", "hash_changed");
    return rowsWhere(changes.length, (item) => changes[item] || hashChanges[item]);
  });
}
