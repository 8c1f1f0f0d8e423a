/* Nearly all of a printed heap profile is frames, one to a line, and libyaml takes several times longer over
 * those than all other work does: merging what llvm-profdata prints of one run of a program (the benchmark
 * memprof-yaml, 51 MB) takes 2.6 times as long without this file. So such lines are read here, and each run
 * of them is replaced by one list item.
 *
 * This knows nothing of the YAML around a line. If the abridged text then fails to parse, or a stand-in turns
 * up anywhere but in a list of frames, the caller must parse the real text instead. */
#ifndef PK_MEMPROF_YAML_ABRIDGE_H
#define PK_MEMPROF_YAML_ABRIDGE_H

#include "memprof/model.h"

#define PK_FRAMES_STAND_IN "frames"

struct pk_frame_run {
    size_t line; /* of its stand-in, from 0 */
    size_t first, count;
};

/* A zeroed struct has no runs. */
struct pk_abridged_yaml {
    struct pk_buffer text;
    PK_VEC(struct pk_frame_run) runs;
    PK_VEC(struct pk_heap_frame) frames;
};

/* False when memory is out. */
bool pk_yaml_abridge(struct pk_abridged_yaml *abridged, struct pk_str text);
/* Leaves it with no runs. */
void pk_abridged_yaml_deinit(struct pk_abridged_yaml *abridged);

#endif
