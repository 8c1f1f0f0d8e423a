/* Opening, locking and writing files without disturbing the host. */
#ifndef PK_RT_FILES_H
#define PK_RT_FILES_H

#include "core/sink.h"
#include "support.h"

#include <stdio.h>
#include <sys/stat.h>

#pragma GCC visibility push(hidden)

/* open(2), but close-on-exec and never as a standard stream that the host has closed. When it creates a
 * file, it also creates the directories above, and the owner may read and write them whatever the umask. */
int pk_rt_open(const char *path, int flags);
/* Creates the directories above a file. A failure that matters shows when the file is made. */
void pk_rt_make_parents(char *path);
/* A new file without a name, in the directory of `path`. */
int pk_rt_open_unnamed(const char *path);
/* For such a file. Fails with EEXIST if another has that path. */
bool pk_rt_give_name(int fd, const char *path);
bool pk_rt_exists(const char *path);
bool pk_rt_can_open(const char *path, int flags);
/* False if `path` is gone, or now names another file. */
bool pk_rt_names_file(const char *path, const struct stat *file);
/* False, with errno set, if a file of that size would bring the host a SIGXFSZ. */
bool pk_rt_may_write_up_to(uint64_t size);
bool pk_rt_write_at(int fd, const void *bytes, size_t size, uint64_t offset);
/* Shortens a file, and keeps errno. */
void pk_rt_cut(int fd, uint64_t size);

/* Open file description locks, each on one byte. A mapping keeps its description open, so such a lock
 * outlives the descriptor, and ends when the process unmaps the file, execs or dies. */
enum pk_rt_file_lock {
    PK_RT_APPENDING, /* a finished profile is being added to the end */
    PK_RT_IN_USE,    /* a process counts into the file, or is examining it */
    /* The first again, but as a traditional lock, for a description that relatives share. */
    PK_RT_APPENDING_AS_PROCESS,
};

/* Fails with EAGAIN if another holds the lock. */
bool pk_rt_try_file_lock(int fd, enum pk_rt_file_lock lock);
/* The same, but only after waiting for some seconds. */
bool pk_rt_wait_for_file_lock(int fd, enum pk_rt_file_lock lock);
void pk_rt_unlock_file(int fd, enum pk_rt_file_lock lock);

/* Where a finished profile is, and its file as the writer left it. All zeros stand for none. */
struct pk_rt_written {
    uint64_t offset;
    struct stat file;
};

/* Writes to a descriptor or a FILE. All such sinks share a buffer, so use one at a time. */
struct pk_rt_file_sink {
    struct pk_rt_sink sink;
    FILE *file; /* if not NULL, takes the place of `fd` */
    int fd;
    bool is_stream;   /* writes in order, not at offsets */
    bool skips_zeros; /* the file is blank there already, so whole blocks of zeros can stay holes */
    uint64_t offset;  /* of the start of the profile in the file */
    size_t n_buffered;
};

struct pk_rt_file_sink pk_rt_file_sink(int fd, uint64_t offset);
/* Writes what is buffered; call it before setting the position. Returns whether all so far has succeeded. */
bool pk_rt_sink_flush(struct pk_rt_file_sink *sink);
/* Fails at the first byte that differs from those at `sink->memory`. */
void pk_rt_sink_to_comparison(struct pk_rt_sink *sink, const uint8_t *bytes, size_t size);

#pragma GCC visibility pop
#endif
