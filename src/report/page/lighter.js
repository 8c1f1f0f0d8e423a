/* Searches the functions that are not in `report`. src/report/html_lighter.c writes them after this script, so
 * that the page is drawn first. Chunks are inflated and searched one at a time, with a turn for the browser after each. */
class LighterFunctions {
  static MAX_FOUND = 1000;

  constructor() {
    this.texts = [];
    this.latestSearch = 0;
    this.chunks = new Promise((resolve) => {
      document.addEventListener("DOMContentLoaded", () => resolve(document.querySelectorAll("script.lighter")));
    });
    setTimeout(() => this.prepare(), 500); // not while the page is first drawn
  }

  async textOf(i, chunk) {
    await LighterFunctions.nextTurn();
    return (this.texts[i] ??= LighterFunctions.inflate(chunk));
  }

  async prepare() {
    for (const [i, chunk] of (await this.chunks).entries()) await this.textOf(i, chunk);
  }

  static inflate(chunk) {
    const binary = atob(chunk.textContent);
    const bytes = new Uint8Array(binary.length);
    for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  }

  /* A timer would do, but browsers slow those down. */
  static nextTurn() {
    const channel = new MessageChannel();
    channel.port2.postMessage(null);
    return new Promise((resolve) => (channel.port1.onmessage = resolve));
  }

  static row(line) {
    const [full, weight, inclusive_weight, max_count, entry_count, old_weight, change, hash_changed] = line.split("\t");
    return { name: { full }, weight, inclusive_weight, max_count, entry_count, old_weight, change, hash_changed };
  }

  /* One scan of the whole text for the longest word leaves few lines to test for the others. */
  static collect(text, query, rows) {
    const longest = wordsOf(query).reduce((a, b) => (b.length > a.length ? b : a));
    const pattern = wordPattern(longest, "gi"), matches = matcher(query);
    for (let hit; rows.length <= LighterFunctions.MAX_FOUND && (hit = pattern.exec(text)); ) {
      const start = text.lastIndexOf("\n", hit.index) + 1;
      pattern.lastIndex = text.indexOf("\n", hit.index);
      if (matches({ full: text.slice(start, text.indexOf("\t", start)) }))
        rows.push(LighterFunctions.row(text.slice(start, pattern.lastIndex)));
    }
  }

  /* Gives null if the query is empty, or another has taken its place. */
  async search(query) {
    const search = ++this.latestSearch, rows = [];
    if (wordsOf(query).length === 0) return null;
    for (const [i, chunk] of (await this.chunks).entries()) {
      const text = await this.textOf(i, chunk);
      if (search !== this.latestSearch) return null;
      LighterFunctions.collect(text, query, rows);
      if (rows.length > LighterFunctions.MAX_FOUND) return { rows: rows.slice(0, -1), isCut: true };
    }
    return { rows, isCut: false };
  }
}
