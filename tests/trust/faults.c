/* The archives of libdeflate, zstd and libyaml are diverted along with profkit. What libc and libdw do
 * within themselves is not. */
#include "faults.h"

#include <dirent.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <regex.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/num.h"
#include "base/str.h"
#include "divert.h"

enum {
    MAX_PLACES = 1 << 14,
    FRAMES_OF_PLACE = 8,
};

static struct fault_plan plan;
static atomic_size_t n_calls;
static const char *_Atomic first_failure;
static _Thread_local bool is_exempt; /* inside a call that has been counted already */

static pthread_mutex_t survey_lock = PTHREAD_MUTEX_INITIALIZER;
static struct call_place places[MAX_PLACES];
static uint64_t place_hashes[MAX_PLACES];
static size_t n_places;

void faults_begin(struct fault_plan new_plan) {
    n_calls = 0;
    first_failure = NULL;
    plan = new_plan;
}

const char *faults_end(void) {
    plan = (struct fault_plan){0};
    return first_failure ? first_failure : "-";
}

const struct call_place *faults_worth_trying(size_t *n) {
    *n = n_places;
    return places;
}

static void note_place(size_t call) {
    void *frames[FRAMES_OF_PLACE];
    uint64_t hash = pk_hash_bytes(frames, sizeof *frames * (size_t)backtrace(frames, FRAMES_OF_PLACE));
    pthread_mutex_lock(&survey_lock);
    size_t i = 0;
    while (i < n_places && place_hashes[i] != hash) i++;
    if (i == MAX_PLACES) __builtin_trap();
    if (i == n_places) places[n_places++].first = call;
    place_hashes[i] = hash;
    places[i].last = call;
    pthread_mutex_unlock(&survey_lock);
}

static bool fails(enum resource resource, const char *function) {
    if (resource != plan.resource || is_exempt) return false;
    size_t call = ++n_calls;
    if (plan.surveys) note_place(call);
    if (call < plan.first || call > plan.last) return false;
    if (call == plan.first) first_failure = function;
    errno = resource == MEMORY ? ENOMEM : EIO;
    return true;
}

#define FALLIBLE(type, name, resource, failure, parameters, arguments)                                       \
    DIVERT(type, name, parameters) {                                                                         \
        return fails(resource, #name) ? (failure) : __real_##name arguments;                                 \
    }

typedef int entry_filter(const struct dirent *);
typedef int entry_order(const struct dirent **, const struct dirent **);

// clang-format off
FALLIBLE(void *, malloc, MEMORY, NULL, (size_t size), (size))
FALLIBLE(void *, calloc, MEMORY, NULL, (size_t n, size_t each), (n, each))
FALLIBLE(void *, realloc, MEMORY, NULL, (void *block, size_t size), (block, size))
FALLIBLE(char *, strdup, MEMORY, NULL, (const char *text), (text))
FALLIBLE(int, vasprintf, MEMORY, -1, (char **text, const char *format, va_list args), (text, format, args))
FALLIBLE(int, regcomp, MEMORY, REG_ESPACE, (regex_t *regex, const char *text, int flags), (regex, text, flags))
FALLIBLE(void *, mmap64, MEMORY, MAP_FAILED, (void *at, size_t size, int access, int flags, int fd, off_t offset),
         (at, size, access, flags, fd, offset))
FALLIBLE(int, pthread_create, MEMORY, EAGAIN,
         (pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument),
         (thread, attributes, run, argument))
FALLIBLE(int, stat64, FILES, -1, (const char *path, struct stat *status), (path, status))
FALLIBLE(int, lstat64, FILES, -1, (const char *path, struct stat *status), (path, status))
FALLIBLE(int, fstat64, FILES, -1, (int fd, struct stat *status), (fd, status))
FALLIBLE(int, rename, FILES, -1, (const char *from, const char *to), (from, to))
FALLIBLE(int, linkat, FILES, -1, (int from_fd, const char *from, int to_fd, const char *to, int flags),
         (from_fd, from, to_fd, to, flags))
FALLIBLE(ssize_t, readlink, FILES, -1, (const char *path, char *target, size_t size), (path, target, size))
FALLIBLE(int, scandir64, FILES, -1,
         (const char *path, struct dirent ***entries, entry_filter *filter, entry_order *order),
         (path, entries, filter, order))
// clang-format on

DIVERT(int, asprintf, (char **text, const char *format, ...)) {
    va_list args;
    va_start(args, format);
    int length = __wrap_vasprintf(text, format, args);
    va_end(args);
    return length;
}

/* Gives each allocation a block of its own, so that any of them can fail. */
DIVERT(void *, pk_arena_alloc_from_new_block, (struct pk_arena * arena, size_t size)) {
    if (plan.resource != MEMORY) return __real_pk_arena_alloc_from_new_block(arena, size);
    if (fails(MEMORY, "pk_arena_alloc")) return NULL;
    size_t earlier_bytes = arena->size_bytes;
    arena->size_bytes = 0; // or the blocks would grow
    is_exempt = true;
    void *block = __real_pk_arena_alloc_from_new_block(arena, size);
    is_exempt = false;
    arena->size_bytes = earlier_bytes + size;
    arena->left = 0;
    return block;
}

/* Likewise each addition to a vector. That also moves it, which exposes any pointer that was kept into it. */
DIVERT(void *, pk_vec_grow, (void *items, size_t *capacity, size_t count, size_t more, size_t each)) {
    size_t old_capacity = *capacity;
    items = __real_pk_vec_grow(items, capacity, count, more, each);
    if (plan.resource == MEMORY && *capacity != old_capacity) *capacity = count + more;
    return items;
}

DIVERT(int, open64, (const char *path, int flags, ...)) {
    bool is_nameless = (flags & O_TMPFILE) == O_TMPFILE;
    va_list args;
    va_start(args, flags);
    mode_t mode = is_nameless || flags & O_CREAT ? va_arg(args, mode_t) : 0;
    va_end(args);
    if (is_nameless && plan.lacks_tmpfile) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return fails(FILES, "open") ? -1 : __real_open64(path, flags, mode);
}

/* Linux releases the descriptor even when it reports an error. */
DIVERT(int, close, (int fd)) {
    bool was_written = (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
    int result = __real_close(fd);
    return fails(FILES, was_written ? "close-written" : "close") ? -1 : result;
}

/* False if the transfer fails. It may shorten it instead. */
static bool may_transfer(const char *function, size_t *size) {
    if (!plan.stutters) return !fails(FILES, function);
    static _Thread_local unsigned turn;
    first_failure = function;
    *size = PK_MIN(*size, 1 + turn % 61);
    errno = EINTR;
    return turn++ % 2;
}

DIVERT(ssize_t, read, (int fd, void *bytes, size_t size)) {
    return may_transfer("read", &size) ? __real_read(fd, bytes, size) : -1;
}

DIVERT(ssize_t, pread64, (int fd, void *bytes, size_t size, off_t offset)) {
    return may_transfer("pread", &size) ? __real_pread64(fd, bytes, size, offset) : -1;
}

DIVERT(ssize_t, write, (int fd, const void *bytes, size_t size)) {
    return may_transfer("write", &size) ? __real_write(fd, bytes, size) : -1;
}
