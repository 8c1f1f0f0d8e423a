// Many kinds of mangling, under names that the tests change with -D. It is compiled, never run.
// NOLINTBEGIN(performance-*): the types are chosen for their manglings
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>
#if __cplusplus >= 202002L
#include <ranges>
#endif

#ifndef SPACE
#define SPACE app
#endif
#ifndef ITEM
#define ITEM Item
#endif
#ifndef PLAIN_SPACE
#define PLAIN_SPACE SPACE
#endif
#ifndef COUNT
#define COUNT char16_t
#endif

namespace other {
struct Thing {
    static int app(Thing *, Thing *);
};
int Thing::app(Thing *a, Thing *b) {
    return a == b;
}
} // namespace other

namespace PLAIN_SPACE {
struct Plain {};
} // namespace PLAIN_SPACE

namespace SPACE {
using Simple = ::PLAIN_SPACE::Plain;
enum class Colour {
    red
};

struct ITEM {
    ITEM() = default;
    explicit ITEM(const Simple &) {
    }
    virtual ~ITEM() = default;
    virtual ITEM *clone() const {
        return nullptr;
    }
    bool operator<(const ITEM &) const & noexcept {
        return false;
    }
    template <class T> explicit operator T *() const volatile {
        return nullptr;
    }
    int size = 0;
    using Size = int;
};

struct Other {
    virtual ~Other() = default;
};

struct Derived : Other, virtual ITEM {
    using ITEM::ITEM;
    Derived *clone() const override;
};
Derived *Derived::clone() const {
    return nullptr;
}

inline auto hook = [](ITEM *, ITEM *) {};
ITEM global;
thread_local std::string name;

template <class T> struct Traits {
    static constexpr bool ok = true;
};

static void internal(ITEM &, const ITEM *, COUNT, COUNT *, COUNT *) {
}
void pointers(int ITEM::*, bool (ITEM::*)(const ITEM &) const & noexcept, ITEM (*)[3],
              void (*)(ITEM, Simple)) {
}
void streams(std::ostream &, other::Thing, Simple, Simple *, Simple *, other::Thing *, std::allocator<ITEM>) {
}
template <Colour, ITEM *, int ITEM::*> void values(Colour) {
}
template <template <class> class Box, class... T> void packs(Box<ITEM>, Box<T>..., ITEM) {
}
template <class T, int N> void array(T (&)[N + 1], typename T::Size, ITEM *) {
}
template <class T> auto member(T t, ITEM *i) -> decltype(t.size + i->size, new T(t), ITEM{}, sizeof(T)) {
    return 0;
}
template <class... T> auto fold(T... t) -> decltype((static_cast<const ITEM &>(t).size + ... + 0)) {
    return 0;
}
} // namespace SPACE

template <class T> std::enable_if_t<SPACE::Traits<T>::ok, SPACE::ITEM> constrained(T, SPACE::Simple) {
    return {};
}

#if __cplusplus >= 202002L
template <class T>
concept Sized = requires(T t) { t.size; };
template <Sized T>
    requires(sizeof(T) >= sizeof(SPACE::ITEM))
int ranged(std::vector<T> &items, Sized auto, SPACE::Simple) {
    int sum = 0;
    for (auto &item : items | std::views::take(2)) sum += item.size;
    return sum + []<class U>(U *, SPACE::ITEM *) { return 1; }(&sum, nullptr);
}
#endif

inline void use(std::map<std::string, SPACE::ITEM> &map, std::vector<SPACE::ITEM> &items) {
    using namespace SPACE;
    static ITEM kept{Simple{}};
    struct Local {
        void take(Local *, ITEM *, Local *) {
        }
    };
    Local().take(nullptr, nullptr, nullptr);
    Derived derived{Simple{}};
    ITEM three[3];
    internal(kept, static_cast<ITEM *>(kept), 0, nullptr, nullptr);
    hook(three, three);
    values<Colour::red, &global, &ITEM::size>(Colour::red);
    packs<Traits, ITEM, Simple>({}, {}, {}, kept);
    array<ITEM, 2>(three, 0, three);
    member(kept, three);
    fold(kept, derived);
    constrained(kept, {});
    std::sort(items.begin(), items.end(), [](const auto &a, const ITEM &b) { return a < b; });
    std::function<void(std::shared_ptr<ITEM>)> call = [&](auto item) { map[name] = *item; };
    call(std::make_shared<Derived>());
    items.push_back(std::get<ITEM>(std::make_tuple(Simple{}, kept)));
#if __cplusplus >= 202002L
    ranged(items, kept, {});
#endif
}

auto *keep_use = use;
// NOLINTEND(performance-*)
