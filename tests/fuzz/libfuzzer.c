/* The entry points that libFuzzer calls. */
#include <stdlib.h>

#include "base/num.h"
#include "fuzz.h"

// NOLINTBEGIN(readability-identifier-naming)
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

enum {
    WINDOW_BYTES = 64
};

static const struct fuzz_target *target;

int LLVMFuzzerInitialize(int *argc, char ***argv) { // NOLINT(readability-non-const-parameter)
    target = fuzz_start(*argc, *argv);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_run(target, (struct pk_str){(const char *)data, size}, false);
    return 0;
}

/* Binary files have offsets, which moving their bytes spoils. So three mutations in four stay in a window. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    bool is_binary = size > WINDOW_BYTES && memchr(data, 0, WINDOW_BYTES);
    if (!is_binary || size > max_size || rand_r(&seed) % 4 == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    size_t start = (size_t)rand_r(&seed) % size, window_size = PK_MIN(size - start, WINDOW_BYTES);
    LLVMFuzzerMutate(data + start, window_size, window_size);
    return size;
}
// NOLINTEND(readability-identifier-naming)
