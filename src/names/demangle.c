/* Readable names, from GCC's demanglers for C++ and Rust in libiberty. Those two objects may be linked into
 * any program; the rest of that library is under the plain LGPL, and none of it is used.
 *
 * A damaged name of a hundred bytes can keep those demanglers busy for hours, and they take no limit. So
 * their output is cut off, and two kinds of name on which they work without output are not given to them. */
#include <errno.h>
#include <setjmp.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

#include "base/buffer.h"
#include "names/simplify.h"
#include "names/symbol.h"
#include "names/tree.h"
#include "profkit/mangling.h"

enum {
    /* The C++ demangler takes a few hundred bytes of stack for each byte of its input. */
    MAX_MANGLED_BYTES = 8 << 10,
    /* Back-references let a short name stand for a readable one of astronomic length. */
    MAX_READABLE_BYTES = 256 << 10,
    /* Each back-reference ends in '_'. So few make a tree of some millions of nodes at most. */
    HARMLESS_UNDERSCORES = 24,
    MAX_SEARCHED_NODES = 1 << 22,
    HARMLESS_BINDER_DIGITS = 2,
};

/* The Rust demangler's one need from elsewhere in libiberty is this table of ASCII's classes, with the bits
 * that <libiberty/safe-ctype.h> defines. It is weak and complete, for programs that use libiberty too. */
#define IN(c, low, high) ((c) >= (low) && (c) <= (high))
#define IS_LETTER(c) IN((c) | 0x20, 'a', 'z')
#define IS_DIGIT(c) IN(c, '0', '9')
// clang-format off
#define CLASSES(c) (                                                            \
    ((c) == ' ' || (c) == '\t') << 0 |                     /* blank */          \
    ((c) < ' ' || (c) == 0x7f) << 1 |                      /* control */        \
    IS_DIGIT(c) << 2 |                                                          \
    IN(c, 'a', 'z') << 3 |                                                      \
    IN(c, ' ', '~') << 4 |                                 /* printable */      \
    (IN(c, '!', '~') && !IS_LETTER(c) && !IS_DIGIT(c)) << 5 |                   \
    ((c) == ' ' || IN(c, '\t', '\r')) << 6 |               /* space */          \
    IN(c, 'A', 'Z') << 7 |                                                      \
    (IS_DIGIT(c) || IN((c) | 0x20, 'a', 'f')) << 8 |                            \
    (IS_LETTER(c) || (c) == '_') << 9 |                    /* starts a name */  \
    ((c) == '\n' || (c) == '\r') << 10 |                   /* vertical space */ \
    ((c) == 0 || (c) == ' ' || (c) == '\t' || IN(c, '\v', '\f')) << 11)
// clang-format on
#define CLASSES_4(c) CLASSES(c), CLASSES((c) + 1), CLASSES((c) + 2), CLASSES((c) + 3)
#define CLASSES_16(c) CLASSES_4(c), CLASSES_4((c) + 4), CLASSES_4((c) + 8), CLASSES_4((c) + 12)
#define CLASSES_64(c) CLASSES_16(c), CLASSES_16((c) + 16), CLASSES_16((c) + 32), CLASSES_16((c) + 48)
#ifdef _WIN32 // where other files cannot refer to a weak definition
#define SHAREABLE __attribute__((selectany))
#else
#define SHAREABLE __attribute__((weak))
#endif
SHAREABLE const unsigned short _sch_istable[256] = {CLASSES_64(0), CLASSES_64(64)};

struct sink {
    struct pk_buffer *out;
    jmp_buf give_up;
};

static void append(const char *text, size_t length, void *context) {
    struct sink *sink = context;
    // A callback has no other way to stop the demangler.
    if (sink->out->size > MAX_READABLE_BYTES || sink->out->failure) longjmp(sink->give_up, 1);
    pk_put(sink->out, text, length);
}

typedef int demangler_fn(const char *mangled, int options, demangle_callbackref callback, void *context);

static bool try_demangler(demangler_fn *demangle, int options, const char *mangled, struct pk_buffer *out) {
    struct sink sink = {.out = out};
    size_t start = out->size;
    if (setjmp(sink.give_up) == 0) {
        if (demangle(mangled, options, append, &sink)) return true;
    }
    out->size = start;
    return false;
}

