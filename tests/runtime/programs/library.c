/* A shared library. The program may have a shared_target of its own, which then takes this one's place. */
void library_run(long n);
void shared_target(void);

static volatile int sink;

__attribute__((noinline)) static void library_work(void) {
    sink = 1;
}

void shared_target(void) {
    sink = 2;
}

static void (*volatile target)(void) = shared_target;

__attribute__((noinline)) static void library_dispatch(void) {
    target();
}

void library_run(long n) {
    for (; n > 0; n--) {
        library_work();
        library_dispatch();
    }
}

#ifdef USE_API
int __llvm_profile_write_file(void);
int __llvm_profile_dump(void);
void __llvm_profile_reset_counters(void);
void __llvm_profile_set_filename(const char *pattern);

int library_write(void) {
    return __llvm_profile_write_file();
}

int library_dump(void) {
    return __llvm_profile_dump();
}

int library_reset(void) {
    __llvm_profile_reset_counters();
    return 0;
}

int library_rename(void) {
    __llvm_profile_set_filename("out/renamed-%m");
    return 0;
}
#endif
