/* Makes the index of the coverage pages sortable and searchable, and groups its files into folders with totals.
 * Without this script the index is a plain list of files, as llvm-cov's is. */
class CoverageIndex {
  constructor(table) {
    this.table = table;
    this.body = table.tBodies[0];
    this.headings = [...table.tHead.rows[0].cells];
    this.files = [...this.body.rows].map(CoverageIndex.fileOf);
    this.root = this.makeTree();
    this.headings.forEach((heading, column) => {
      const button = element("button", "", heading.textContent);
      button.addEventListener("click", () => this.sortBy(column));
      heading.replaceChildren(button);
    });
    this.search = byId("search");
    this.search.hidden = false;
    this.search.addEventListener("input", () => this.draw());
    onKeys({ "/": () => this.search.focus() });
    this.sortBy(0);
  }

  /* A cell reads " 85.71% (6/7)". `tallies` has a [covered, count] for each column, and the first is unused. */
  static fileOf(row) {
    const tallyOf = (cell) => (cell.textContent.match(/\((\d+)\/(\d+)\)$/) ?? [0, 0, 0]).slice(1).map(Number);
    const link = row.querySelector("a");
    return { row, link, path: link.textContent, tallies: [...row.cells].map(tallyOf) };
  }

  makeTree() {
    const newFolder = (name) => ({ name, folders: new Map(), children: [], tallies: this.headings.map(() => [0, 0]) });
    const root = newFolder("");
    for (const file of this.files) {
      const parts = file.path.match(/\/*[^/]+\/?/g) ?? [file.path];
      file.name = parts.pop();
      let folder = root;
      for (const part of parts) {
        if (!folder.folders.has(part)) {
          folder.folders.set(part, newFolder(part));
          folder.children.push(folder.folders.get(part));
        }
        folder = folder.folders.get(part);
        file.tallies.forEach(([covered, count], column) => {
          folder.tallies[column][0] += covered;
          folder.tallies[column][1] += count;
        });
      }
      folder.children.push(file);
    }
    root.children = root.children.map((child) => this.finishFolder(child));
    return root;
  }

  /* A folder with only one thing in it is joined to that, as in "lib/math/". A long index starts folded. */
  finishFolder(item) {
    const MAX_FILES_UNFOLDED = 200;
    if (!item.children) return item;
    item.children = item.children.map((child) => this.finishFolder(child));
    if (item.children.length === 1) return Object.assign(item.children[0], { name: item.name + item.children[0].name });
    item.isOpen = this.files.length <= MAX_FILES_UNFOLDED;
    item.button = element("button", "");
    item.button.addEventListener("click", () => {
      item.isOpen = !item.isOpen;
      this.draw();
      item.button.focus();
    });
    const cells = item.tallies.slice(1).map((tally) => this.tallyCell(tally));
    item.row = element("tr", "folder", element("td", "", item.button), ...cells);
    return item;
  }

  tallyCell([covered, count]) {
    const reaches = (watermark) => 10000 * covered >= watermark * count;
    const { high, low } = this.table.dataset; // in hundredths of a percent
    const color = !count ? "gray" : reaches(high) ? "green" : reaches(low) ? "yellow" : "red";
    const text = `${count ? formatShare(covered / count) : "-"} (${covered}/${count})`;
    return element("td", `column-entry-${color}`, element("pre", "", text));
  }

  /* The least covered come first, as they are what one looks for. */
  sortBy(column) {
    this.isRising = column === this.column ? !this.isRising : true;
    this.column = column;
    this.headings.forEach((heading, i) => {
      heading.ariaSort = i !== column ? null : this.isRising ? "ascending" : "descending";
    });
    this.draw();
  }

  /* What has nothing to cover comes last in either direction. */
  inOrder(items, nameOf) {
    const sign = this.isRising ? 1 : -1;
    const isEmpty = (item) => item.tallies[this.column][1] === 0;
    const share = (item) => shareOf(...item.tallies[this.column]);
    const byName = (a, b) => sign * ((nameOf(a) > nameOf(b)) - (nameOf(a) < nameOf(b)));
    const byShare = (a, b) => isEmpty(a) - isEmpty(b) || sign * (share(a) - share(b));
    return [...items].sort(this.column === 0 ? byName : byShare);
  }

  addRow(rows, item, name, depth) {
    (item.link ?? item.button).textContent = name;
    item.row.style.setProperty("--depth", depth);
    rows.append(item.row);
  }

  addFolder(rows, folder, depth) {
    for (const item of this.inOrder(folder.children, (child) => child.name)) {
      this.addRow(rows, item, item.name, depth);
      if (item.button) item.button.ariaExpanded = String(item.isOpen);
      if (item.isOpen) this.addFolder(rows, item, depth + 1);
    }
  }

  /* A search lists the files that match by their whole paths, without folders. */
  draw() {
    const rows = document.createDocumentFragment();
    const isSearching = wordsOf(this.search.value).length > 0;
    const matches = matcher(this.search.value);
    const found = this.files.filter((file) => matches({ full: file.path }));
    if (isSearching) for (const file of this.inOrder(found, (item) => item.path)) this.addRow(rows, file, file.path, 0);
    else this.addFolder(rows, this.root, 0);
    this.body.replaceChildren(rows);
    byId("found").textContent = isSearching ? `${formatCount(found.length)} of ${formatCount(this.files.length)} match` : "";
  }
}

document.addEventListener("DOMContentLoaded", () => byId("index") && new CoverageIndex(byId("index")));
