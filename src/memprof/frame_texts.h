/* Most of a heap profile's report is frames, and they repeat, so each one's text is made once. */
#ifndef PK_MEMPROF_FRAME_TEXTS_H
#define PK_MEMPROF_FRAME_TEXTS_H

#include "memprof/model.h"

struct pk_frame_texts {
    struct pk_buffer all;
    size_t *starts; /* by frame number, and then the end */
};

typedef void pk_put_frame_fn(struct pk_buffer *out, const pk_memprof *profile, struct pk_heap_frame frame);

/* False when memory is out. Release the texts either way. */
static inline bool pk_frame_texts_init(struct pk_frame_texts *texts, const pk_memprof *profile,
                                       pk_put_frame_fn *put_frame) {
    size_t n = profile->frames.strings.count;
    *texts = (struct pk_frame_texts){.starts = calloc(n + 1, sizeof *texts->starts)};
    for (size_t i = 0; texts->starts && i < n; i++) {
        put_frame(&texts->all, profile, pk_heap_frame(profile, (uint32_t)i));
        texts->starts[i + 1] = texts->all.size;
    }
    return texts->starts && !texts->all.failure;
}

static inline void pk_put_frame_text(struct pk_buffer *out, const struct pk_frame_texts *texts,
                                     uint32_t number) {
    pk_put_str(out,
               pk_str_slice(pk_buffer_str(&texts->all), texts->starts[number], texts->starts[number + 1]));
}

static inline void pk_frame_texts_deinit(struct pk_frame_texts *texts) {
    pk_buffer_deinit(&texts->all);
    free(texts->starts);
}

#endif
