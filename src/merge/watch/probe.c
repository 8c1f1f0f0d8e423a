/* Tells whether any process is writing a file, whichever runtime it has.
 *
 * Linux grants a read lease only while nobody has the file open for writing, and a mapping keeps its file
 * open. The lease is given back at once. It proves nothing about other machines, so only local file systems
 * are trusted; elsewhere, and for another user's file, the only sign of life is a lock.
 *
 * On overlayfs, which containers run on, a mapping holds the file underneath instead, and neither a lease nor
 * a lock shows it. There the mappings of all processes are looked through as well. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/map.h"
#include "base/num.h"
#include "base/str.h"
#include "instr/formats/indexed_format.h"
#include "instr/record.h"
#include "merge/watch/files.h"

static const struct file_system {
    uint32_t magic;
    bool stamps_all_writes, hides_mappings;
} local_file_systems[] = {
    {0xef53, .stamps_all_writes = true},     // ext2, ext3 and ext4
    {0x58465342, .stamps_all_writes = true}, // XFS
    {0x9123683e, .stamps_all_writes = true}, // Btrfs
    {0x794c7630, .hides_mappings = true},    // overlayfs
    {.magic = 0x01021994},                   // tmpfs
    {.magic = 0x2fc12fc1},                   // ZFS
    {.magic = 0xf2f52010},                   // F2FS
    {.magic = 0xca451a4e},                   // bcachefs
};

static const struct file_system *local_file_system_of(int fd) {
    struct statfs status;
    if (fstatfs(fd, &status) != 0) return NULL;
    for (size_t i = 0; i < PK_COUNT_OF(local_file_systems); i++)
        if (local_file_systems[i].magic == (uint32_t)status.f_type) return &local_file_systems[i];
    return NULL;
}

static enum pk_use use_by_lease(int fd) {
    // A writer that arrives just now sends a signal. SIGURG is ignored by default, where SIGIO would kill.
    if (fcntl(fd, F_SETSIG, SIGURG) != 0) return PK_USE_UNKNOWN;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN ? PK_USE_LIVE : PK_USE_UNKNOWN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return PK_USE_IDLE;
}

static bool is_locked(int fd) {
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool is_plain_profile(int fd, const char *path) {
    uint8_t head[16] = {0};
    if (pread(fd, head, sizeof head, 0) < 0) return false;
    if (pk_load_le64(head) == PK_INDEXED_MAGIC) return !(pk_load_le64(head + 8) & PK_INSTR_MEMPROF);
    // Raw profiles have either byte order, and a capital R if their pointers have 32 bits.
    const uint64_t raw_magic = 0xff6c70726f667281, lower_case = 0x2000;
    if ((pk_load64(head, false) | lower_case) == raw_magic ||
        (pk_load64(head, true) | lower_case) == raw_magic)
        return true;
    const char *suffix = strrchr(path, '.');
    return suffix && (strcmp(suffix, ".profraw") == 0 || strcmp(suffix, ".proftext") == 0);
}

/* Returns whether a mapping of the file could have been missed. */
static bool probe(struct pk_watched_file *file) {
    int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        file->use = errno == ENOENT ? PK_USE_GONE : PK_USE_UNKNOWN;
        return false;
    }
    const struct file_system *system = local_file_system_of(fd);
    file->use = system ? use_by_lease(fd) : PK_USE_UNKNOWN;
    if (file->use == PK_USE_UNKNOWN && is_locked(fd)) file->use = PK_USE_LIVE;
    file->is_plain_profile = is_plain_profile(fd, file->path);
    file->stamps_all_writes = system && system->stamps_all_writes;
    close(fd);
    return system && system->hides_mappings;
}

/* It numbers its inodes by itself. */
static bool is_shared_memory(struct pk_str path) {
    return pk_str_starts_with(path, PK_STR("/memfd:")) || pk_str_starts_with(path, PK_STR("/SYSV")) ||
           pk_str_starts_with(path, PK_STR("/dev/"));
}

/* A line is "START-END rw-s OFFSET DEVICE INODE PATH". Older kernels give the device underneath the overlay,
 * so only the inode is compared. */
static bool add_mapped_inodes(struct pk_map *inodes, const char *process) {
    char path[sizeof(struct dirent) + sizeof "/proc//maps"], *line = NULL;
    snprintf(path, sizeof path, "/proc/%s/maps", process);
    FILE *maps = fopen(path, "re");
    if (!maps) return errno == ENOENT || errno == ESRCH || errno == EACCES || errno == EPERM;
    bool ok = true;
    for (size_t capacity = 0; ok && getline(&line, &capacity, maps) > 0;) {
        struct pk_str rest = pk_str_of(line), words[5];
        for (size_t i = 0; i < PK_COUNT_OF(words); i++) words[i] = pk_str_next_word(&rest);
        uint64_t inode;
        if (pk_str_equal(words[1], PK_STR("rw-s")) && !is_shared_memory(pk_str_trim(rest)) &&
            pk_str_to_u64(words[4], 10, &inode))
            ok = pk_map_put(inodes, inode, true);
    }
    free(line);
    fclose(maps);
    return ok;
}

static bool find_mapped_inodes(struct pk_map *inodes) {
    DIR *processes = opendir("/proc");
    if (!processes) return false;
    bool ok = true, has_any = false;
    for (const struct dirent *entry; ok && (entry = readdir(processes));) {
        if (!pk_is_digit(entry->d_name[0])) continue;
        has_any = true;
        ok = add_mapped_inodes(inodes, entry->d_name);
    }
    closedir(processes);
    return ok && has_any;
}

void pk_files_probe(struct pk_watched_file *files, size_t n_files) {
    bool may_hide_mappings = false;
    for (size_t i = 0; i < n_files; i++) may_hide_mappings |= probe(&files[i]);
    if (!may_hide_mappings) return;

    // This comes second, as a writer maps the file before it closes it.
    struct pk_map inodes = {0};
    bool is_complete = find_mapped_inodes(&inodes);
    for (struct pk_watched_file *file = files; file < files + n_files; file++) {
        if (file->use != PK_USE_GONE && pk_map_get(&inodes, file->stamp.inode)) file->use = PK_USE_LIVE;
        if (file->use == PK_USE_IDLE && !is_complete) file->use = PK_USE_UNKNOWN;
    }
    pk_map_deinit(&inodes);
}
