// Measures Duktape, with other programs than those that train it.
var state = 7;
function pick(limit) {
    state = (state * 48271) % 2147483647;
    return state % limit;
}

function Heap() {
    this.items = [];
}
Heap.prototype.add = function (item) {
    var items = this.items, at = items.length;
    for (; at > 0 && items[(at - 1) >> 1].cost > item.cost; at = (at - 1) >> 1) items[at] = items[(at - 1) >> 1];
    items[at] = item;
};
Heap.prototype.take = function () {
    var items = this.items, first = items[0], last = items.pop(), at = 0;
    if (items.length === 0) return first;
    for (var child = 1; child < items.length; at = child, child = 2 * at + 1) {
        if (child + 1 < items.length && items[child + 1].cost < items[child].cost) child++;
        if (items[child].cost >= last.cost) break;
        items[at] = items[child];
    }
    items[at] = last;
    return first;
};
function shortestPaths() {
    var edges = [], best = {}, queue = new Heap(), total = 0;
    for (var i = 0; i < 2000; i++) edges.push([pick(2000), pick(2000), pick(2000)]);
    queue.add({ node: 0, cost: 0 });
    while (queue.items.length) {
        var here = queue.take();
        if (best["n" + here.node] !== undefined) continue;
        best["n" + here.node] = here.cost;
        edges[here.node].forEach(function (node) {
            queue.add({ node: node, cost: here.cost + Math.abs(node - here.node) });
        });
    }
    for (var name in best) total += best[name];
    return total;
}

function logLines() {
    var lines = [], byPath = {};
    for (var i = 0; i < 1000; i++) lines.push("host" + pick(20) + " GET /page/" + pick(300) + " " + (200 + pick(3)));
    lines.join("\n").split("\n").forEach(function (line) {
        var match = /^(\w+) GET (\S+) (\d+)$/.exec(line);
        byPath[match[2]] = byPath[match[2]] || { hits: 0, hosts: [] };
        byPath[match[2]].hits++;
        byPath[match[2]].hosts.push(match[1].substring(2));
    });
    var copy = JSON.parse(JSON.stringify(byPath));
    return Object.keys(copy).sort(function (a, b) {
        return copy[b].hits - copy[a].hits;
    }).length;
}

function editDistance() {
    var a = "", b = "", row = [];
    for (var i = 0; i < 110; i++) {
        a += String.fromCharCode(65 + pick(4));
        b += String.fromCharCode(65 + pick(4));
    }
    for (i = 0; i <= b.length; i++) row[i] = i;
    for (i = 1; i <= a.length; i++) {
        var next = [i];
        for (var j = 1; j <= b.length; j++)
            next[j] = Math.min(row[j] + 1, next[j - 1] + 1, row[j - 1] + (a.charCodeAt(i - 1) === b.charCodeAt(j - 1) ? 0 : 1));
        row = next;
    }
    return row[b.length];
}

function mandelbrot() {
    var inside = 0;
    for (var y = -1; y < 1; y += 0.04)
        for (var x = -2; x < 1; x += 0.04) {
            var re = 0, im = 0, n = 0;
            for (; n < 30 && re * re + im * im <= 4; n++) {
                var square = re * re - im * im + x;
                im = 2 * re * im + y;
                re = square;
            }
            inside += n & 1;
        }
    return inside;
}

shortestPaths() + logLines() + editDistance() + mandelbrot();
