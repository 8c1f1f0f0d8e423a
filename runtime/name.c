/* Parsing and expanding file name patterns. As in LLVM's runtime, an unknown %x is dropped. */
#include "name.h"

#include "core/image.h"
#include "files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define SLOT_MARK ".profkit-"

struct text {
    char *chars; /* PATH_MAX of them */
    size_t length;
    bool overflowed;
};

static void add_char(struct text *text, char c) {
    if (text->length + 1 < PATH_MAX)
        text->chars[text->length++] = c;
    else
        text->overflowed = true;
    text->chars[text->length] = '\0';
}

static void add(struct text *text, const char *string) {
    for (; *string; string++) add_char(text, *string);
}

static void add_escaped(struct text *text, const char *string) {
    for (; *string; string++) {
        if (*string == '%') add_char(text, '%');
        add_char(text, *string);
    }
}

/* snprintf would cost a short run three page faults. */
static void add_number(struct text *text, uint64_t number) {
    uint64_t unit = 1;
    while (number / unit >= 10) unit *= 10;
    for (; unit; unit /= 10) add_char(text, (char)('0' + number / unit % 10));
}

static const char *add_host_name(struct text *text) {
    struct utsname host;
    if (pk_rt_sys_uname(&host) != 0) return "the host name for %h is unknown";
    add_escaped(text, host.nodename);
    return NULL;
}

static const char *add_temporary_directory(struct text *text) {
    const char *directory = getenv("TMPDIR");
    if (!directory) return "%t needs TMPDIR to be set";
    add_escaped(text, directory);
    add_char(text, '/');
    return NULL;
}

static const char *add_build_id(struct text *text) {
    struct pk_rt_span id = pk_rt_module.build_id;
    if (!id.size) return "%b needs a program linked with --build-id";
    for (size_t i = 0; i < id.size; i++) {
        char digits[3];
        snprintf(digits, sizeof digits, "%02x", id.start[i]);
        add(text, digits);
    }
    return NULL;
}

/* `*at` is just after a percent sign, and moves to the specifier's last character. */
static const char *add_pool(struct pk_rt_name *name, struct text *text, const char **at) {
    enum {
        SLOTS_FOR_BARE_M = 16
    };
    size_t n_digits = 0; // strspn would cost two page faults
    while ((*at)[n_digits] >= '0' && (*at)[n_digits] <= '9') n_digits++;
    if ((*at)[n_digits] != 'm') return NULL;
    if (name->has_pool) return "%m may appear only once";
    name->has_pool = true;
    name->n_lasting_slots = n_digits ? (unsigned)pk_rt_max(1, pk_rt_number(*at)) : SLOTS_FOR_BARE_M;
    add(text, "%m");
    *at += n_digits;
    return NULL;
}

/* As in LLVM's runtime, a forked child keeps its parent's. */
static const char *add_process_id(struct pk_rt_name *name, struct text *text) {
    add_number(text, (uint64_t)pk_rt_sys_getpid());
    name->has_pid = true;
    return NULL;
}

static const char *add_specifier(struct pk_rt_name *name, struct text *text, const char **at) {
    switch (**at) {
    case 'p': return add_process_id(name, text);
    case 'h': return add_host_name(text);
    case 't': return add_temporary_directory(text);
    case 'b': return add_build_id(text);
    case 'c': name->is_continuous = true; return NULL;
    default: return add_pool(name, text, at);
    }
}

/* Puts the working directory in front, in place of any that is there. It changes nothing if that is unknown,
 * too long, or inside one that is closed to this user. */
static void make_absolute(struct pk_rt_name *name) {
    static char directory[PATH_MAX];
    struct stat status;
    if (!pk_rt_sys_getcwd(directory, sizeof directory) || pk_rt_sys_stat(directory, &status) != 0) return;
    const char *relative = name->pattern + name->prefix_length;
    size_t relative_size = strlen(relative) + 1, prefix_length = 1;
    for (const char *at = directory; *at; at++) prefix_length += *at == '%' ? 2 : 1;
    if (prefix_length + relative_size > PATH_MAX) return;
    memmove(name->pattern + prefix_length, relative, relative_size);
    add_escaped(&(struct text){.chars = name->pattern}, directory);
    name->pattern[prefix_length - 1] = '/';
    name->prefix_length = prefix_length;
    name->directory_length = strlen(directory) + 1;
    name->directory_device = status.st_dev;
    name->directory_inode = status.st_ino;
}

