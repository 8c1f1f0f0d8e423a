/* Turns paths, weights, lists and directories into one list of files, and cuts a shard out of it. */
#ifndef PK_MERGE_INPUTS_H
#define PK_MERGE_INPUTS_H

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"
#include "merge/unfinished.h"
#include "profkit/pipeline.h"

/* A zeroed struct is empty. */
struct pk_inputs {
    PK_VEC(struct pk_merge_input) files;
    PK_VEC(struct pk_str) contents; /* one for each file, or none if no input is in memory */
    struct pk_arena paths;
    const char *total; /* the path of the file that is also the output, or NULL */
    bool holds_lock;   /* on the output, as that is one of the files */
    int lock_fd;
    /* Optional. With it, several searches list a directory once, and take a killed run's file once. */
    struct pk_unfinished *unfinished;
};

/* Finds the inputs that the options and `named` give. If the output is one of them, it waits for its lock. */
bool pk_inputs_find(struct pk_inputs *inputs, const struct pk_merge_input *named, size_t n_named,
                    const struct pk_merge_opts *opts, struct pk_error *err);
/* Keeps one share of the files, in their order. `shard` counts from 1. */
bool pk_inputs_keep_shard(struct pk_inputs *inputs, uint64_t shard, uint64_t n_shards, struct pk_error *err);
void pk_inputs_deinit(struct pk_inputs *inputs);

/* Parses "WEIGHT,PATH". `*path` is a part of `entry`. */
bool pk_parse_weighted(struct pk_str entry, uint64_t *weight, struct pk_str *path, struct pk_error *err);

#endif
