// Cases that run three header-only libraries, which stand in for an application's own code.
#include "subject.h"
#define FMT_HEADER_ONLY
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include <regex>

namespace app::storage {
template <class J> J document(Rng &r, int depth) {
    switch (r() % (depth ? 6 : 4)) {
    case 0: return word(r);
    case 1: return int64_t(r()) >> r() % 64;
    case 2: return double(r() % 100000) / 7;
    case 3: return r() % 2 == 0;
    default: break;
    }
    J j;
    bool object = r() % 2;
    for (int i = r() % 6; i >= 0; i--)
        if (object)
            j[word(r)] = document<J>(r, depth - 1);
        else
            j.push_back(document<J>(r, depth - 1));
    return j;
}
template <class J> uint64_t json(Rng &r, int n) {
    uint64_t s = 0;
    for (int i = 0; i <= n / 8; i++) {
        J j = document<J>(r, 4);
        if (r() % 2)
            s += J::parse(j.dump(r() % 3)) == j;
        else if (r() % 2)
            s += J::from_cbor(J::to_cbor(j)).size();
        else
            s += J::diff(j, document<J>(r, 3)).size();
    }
    return s;
}
static uint64_t regex(Rng &r, int n) {
    const char *pattern[] = {"[a-f]+(x|yz)*", "^(\\w)\\1", "(a|e|i|o|u){2,}\\b", "q[^u]?.*z$"};
    std::regex e(pattern[r() % 4]);
    uint64_t s = 0;
    for (int i = 0; i < n; i++) s += std::regex_replace(word(r), e, "<$&>").size();
    return s;
}
static uint64_t format(Rng &r, int n) {
    uint64_t s = 0;
    for (int i = 0; i < n; i++)
        s += fmt::format("{:>20} {:#x} {:.3e} {}", word(r), r(), r() / 3.0, std::vector<int>(r() % 5)).size();
    return s;
}
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): the cases register themselves
static bool added = (cases().insert(cases().end(), {json<nlohmann::json>, regex, format}), true);
} // namespace app::storage
