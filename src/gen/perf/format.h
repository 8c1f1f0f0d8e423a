/* The numbers of the perf.data format (Linux's perf_event.h and perf.data-file-format.txt), spelled out so
 * that recordings can be read on any system.
 *
 *     file form   header, events (attributes, and where their ids are), records, table of features, features
 *     pipe form   magic, 16, records; attributes and build ids come as records
 *     record      u32 type, u16 misc, u16 size of it all, content */
#ifndef PK_GEN_PERF_FORMAT_H
#define PK_GEN_PERF_FORMAT_H

#define PK_PERF_MAGIC "PERFILE2"

enum {
    PK_PERF_PIPE_HEADER_BYTES = 16,
    PK_PERF_FILE_HEADER_BYTES = 104,
    PK_PERF_DATA_SIZE_OFFSET = 48,
    PK_PERF_SECTION_BYTES = 16, /* an offset and a size */
    PK_PERF_RECORD_HEADER_BYTES = 8,
    PK_PERF_BRANCH_BYTES = 24, /* from, to, flags */
    PK_PERF_BUILD_ID_BYTES = 20,
    PK_PERF_FEATURE_TRACING_DATA = 1 << 1,
    PK_PERF_FEATURE_BUILD_ID = 1 << 2,
    PK_PERF_FEATURE_DIRECTORY = 1 << 24,
};

enum pk_perf_record_type {
    PK_PERF_MMAP = 1,
    PK_PERF_LOST = 2,
    PK_PERF_COMM = 3,
    PK_PERF_FORK = 7,
    PK_PERF_SAMPLE = 9,
    PK_PERF_MMAP2 = 10,
    PK_PERF_DEFERRED_CALLCHAIN = 22,
    PK_PERF_ATTR = 64,
    PK_PERF_TRACING_DATA = 66,
    PK_PERF_BUILD_ID = 67,
    PK_PERF_FINISHED_ROUND = 68,
    PK_PERF_AUXTRACE = 71,
    PK_PERF_COMPRESSED = 81,
    PK_PERF_COMPRESSED2 = 83,
    PK_PERF_TYPE_LIMIT = 1024, /* far above any type in use: from here on it is damage, not a newer perf */
};

/* A record's `misc`. Several bits mean different things in different records. */
enum {
    PK_PERF_MISC_MMAP_DATA = 1 << 13,
    PK_PERF_MISC_COMM_EXEC = 1 << 13,
    PK_PERF_MISC_FORK_EXEC = 1 << 13,
    PK_PERF_MISC_MMAP_BUILD_ID = 1 << 14,
    PK_PERF_MISC_BUILD_ID_SIZE = 1 << 15,
};

/* An event's sample_type. */
enum {
    PK_PERF_HAS_IP = 1 << 0,
    PK_PERF_HAS_TID = 1 << 1,
    PK_PERF_HAS_TIME = 1 << 2,
    PK_PERF_HAS_ADDR = 1 << 3,
    PK_PERF_HAS_READ = 1 << 4,
    PK_PERF_HAS_CALLCHAIN = 1 << 5,
    PK_PERF_HAS_ID = 1 << 6,
    PK_PERF_HAS_CPU = 1 << 7,
    PK_PERF_HAS_PERIOD = 1 << 8,
    PK_PERF_HAS_STREAM_ID = 1 << 9,
    PK_PERF_HAS_RAW = 1 << 10,
    PK_PERF_HAS_BRANCHES = 1 << 11,
    PK_PERF_HAS_IDENTIFIER = 1 << 16,
};

/* An event's read_format. */
enum {
    PK_PERF_READ_TIME_ENABLED = 1 << 0,
    PK_PERF_READ_TIME_RUNNING = 1 << 1,
    PK_PERF_READ_ID = 1 << 2,
    PK_PERF_READ_GROUP = 1 << 3,
    PK_PERF_READ_LOST = 1 << 4,
};

/* An event's branch_sample_type. */
enum {
    PK_PERF_BRANCHES_ANY = 1 << 3,
    PK_PERF_BRANCHES_CALL_STACK = 1 << 11,
    /* Calls, returns, indirect calls, aborts, conditional branches, indirect jumps, direct calls. */
    PK_PERF_BRANCHES_SOME = 1 << 4 | 1 << 5 | 1 << 6 | 1 << 7 | 1 << 10 | 1 << 12 | 1 << 13,
    PK_PERF_BRANCHES_HW_INDEX = 1 << 17,
};

#endif
