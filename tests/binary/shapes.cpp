// Inlining at several depths, loops that get discriminators, a cold part, a lambda and a local class.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

extern "C" int checksum(const char *text, int rounds);

namespace shapes {
template <typename T> struct Box {
    T sides[3];
    T volume() const {
        T product = 1;
        for (T side : sides) product *= side;
        return product;
    }
};

inline __attribute__((noinline)) int shared_by_units(int n) {
    return n * n + 1;
}
} // namespace shapes

int main(int argc, char **argv) {
    struct Local {
        static __attribute__((noinline)) int twice(int n) {
            return 2 * n;
        }
    };
    shapes::Box<int> boxes[20];
    for (int i = 0; i < 20; i++) boxes[i] = {{checksum(argv[0], i), Local::twice(argc), i}};
    if (boxes[3].volume() == 77) std::abort();
    std::sort(boxes, boxes + 20, [](const auto &a, const auto &b) { return a.volume() < b.volume(); });
    return std::printf("%d\n", shapes::shared_by_units(boxes[argc].volume())) < 0;
}
