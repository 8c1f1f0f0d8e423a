/* See own_file.h. */
#include "own_file.h"

#include "core/module.h"
#include "files.h"
#include "process/loading.h"

#include <sys/auxv.h>

static int find_own_path(struct dl_phdr_info *module, size_t size, void *path) {
    (void)size;
    if (!pk_rt_has_address(module, (uintptr_t)find_own_path)) return 0;
    *(const char **)path = module->dlpi_name;
    return 1;
}

/* The path may be a script's, or no longer the program's. */
static int open_if_own(const char *path) {
    ElfW(Ehdr) header;
    int fd = path ? pk_rt_open(path, O_RDONLY | O_NONBLOCK) : -1;
    if (fd < 0) return -1;
    if (pk_rt_sys_pread(fd, &header, sizeof header, 0) == sizeof header &&
        memcmp(&header, pk_rt_module.image.start, sizeof header) == 0)
        return fd;
    pk_rt_sys_close(fd);
    return -1;
}

/* /proc comes last, since a process's first look there is slow. */
static int find_and_open(void) {
    if (!pk_rt_module.image.start) return -1;
    const char *path = (const char *)getauxval(AT_EXECFN);
    if (pk_rt_is_library()) dl_iterate_phdr(find_own_path, (void *)&path);
    int fd = open_if_own(path);
    return fd < 0 && !pk_rt_is_library() ? open_if_own("/proc/self/exe") : fd;
}

/* The first opening takes the stamp, so that a start-up which reads the file need not open it again. */
PK_RT_HOT static bool has_tried;
PK_RT_HOT static uint64_t stamp;

int pk_rt_own_file_open(void) {
    struct stat file;
    int fd = find_and_open();
    if (!has_tried && fd >= 0 && pk_rt_sys_fstat(fd, &file) == 0)
        stamp = pk_rt_mix(file.st_ino, pk_rt_nanoseconds(file.st_ctim));
    has_tried = true;
    return fd;
}

uint64_t pk_rt_own_file_stamp(void) {
    int fd = has_tried ? -1 : pk_rt_own_file_open();
    if (fd >= 0) pk_rt_sys_close(fd);
    return stamp;
}
