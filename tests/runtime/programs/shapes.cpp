// Virtual calls, for vtable profiling. With an argument, ends by killing itself.
#include <signal.h>

struct Shape {
    virtual int corners() const = 0;
};

struct Triangle : Shape {
    int corners() const override;
};

struct Square : Shape {
    int corners() const override;
};

int Triangle::corners() const {
    return 3;
}

int Square::corners() const {
    return 4;
}

extern "C" __attribute__((noinline)) int count_corners(const Shape *shape) {
    return shape->corners();
}

int main(int argc, char **) {
    Triangle triangle;
    Square square;
    const Shape *volatile shapes[] = {&triangle, &square, &square, &square};
    int total = 0;
    for (int i = 0; i < 400; i++) total += count_corners(shapes[i % 4]);
    if (argc > 1) raise(SIGKILL);
    return total != 1500;
}
