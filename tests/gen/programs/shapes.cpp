// Virtual calls, templates inlined many levels deep, exceptions, and initialisers that run before main.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <stdexcept>
#include <vector>

struct Shape {
    virtual ~Shape() = default;
    virtual long area() const = 0;
};

struct Square : Shape {
    long side;
    explicit Square(long length) : side(length) {
    }
    long area() const override {
        return side * side;
    }
};

struct Group : Shape {
    std::vector<std::unique_ptr<Shape>> members;
    long area() const override {
        long total = 0;
        for (const auto &member : members) total += member->area();
        if (total < 0) throw std::overflow_error("area");
        return total;
    }
};

static std::map<long, long> seen = {{1, 1}, {4, 2}}; // NOLINT(bugprone-throwing-static-initialization)

static std::unique_ptr<Shape> make_shape(long seed, int depth) {
    if (depth == 0 || seed % 3 == 0) return std::make_unique<Square>(seed % 17);
    auto group = std::make_unique<Group>();
    for (long i = 0; i <= seed % 4; i++) group->members.push_back(make_shape(seed / 2 + i, depth - 1));
    return group;
}

int main(int argc, char **argv) try {
    long n = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 100, total = 0;
    for (long round = 0; round < n; round++) {
        auto shape = make_shape(round * 7919, 4);
        std::vector<long> areas;
        // NOLINTNEXTLINE(performance-inefficient-vector-operation): the growing is code to be sampled
        for (long i = 0; i < 40; i++) areas.push_back((shape->area() + i * i * 31) % 101);
        std::sort(areas.begin(), areas.end());
        total += ++seen[areas[20]];
    }
    std::printf("%ld\n", total);
} catch (...) {
    return 1;
}
