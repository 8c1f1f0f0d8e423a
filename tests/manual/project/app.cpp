// The manual's program with a heap, and with a namespace and a class that NEW_NAMES renames.
#include <cstdio>

#ifdef NEW_NAMES
#define geo lib::shapes
#define Square Quad
#endif

namespace geo {

struct Square {
    int side;
};

int area(const Square &square) {
    return square.side * square.side;
}

} // namespace geo

int main(int argc, char ** /*argv*/) {
    auto *volatile square = new geo::Square{argc};
    std::printf("%d\n", geo::area(*square));
    delete square;
}
