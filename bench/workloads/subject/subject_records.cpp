// Instantiates library templates over distinct types, as an application does, to get many functions with long
// names. It is compiled several times, and each -DPART=N makes other types.
#include "subject.h"
#include <algorithm>
#include <deque>
#include <functional>
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringMap.h>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <variant>

#ifndef PART
#define PART 1
#endif
#ifndef N_TYPES
#define N_TYPES 1
#endif

namespace app::storage {
template <int N> struct Record {
    std::string name;
    uint64_t id = 0;
    static Record make(Rng &r) {
        return {word(r), r() % 997};
    }
    bool operator<(const Record &o) const {
        return id != o.id ? id < o.id : name < o.name;
    }
    bool operator==(const Record &o) const {
        return id == o.id && name == o.name;
    }
};
template <class T> struct Hash {
    size_t operator()(const T &t) const {
        return std::hash<std::string>()(t.name) ^ t.id;
    }
};
template <class T> struct Visitor {
    virtual ~Visitor() = default;
    virtual uint64_t visit(const T &) = 0;
};
template <class T, int K> struct Pass : Visitor<T> {
    uint64_t visit(const T &t) override {
        return t.id % (K + 2) ? t.name.size() : K;
    }
};

template <class T> uint64_t sorting(Rng &r, int n) {
    std::vector<T> v;
    // NOLINTNEXTLINE(performance-inefficient-vector-operation): growing is code that the profile should have
    for (int i = 0; i < n; i++) v.push_back(T::make(r));
    if (r() % 2)
        std::sort(v.begin(), v.end());
    else
        std::stable_sort(v.begin(), v.end(), [](auto &a, auto &b) { return a.name < b.name; });
    v.erase(std::unique(v.begin(), v.end()), v.end());
    return v.size();
}
template <class T> uint64_t trees(Rng &r, int n) {
    std::map<std::string, std::set<T>> m;
    for (int i = 0; i < n; i++) m[word(r).substr(0, 2)].insert(T::make(r));
    if (r() % 3 == 0) m.erase(m.begin());
    auto copy = m;
    return copy.size();
}
template <class T> uint64_t hashing(Rng &r, int n) {
    std::unordered_map<T, std::deque<T>, Hash<T>> m;
    for (int i = 0; i < n; i++) m[T::make(r)].push_front(T::make(r));
    return m.size() + m.erase(T::make(r));
}
template <class T> uint64_t dispatch(Rng &r, int n) {
    std::vector<std::shared_ptr<Visitor<T>>> v{std::make_shared<Pass<T, 0>>(), std::make_shared<Pass<T, 1>>(),
                                               std::make_shared<Pass<T, 2>>(),
                                               std::make_shared<Pass<T, 3>>()};
    std::function<uint64_t(const T &)> f[] = {
        [](const T &t) { return t.id; }, [&](const T &t) { return v[std::min(r() % 4, r() % 4)]->visit(t); }};
    uint64_t s = 0;
    for (int i = 0; i < n; i++) {
        std::variant<int, std::string, T> x = i;
        if (r() % 4) x = T::make(r);
        if (auto *t = std::get_if<T>(&x)) s += f[r() % 5 != 0](*t);
    }
    return s;
}
template <class T> uint64_t adt(Rng &r, int n) {
    llvm::DenseMap<unsigned, llvm::SmallVector<T, 2>> d;
    llvm::StringMap<T> s;
    llvm::MapVector<unsigned, T> m;
    for (int i = 0; i < n; i++) {
        T t = T::make(r);
        d[t.id].push_back(t), s[t.name] = t, m[t.id] = t;
    }
    return d.size() + s.size() + m.size() + d.erase(r() % 997);
}
template <int... I> bool add(std::integer_sequence<int, I...>) {
    (cases().insert(cases().end(), {sorting<Record<PART * 100 + I>>, trees<Record<PART * 100 + I>>,
                                    hashing<Record<PART * 100 + I>>, dispatch<Record<PART * 100 + I>>,
                                    adt<Record<PART * 100 + I>>}),
     ...);
    return true;
}
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): the cases register themselves
static bool added = add(std::make_integer_sequence<int, N_TYPES>());
} // namespace app::storage
