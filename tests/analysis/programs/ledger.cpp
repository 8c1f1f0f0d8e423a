// Prices a day's orders. `checksum` is by far the hottest function, and `refund` never runs.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

namespace ledger {

struct Rule {
    virtual ~Rule() = default;
    virtual uint64_t apply(uint64_t price) const = 0;
};

struct Tax : Rule {
    uint64_t apply(uint64_t price) const override;
};

struct Discount : Rule {
    uint64_t apply(uint64_t price) const override;
};

struct Coupon : Rule {
    uint64_t apply(uint64_t price) const override;
};

[[gnu::noinline]] uint64_t Tax::apply(uint64_t price) const {
    return price + price / 5;
}

[[gnu::noinline]] uint64_t Discount::apply(uint64_t price) const {
    return price - price / 10;
}

[[gnu::noinline]] uint64_t Coupon::apply(uint64_t price) const {
    return price > 50 ? price - 50 : 0;
}

inline uint64_t mix(uint64_t state) {
    state ^= state >> 29;
    return state * 0xbf58476d1ce4e5b9;
}

[[gnu::noinline]] uint64_t checksum(uint64_t state, int rounds) {
    for (int i = 0; i < rounds; i++) {
        state = mix(state + i);
        // EDIT
    }
    return state;
}

[[gnu::noinline]] uint64_t price_order(const Rule &rule, uint64_t order) {
    uint64_t price = rule.apply(order % 1000);
    return price + checksum(order, static_cast<int>(order % 64) + 20) % 2;
}

[[gnu::noinline]] uint64_t refund(uint64_t total) {
    for (; total > 100; total /= 3) std::puts("refunding");
    return total;
}

} // namespace ledger

int main(int argc, char **argv) {
    std::vector<std::unique_ptr<ledger::Rule>> rules;
    rules.reserve(100);
    for (int i = 0; i < 70; i++) rules.push_back(std::make_unique<ledger::Tax>());
    for (int i = 0; i < 28; i++) rules.push_back(std::make_unique<ledger::Discount>());
    for (int i = 0; i < 2; i++) rules.push_back(std::make_unique<ledger::Coupon>());
    uint64_t total = 0, n_orders = std::strtoull(argv[1], nullptr, 10);
    for (uint64_t order = 0; order < n_orders; order++) total += price_order(*rules[order % 100], order);
    if (argc > 2) total = ledger::refund(total);
    return total == 0;
}