static bool is_its_directory(const struct pk_rt_name *name, const char *path) {
    struct stat found;
    if (pk_rt_sys_stat(path, &found) != 0) return false;
    return found.st_dev == name->directory_device && found.st_ino == name->directory_inode;
}

static bool is_directory_gone(const struct pk_rt_name *name) {
    char *path = pk_rt_scratch_path;
    if (!pk_rt_name_expand(name, path)) return false;
    path[name->directory_length] = '\0';
    return !pk_rt_exists(path) && errno == ENOENT;
}

void pk_rt_name_follow_directory(struct pk_rt_name *name) {
    if (name->prefix_length && (is_its_directory(name, ".") || is_directory_gone(name))) make_absolute(name);
}

bool pk_rt_name_move_here(struct pk_rt_name *name) {
    int saved_errno = errno;
    bool is_elsewhere = name->prefix_length && !is_its_directory(name, ".");
    if (is_elsewhere) make_absolute(name);
    errno = saved_errno;
    return is_elsewhere;
}

const char *pk_rt_name_parse(struct pk_rt_name *name, const char *pattern, bool is_direct) {
    *name = (struct pk_rt_name){.pattern = name->pattern};
    name->pattern[0] = '\0';
    struct text text = {.chars = name->pattern};
    for (const char *at = pattern; *at; at++) {
        if (*at != '%') {
            add_char(&text, *at);
            continue;
        }
        if (!*++at) break;
        const char *problem = add_specifier(name, &text, &at);
        if (problem) return problem;
    }
    if (text.overflowed) return "it is too long";
    if (name->pattern[0] && name->pattern[0] != '/') make_absolute(name);
    is_direct |= name->is_continuous;
    if (is_direct && !name->has_pool) name->n_lasting_slots = 1;
    // No later run will count into a file that has this one's process id.
    name->is_packed = !is_direct && (!name->has_pool || name->has_pid);
    return NULL;
}

/* The last dot of the base name, unless that begins with it; or else the end. */
static const char *extension_of(const char *path) {
    const char *slash = strrchr(path, '/'), *base_name = slash ? slash + 1 : path;
    const char *dot = strrchr(base_name, '.');
    return dot && dot != base_name ? dot : path + strlen(path);
}

static void add_slot_number(struct text *text, unsigned slot) {
    add_number(text, pk_rt_image_signature());
    add_char(text, '_');
    add_number(text, slot);
}

/* The slot's number replaces %m, or else goes in at `mark_at`. */
static bool expand(const struct pk_rt_name *name, unsigned slot, const char *mark_at, char path[PATH_MAX]) {
    struct text text = {.chars = path};
    path[0] = '\0';
    for (const char *at = name->pattern;; at++) {
        if (mark_at && at == mark_at) {
            add(&text, SLOT_MARK);
            add_slot_number(&text, slot);
        }
        if (!*at) break;
        if (*at != '%' || *++at == '%')
            add_char(&text, *at);
        else
            add_slot_number(&text, slot);
    }
    if (name->pattern[0] && !text.overflowed) return true;
    errno = name->pattern[0] ? ENAMETOOLONG : ENOENT;
    return false;
}

bool pk_rt_name_expand(const struct pk_rt_name *name, char path[PATH_MAX]) {
    return expand(name, 0, NULL, path);
}

bool pk_rt_name_slot(const struct pk_rt_name *name, unsigned slot, char path[PATH_MAX]) {
    bool is_marked = !name->has_pool && slot >= name->n_lasting_slots;
    return expand(name, slot, is_marked ? extension_of(name->pattern) : NULL, path);
}

bool pk_rt_name_is_slot(const char *base_name, const char *entry) {
    const char *extension = extension_of(base_name);
    size_t stem_length = (size_t)(extension - base_name);
    if (strncmp(entry, base_name, stem_length) != 0) return false;
    entry += stem_length;
    if (strncmp(entry, SLOT_MARK, strlen(SLOT_MARK)) != 0) return false;
    entry += strlen(SLOT_MARK);
    size_t number_length = strspn(entry, "0123456789_");
    return number_length && strcmp(entry + number_length, extension) == 0;
}

bool pk_rt_name_is_stream(const struct pk_rt_name *name) {
    // These may lead to a regular file, but one that the host writes to as well.
    static const char *const descriptors[] = {"/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < sizeof descriptors / sizeof *descriptors; i++)
        if (strncmp(name->pattern, descriptors[i], strlen(descriptors[i])) == 0) return true;
    char *path = pk_rt_scratch_path;
    struct stat status;
    if (name->has_pool || !pk_rt_name_expand(name, path) || pk_rt_sys_stat(path, &status) != 0) return false;
    return !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}
