/* Finding out who is writing a file. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>

#include "os/lock.h"

/* A lease proves nothing about other machines, so only these are trusted. On overlayfs, which containers run
 * on, a mapping holds the file underneath, and neither a lease nor a lock shows it. */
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
    for (size_t i = 0; i < sizeof local_file_systems / sizeof *local_file_systems; i++)
        if (local_file_systems[i].magic == (uint32_t)status.f_type) return &local_file_systems[i];
    return NULL;
}

/* Linux grants a read lease only while nobody has the file open for writing, and a mapping keeps its file
 * open. It grants none on another user's file. */
static enum pk_os_writers writers_by_lease(int fd) {
    // A writer that arrives just now sends a signal. SIGURG is ignored by default, where SIGIO would kill.
    if (fcntl(fd, F_SETSIG, SIGURG) != 0) return PK_OS_WRITERS_UNKNOWN;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return errno == EAGAIN ? PK_OS_HAS_WRITER : PK_OS_WRITERS_UNKNOWN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return PK_OS_NO_WRITER;
}

struct pk_os_file_use pk_os_file_use(int fd) {
    struct pk_os_file_use use = {.writers = PK_OS_WRITERS_UNKNOWN};
    const struct file_system *system = local_file_system_of(fd);
    if (system)
        use =
            (struct pk_os_file_use){writers_by_lease(fd), system->hides_mappings, system->stamps_all_writes};
    if (use.writers == PK_OS_WRITERS_UNKNOWN && pk_os_is_write_locked(fd)) use.writers = PK_OS_HAS_WRITER;
    return use;
}

/* Shared memory numbers its inodes by itself, so they say nothing about files. */
static bool is_shared_memory(const char *path) {
    static const char *const prefixes[] = {"/memfd:", "/SYSV", "/dev/"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0) return true;
    return false;
}

/* A line is "START-END rw-s OFFSET DEVICE INODE PATH". Older kernels give the device underneath an overlay,
 * so only the inode is of use. */
static bool parse_written_mapping(const char *line, uint64_t *inode) {
    int inode_at = 0;
    sscanf(line, "%*s rw-s %*s %*s %n", &inode_at);
    if (inode_at == 0) return false;
    char *rest;
    *inode = strtoull(line + inode_at, &rest, 10);
    return !is_shared_memory(rest + strspn(rest, " "));
}

static bool list_mappings_of(const char *process, bool (*add)(void *context, uint64_t inode), void *context) {
    char path[sizeof(struct dirent) + sizeof "/proc//maps"], *line = NULL;
    snprintf(path, sizeof path, "/proc/%s/maps", process);
    FILE *maps = fopen(path, "re");
    if (!maps) return errno == ENOENT || errno == ESRCH || errno == EACCES || errno == EPERM;
    bool ok = true;
    for (size_t capacity = 0; ok && getline(&line, &capacity, maps) > 0;) {
        uint64_t inode;
        if (parse_written_mapping(line, &inode)) ok = add(context, inode);
    }
    free(line);
    fclose(maps);
    return ok;
}

bool pk_os_list_written_mappings(bool (*add)(void *context, uint64_t inode), void *context) {
    DIR *processes = opendir("/proc");
    if (!processes) return false;
    bool ok = true, has_any = false;
    for (const struct dirent *entry; ok && (entry = readdir(processes));) {
        if (entry->d_name[0] < '0' || entry->d_name[0] > '9') continue;
        has_any = true;
        ok = list_mappings_of(entry->d_name, add, context);
    }
    closedir(processes);
    return ok && has_any;
}
