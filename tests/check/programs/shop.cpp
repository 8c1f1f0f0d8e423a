// `checksum` is the hottest function. It and the two rules are static, so their profile names hold a path.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#define LARGER(a, b) ((a) > (b) ? (a) : (b))

[[gnu::noinline]] static uint64_t tax(uint64_t price) {
    return price + price / 5;
}

[[gnu::noinline]] static uint64_t discount(uint64_t price) {
    return price - price / 10;
}

template <typename Number> inline Number mix(Number state) {
    state ^= state >> 13;
    return state * 0x1ce4e5b9;
}

[[gnu::noinline]] static uint64_t checksum(uint64_t state, uint64_t rounds) {
    for (uint64_t i = 0; i < rounds; i++) {
        state = mix(state + i);
        // EDIT
    }
    return state;
}

[[gnu::noinline]] uint64_t price_order(uint64_t (*rule)(uint64_t), uint64_t order) {
    uint64_t price = rule(LARGER(order % 1000, 10));
    if (price > 5000) {
        std::puts("dear");
        return 0;
    }
#if 0
    price = 1;
#endif
    switch (order % 3) {
    case 0: price += mix<uint32_t>(order) % 2; break;
    case 1:
        if (price > 100 && order % 2) std::fflush(stdout);
        break;
    default: break;
    }
    return price + checksum(order, order % 64 + 20) % 2;
}

int main(int, char **argv) {
    uint64_t total = 0, n_orders = std::strtoull(argv[1], nullptr, 10);
    for (uint64_t order = 0; order < n_orders; order++)
        total += price_order(order % 50 ? tax : discount, order);
    return total == 1;
}
