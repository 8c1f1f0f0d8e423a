/* Reaches the runtime in the two ways that also link without one. */
#define EACH(X) X(write_file) X(dump) X(set_filename) X(get_size_for_buffer) X(write_buffer) X(begin_counters)
#define DECLARE(name) __attribute__((weak)) void __llvm_profile_##name(void);
#define COUNT_MISSING(name) n_missing += !__llvm_profile_##name;
EACH(DECLARE)

void __llvm_profile_reset_counters(void);
__attribute__((weak)) void __llvm_profile_reset_counters(void) {
}

static void step(void) {
}

int main(void) {
    int n_missing = 0;
    EACH(COUNT_MISSING)
    step();
    __llvm_profile_reset_counters();
    step();
    return n_missing;
}
