// Trains Duktape: objects, arrays, strings, regular expressions, JSON, closures and arithmetic.
var seed = 1;
function random(limit) {
    seed = (seed * 16807) % 2147483647;
    return seed % limit;
}

function Tree(key) {
    this.key = key;
    this.left = this.right = null;
}
Tree.prototype.insert = function (key) {
    var side = key < this.key ? "left" : "right";
    if (this[side] === null) this[side] = new Tree(key);
    else this[side].insert(key);
};
Tree.prototype.height = function () {
    return 1 + Math.max(this.left ? this.left.height() : 0, this.right ? this.right.height() : 0);
};
function trees() {
    var root = new Tree(5000);
    for (var i = 0; i < 2500; i++) root.insert(random(10000));
    return root.height();
}

function words() {
    var parts = [], counts = {}, distinct = 0;
    for (var i = 0; i < 3000; i++) {
        var word = "";
        for (var n = 1 + random(4); n > 0; n--) word += String.fromCharCode(97 + random(9));
        parts.push(word);
    }
    var text = parts.join(" ");
    text.split(" ").forEach(function (word) {
        counts[word] = (counts[word] || 0) + 1;
    });
    for (var key in counts) if (key.charCodeAt(0) & 1) distinct++;
    return distinct + text.replace(/([a-c]+)d\w*/g, "$1").length + text.toUpperCase().indexOf("III");
}

function orders() {
    var list = [];
    for (var i = 0; i < 900; i++) list.push({ id: i, name: "item" + random(500), price: random(9000), tags: [i, i >> 1] });
    list = JSON.parse(JSON.stringify(list));
    list.sort(function (a, b) {
        return a.price - b.price;
    });
    return list
        .filter(function (order) {
            return order.name.substring(4) !== "7";
        })
        .map(function (order) {
            return order.price * order.tags.length;
        }).length;
}

function numbers() {
    var composite = [], primes = 0, area = 0;
    for (var i = 0; i < 20000; i++) composite[i] = false;
    for (i = 2; i < composite.length; i++) {
        if (composite[i]) continue;
        primes = (primes << 1) ^ i;
        for (var j = 2 * i; j < composite.length; j += i) composite[j] = true;
    }
    for (var x = 0; x <= 1; x += 0.0001) area += Math.sqrt(1 - x * x) / 2;
    return (primes & 0xffff) + Math.floor(area);
}

trees() + words() + orders() + numbers();
