/* See earlier.h. */
#include "earlier.h"

#include "files.h"
#include "value_area.h"

#include <errno.h>

static char path[PATH_MAX];
PK_RT_HOT static struct pk_rt_view kept;
PK_RT_HOT static mode_t deleted_mode; /* of the name's own file, for its successor; or 0 */
PK_RT_HOT static bool has_dropped, has_made_file;

static bool is_in_use(const char *slot) {
    int fd = pk_rt_open(slot, O_RDWR | O_NONBLOCK);
    if (fd < 0) return false;
    bool is_locked = !pk_rt_try_file_lock(fd, PK_RT_IN_USE) && errno == EAGAIN;
    pk_rt_sys_close(fd);
    return is_locked;
}

static void delete_slot(const char *slot) {
    if (pk_rt_sys_unlink(slot) != 0 && errno != ENOENT)
        pk_rt_warn("cannot delete %s, which has an earlier run's counts: %s", slot, strerror(errno));
}

static void delete_idle_slot(const char *slot) {
    if (!is_in_use(slot)) delete_slot(slot);
}

/* Returns how many slots of any module stand for `path`. `visit` may be NULL. opendir would call malloc,
 * which may be the program's own and instrumented. */
static size_t list_slots(void (*visit)(const char *slot)) {
    struct entry {
        uint64_t inode, offset;
        uint16_t size;
        uint8_t type;
        char name[];
    };
    static uint64_t entries[2048];
    static char slot[PATH_MAX + NAME_MAX + 1];
    const char *slash = strrchr(path, '/'), *base_name = slash ? slash + 1 : path;
    char *slots_name = mempcpy(slot, path, (size_t)(base_name - path));
    memcpy(slots_name, ".", sizeof ".");
    int directory = pk_rt_open(slot, O_RDONLY | O_DIRECTORY);
    if (directory < 0) return 0;
    size_t n_slots = 0;
    for (long size; (size = pk_rt_sys_getdents(directory, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct entry *entry = (const void *)((const char *)entries + at);
            at += entry->size;
            if (!pk_rt_name_is_slot(base_name, entry->name)) continue;
            memcpy(slots_name, entry->name, strlen(entry->name) + 1);
            if (visit) visit(slot);
            n_slots++;
        }
    }
    pk_rt_sys_close(directory);
    return n_slots;
}

/* Only a mapped profile has room for a note. This does not map the file, which anyone may truncate. */
static bool may_be_mapped(int fd) {
    uint8_t header[PK_RAW_MAX_HEADER_BYTES] = {0};
    if (pk_rt_sys_pread(fd, header, sizeof header, 0) <= 0) return false;
    const struct pk_raw_format *format = pk_raw_format_of((uint32_t)pk_rt_load64(header + 8));
    return format &&
           pk_rt_load64(header + format->header.padding_before_counters) >= sizeof(struct pk_rt_note);
}

/* A link, or a file that was made for other users to write to, has to stay. */
static bool delete_own_file(void) {
    struct stat file;
    if (pk_rt_sys_lstat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_nlink != 1) return false;
    if (file.st_uid != pk_rt_sys_geteuid() || (file.st_mode & S_IWOTH)) return false;
    deleted_mode = file.st_mode;
    return pk_rt_sys_unlink(path) == 0;
}

/* A mapping keeps the bytes of a deleted file, with no descriptor for a constructor to find. */
static bool delete_and_keep(int fd) {
    struct stat file;
    if (pk_rt_sys_fstat(fd, &file) != 0 || (file.st_mode & S_IWGRP) || !delete_own_file()) return false;
    void *start = pk_rt_sys_mmap(NULL, (size_t)file.st_size, MAP_PRIVATE, fd, 0);
    if (start != MAP_FAILED) kept = (struct pk_rt_view){start, (uint64_t)file.st_size};
    return true;
}

/* Truncating keeps the file's mode, and serves whoever has it open. But it would harm a process that maps it.
 */
static void empty_file(bool is_tentative) {
    int fd = pk_rt_open(path, O_RDWR | O_NONBLOCK);
    if (fd < 0) {
        if (errno == EACCES && !delete_own_file())
            pk_rt_warn("cannot replace the counts in %s: %s", path, strerror(EACCES));
        return;
    }
    pk_rt_wait_for_file_lock(fd, PK_RT_APPENDING);
    bool is_deleted = (is_tentative && delete_and_keep(fd)) || (may_be_mapped(fd) && delete_own_file());
    if (!is_deleted && (pk_rt_try_file_lock(fd, PK_RT_IN_USE) || errno != EAGAIN)) pk_rt_cut(fd, 0);
    pk_rt_unlock_file(fd, PK_RT_APPENDING);
    pk_rt_sys_close(fd);
}

/* A directory can be huge, so it is listed only at the start, or if this module has a slot there. */
static bool is_worth_listing(const struct pk_rt_name *name, bool is_starting) {
    return (is_starting && !name->has_pid) || (pk_rt_name_slot(name, 0, path) && pk_rt_exists(path));
}

void pk_rt_earlier_drop(const struct pk_rt_name *name, bool is_tentative) {
    bool may_have_slots = is_worth_listing(name, true);
    if (!pk_rt_name_expand(name, path)) return;
    struct stat file;
    bool has_file = pk_rt_sys_stat(path, &file) == 0;
    if (has_file && S_ISREG(file.st_mode) && file.st_size) empty_file(is_tentative);
    if (may_have_slots || has_file) list_slots(delete_slot);
    has_dropped = true;
}

void pk_rt_earlier_make_file(const struct pk_rt_name *name, bool is_starting) {
    int fd = pk_rt_name_expand(name, path) ? pk_rt_open(path, O_WRONLY | O_CREAT | O_EXCL) : -1;
    if (fd < 0) return;
    has_made_file = true;
    if (deleted_mode & S_IWUSR) pk_rt_sys_fchmod(fd, deleted_mode);
    pk_rt_sys_close(fd);
    if (!has_dropped && is_worth_listing(name, is_starting) && pk_rt_name_expand(name, path))
        list_slots(delete_idle_slot);
}

bool pk_rt_earlier_has_made_file(void) {
    return has_made_file;
}

void pk_rt_earlier_disown(void) {
    PK_RT_UPDATE(has_made_file, false);
}

/* Other slots would look like strays without it. */
static void unmake_file(const struct pk_rt_name *name, bool has_slot) {
    struct stat file;
    if (!pk_rt_name_expand(name, path) || pk_rt_sys_stat(path, &file) != 0 || file.st_size) return;
    if (list_slots(NULL) <= has_slot) pk_rt_earlier_make_way(name, &file);
}

void pk_rt_earlier_restore(const struct pk_rt_name *name, bool has_slot) {
    if (has_made_file) unmake_file(name, has_slot);
    bool can_restore = kept.start && pk_rt_name_expand(name, path) && pk_rt_may_write_up_to(kept.size);
    int fd = can_restore ? pk_rt_open(path, O_WRONLY | O_CREAT | O_EXCL) : -1;
    if (fd >= 0) {
        pk_rt_sys_fchmod(fd, deleted_mode);
        if (!pk_rt_write_at(fd, kept.start, kept.size, 0)) pk_rt_cut(fd, 0);
        pk_rt_sys_close(fd);
    }
    pk_rt_earlier_forget();
    has_dropped = has_made_file = false;
    deleted_mode = 0;
}

void pk_rt_earlier_forget(void) {
    pk_rt_pages_free(kept.start, kept.size);
    kept = (struct pk_rt_view){0};
}

static bool are_alike(const struct stat *a, const struct stat *b) {
    return a->st_mode == b->st_mode && a->st_uid == b->st_uid && a->st_gid == b->st_gid;
}

void pk_rt_earlier_make_way(const struct pk_rt_name *name, const struct stat *other) {
    int fd = pk_rt_name_expand(name, path) ? pk_rt_open(path, O_RDWR | O_NONBLOCK | O_NOFOLLOW) : -1;
    if (fd < 0) return;
    struct stat file;
    bool is_empty =
        pk_rt_try_file_lock(fd, PK_RT_APPENDING) && pk_rt_sys_fstat(fd, &file) == 0 && !file.st_size;
    if (is_empty && file.st_nlink == 1 && are_alike(&file, other)) pk_rt_sys_unlink(path);
    pk_rt_sys_close(fd);
}
