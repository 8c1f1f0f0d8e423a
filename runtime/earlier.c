/* See earlier.h. */
#include "earlier.h"

#include "files.h"
#include "value_area.h"

#include <errno.h>

static char path[PATH_MAX];
PK_RT_HOT static struct pk_rt_view kept;

/* opendir would call malloc, which may be the program's own and instrumented. */
static void delete_temporary_slots(void) {
    struct entry {
        uint64_t inode, offset;
        uint16_t size;
        uint8_t type;
        char name[];
    };
    static uint64_t entries[2048];
    char *slash = strrchr(path, '/');
    const char *base_name = slash ? slash + 1 : path, *parent = slash == path ? "/" : path;
    if (slash) *slash = '\0';
    int directory = pk_rt_open(slash ? parent : ".", O_RDONLY | O_DIRECTORY);
    if (directory < 0) return;
    for (long size; (size = pk_rt_sys_getdents(directory, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct entry *entry = (const void *)((const char *)entries + at);
            if (pk_rt_name_is_slot(base_name, entry->name)) pk_rt_sys_unlinkat(directory, entry->name);
            at += entry->size;
        }
    }
    pk_rt_sys_close(directory);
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

void pk_rt_earlier_drop(const struct pk_rt_name *name, bool is_tentative) {
    // A directory of %p files can be huge, and only a process with the same id could have left a slot.
    bool may_have_slots = !name->has_pid || (pk_rt_name_slot(name, 0, path) && pk_rt_exists(path));
    if (!pk_rt_name_expand(name, path)) return;
    struct stat file;
    bool has_file = pk_rt_sys_stat(path, &file) == 0;
    if (has_file && S_ISREG(file.st_mode) && file.st_size) empty_file(is_tentative);
    if (may_have_slots || has_file) delete_temporary_slots();
}

void pk_rt_earlier_restore(const struct pk_rt_name *name) {
    bool can_restore = kept.start && pk_rt_name_expand(name, path) && pk_rt_may_write_up_to(kept.size);
    int fd = can_restore ? pk_rt_open(path, O_WRONLY | O_CREAT | O_EXCL) : -1;
    if (fd >= 0) {
        if (!pk_rt_write_at(fd, kept.start, kept.size, 0)) pk_rt_cut(fd, 0);
        pk_rt_sys_close(fd);
    }
    pk_rt_earlier_forget();
}

void pk_rt_earlier_forget(void) {
    pk_rt_pages_free(kept.start, kept.size);
    kept = (struct pk_rt_view){0};
}

void pk_rt_earlier_make_way(const struct pk_rt_name *name, const struct stat *slot) {
    int fd = pk_rt_name_expand(name, path) ? pk_rt_open(path, O_RDWR | O_NONBLOCK | O_NOFOLLOW) : -1;
    if (fd < 0) return;
    struct stat file;
    bool is_empty =
        pk_rt_try_file_lock(fd, PK_RT_APPENDING) && pk_rt_sys_fstat(fd, &file) == 0 && !file.st_size;
    bool is_alike = is_empty && file.st_nlink == 1 && file.st_mode == slot->st_mode &&
                    file.st_uid == slot->st_uid && file.st_gid == slot->st_gid;
    if (is_alike) pk_rt_sys_unlink(path);
    pk_rt_sys_close(fd);
}