/* A Rust binder, as in `for<'a, 'b>`, is "FG" or "DG", the number of lifetimes in base 62, and '_'. The
 * demangler counts up to that number even where it prints nothing. An identifier such as "CFGBuilder_" looks
 * like a huge binder, but only an identifier leaves the name valid when its "G" becomes "H". */
static bool has_endless_binder(const char *mangled, struct pk_buffer *out) {
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (mangled[1] != 'R') return false;
    char changed[MAX_MANGLED_BYTES + 1];
    memcpy(changed, mangled, strlen(mangled) + 1);
    for (const char *g = mangled; (g = strchr(g + 1, 'G'));)
        if ((g[-1] == 'F' || g[-1] == 'D') && strspn(g + 1, digits) > HARMLESS_BINDER_DIGITS)
            changed[g - mangled] = 'H';
    if (strcmp(changed, mangled) == 0) return false;
    size_t start = out->size;
    bool is_valid = try_demangler(rust_demangle_callback, 0, changed, out);
    out->size = start;
    return !is_valid;
}

/* For a pack expansion ("Dp", "sp" or "sZ"), the C++ demangler searches the whole tree without printing. It
 * follows every back-reference, so 36 types that each use the one before twice take 2^36 steps. */
static bool has_endless_search(const char *mangled, struct pk_buffer *out) {
    size_t n_underscores = 0;
    for (const char *c = mangled; *c; c++) n_underscores += *c == '_';
    if (n_underscores <= HARMLESS_UNDERSCORES ||
        !(strstr(mangled, "Dp") || strstr(mangled, "sp") || strstr(mangled, "sZ")))
        return false;
    struct pk_arena arena = {0};
    struct pk_error err;
    const struct pk_node *encoding =
        pk_mangling_parse(pk_str_of(mangled + 2), PK_FRAGMENT_ENCODING, &arena, &err);
    if (!encoding && err.code == PK_ERR_NOMEM) out->failure = ENOMEM;
    bool is_endless = !encoding || encoding->n_descendants > MAX_SEARCHED_NODES;
    pk_arena_deinit(&arena);
    return is_endless;
}

static bool put_readable(struct pk_buffer *out, struct pk_str symbol) {
    bool is_mangled = pk_str_starts_with(symbol, PK_STR("_Z")) || pk_str_starts_with(symbol, PK_STR("_R"));
    if (!is_mangled || symbol.len > MAX_MANGLED_BYTES || memchr(symbol.ptr, '\0', symbol.len)) return false;
    char mangled[MAX_MANGLED_BYTES + 1];
    memcpy(mangled, symbol.ptr, symbol.len);
    mangled[symbol.len] = '\0';
    // Rust goes first, because its legacy names are valid C++ names too.
    if (!has_endless_binder(mangled, out) && try_demangler(rust_demangle_callback, 0, mangled, out))
        return true;
    if (has_endless_search(mangled, out)) return false;
    // Without the second option it refuses names of over 1,024 bytes, which templates often have.
    return try_demangler(cplus_demangle_v3_callback, DMGL_PARAMS | DMGL_NO_RECURSE_LIMIT, mangled, out);
}

static bool put_readable_simplified(struct pk_buffer *out, struct pk_str symbol) {
    if (symbol.len > MAX_MANGLED_BYTES) return false;
    struct pk_buffer simpler = {0};
    pk_put_simplified_mangling(&simpler, symbol);
    if (simpler.failure) out->failure = simpler.failure;
    bool ok = !simpler.failure && put_readable(out, pk_buffer_str(&simpler));
    pk_buffer_deinit(&simpler);
    return ok;
}

char *pk_demangle(struct pk_str name) {
    struct pk_buffer out = {0};
    struct pk_symbol_parts parts = pk_symbol_split(name);
    pk_put_str(&out, parts.prefix);
    if (!put_readable(&out, parts.symbol) && !put_readable_simplified(&out, parts.symbol))
        pk_put_str(&out, parts.symbol);
    pk_put_str(&out, parts.suffix);
    pk_put_char(&out, '\0');
    char *text = out.failure ? NULL : strdup((const char *)out.bytes);
    pk_buffer_deinit(&out);
    return text;
}
