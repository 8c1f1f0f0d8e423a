/* Reads a column that src/report/html_columns.c wrote. A block is inflated when it is first needed, so `at` works
 * only for a row that has been loaded. */
class Column {
  constructor(name) {
    this.elements = document.querySelectorAll(`script[data-column="${name}"]`);
    this.rowsPerBlock = Number(this.elements[0]?.dataset.rows ?? 1);
    this.loads = [];
    this.blocks = [];
  }

  static inflate(base64) {
    const bytes = Uint8Array.fromBase64?.(base64) ?? Column.decodeSlowly(base64);
    return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).text();
  }

  static decodeSlowly(base64) {
    const binary = atob(base64);
    const bytes = new Uint8Array(binary.length);
    for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
    return bytes;
  }

  /* Gives the block's rows. */
  loadBlock(block) {
    this.loads[block] ??= Column.inflate(this.elements[block].textContent).then(
      (text) => (this.blocks[block] = text.split("\n")),
    );
    return this.loads[block];
  }

  load(rows) {
    const blocks = new Set(rows.map((row) => Math.floor(row / this.rowsPerBlock)));
    return Promise.all([...blocks].map((block) => this.loadBlock(block)));
  }

  at(row) {
    return this.blocks[Math.floor(row / this.rowsPerBlock)][row % this.rowsPerBlock];
  }

  async get(row) {
    await this.load([row]);
    return this.at(row);
  }

  /* Yields the number of each block's first row, and its rows. The browser gets turns to handle keys and draw. */
  async *eachBlock() {
    const TURN_MILLISECONDS = 30;
    let turnStart = performance.now();
    for (let block = 0; block < this.elements.length; block++) {
      yield [block * this.rowsPerBlock, await this.loadBlock(block)];
      if (performance.now() - turnStart < TURN_MILLISECONDS) continue;
      await nextTurn();
      turnStart = performance.now();
    }
  }

  /* The whole column, to compute with. A count over 2^53 is rounded here, so show what `at` gives. */
  numbers() {
    return (this.parsed ??= this.parse());
  }

  async parse() {
    const blocks = await Promise.all(Array.from(this.elements, (_, block) => this.loadBlock(block)));
    const numbers = new Float64Array(blocks.reduce((sum, rows) => sum + rows.length, 0));
    let next = 0;
    for (const rows of blocks) for (const row of rows) numbers[next++] = Number(row);
    return numbers;
  }
}

/* A timer would do, but browsers slow those down. */
function nextTurn() {
  const channel = new MessageChannel();
  channel.port2.postMessage(null);
  return new Promise((resolve) => (channel.port1.onmessage = resolve));
}

/* The numbers below `count` that pass the test. */
function rowsWhere(count, test) {
  const rows = [];
  for (let row = 0; row < count; row++) if (test(row)) rows.push(row);
  return rows;
}

/* The first `count` of the rows in the order of `compare`. Far quicker than sorting them all. */
function firstRows(rows, count, compare) {
  let best = [], last;
  for (const row of rows) {
    if (last !== undefined && compare(row, last) >= 0) continue;
    if (best.push(row) < 2 * count) continue;
    best = best.sort(compare).slice(0, count);
    last = best.at(-1);
  }
  return best.sort(compare).slice(0, count);
}
