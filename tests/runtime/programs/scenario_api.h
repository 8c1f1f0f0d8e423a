/* The commands of scenario.c that call the runtime. Each prints what its function returns. */
int __llvm_profile_write_file(void);
int __llvm_profile_dump(void);
void __llvm_profile_reset_counters(void);
void __llvm_profile_set_filename(const char *pattern);
const char *__llvm_profile_get_filename(void);
const char *__llvm_profile_get_path_prefix(void);
int __llvm_profile_set_file_object(FILE *file, int merge);
uint64_t __llvm_profile_get_size_for_buffer(void);
int __llvm_profile_write_buffer(char *buffer);
int __llvm_profile_check_compatibility(const char *profile, uint64_t size);
int __llvm_profile_merge_from_buffer(const char *profile, uint64_t size);
void __llvm_profile_initialize_file(void);
int __llvm_profile_register_write_file_atexit(void);
char *__llvm_profile_begin_counters(void);
char *__llvm_profile_end_counters(void);

#ifdef BY_HAND
int __llvm_profile_runtime;
#endif

/* With one system call, for the sake of filters. */
static void report(int result) {
    char line[16];
    int length = snprintf(line, sizeof line, "%d\n", result);
    require(write(STDOUT_FILENO, line, (size_t)length) == length, "write");
}

/* LLVM's runtime, which some tests link for comparison, does not keep errno. */
static void forgive_llvm(void) {
    if (getenv("IS_LLVM")) errno = MARK;
}

static void do_write(void) {
    int result = __llvm_profile_write_file(), error = errno;
    report(result);
    errno = error;
    forgive_llvm();
}

/* As before an exec. Until then, such a child runs in its parent's memory. */
static void do_write_in_child(void) {
    // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): programs do this
    if (vfork() == 0) _exit(__llvm_profile_write_file());
    do_wait();
}

static void do_dump(void) {
    int result = __llvm_profile_dump(), error = errno;
    report(result);
    errno = error;
    forgive_llvm();
}

static void do_name(void) {
    const char *name = word();
    __llvm_profile_set_filename(strcmp(name, "NULL") == 0 ? NULL : name);
    forgive_llvm();
}

static void do_print_name(void) {
    dprintf(STDOUT_FILENO, "%s|%s\n", __llvm_profile_get_filename(), __llvm_profile_get_path_prefix());
    errno = MARK;
}

static void do_object(void) {
    const char *path = word();
    int merge = (int)number();
    FILE *file = fopen(path, merge ? "a+b" : "wb");
    require(file != NULL, path);
    report(__llvm_profile_set_file_object(file, merge));
    errno = MARK;
}

/* Sizes the buffer, makes calls, and only then fills it. */
static void do_buffer(void) {
    FILE *file = fopen(word(), "wb");
    size_t size = __llvm_profile_get_size_for_buffer();
    char *buffer = malloc(size + 1);
    require(file && buffer, "buffer");
    memset(buffer, 'x', size + 1);
    do_call();
    report(__llvm_profile_write_buffer(buffer));
    require(buffer[size] == 'x' && fwrite(buffer, 1, size, file) == size && fclose(file) == 0, "buffer");
    free(buffer);
    errno = MARK;
}

static void do_merge(void) {
    static uint64_t buffer[1 << 18];
    FILE *file = fopen(word(), "rb");
    require(file != NULL, "merge");
    size_t size = fread(buffer, 1, sizeof buffer, file);
    fclose(file);
    report(__llvm_profile_check_compatibility((char *)buffer, size));
    report(__llvm_profile_merge_from_buffer((char *)buffer, size));
    errno = MARK;
}

/* Prints how many counters have the given value. */
static void do_peek(void) {
    uint64_t wanted = (uint64_t)number();
    int n = 0;
    for (const char *at = __llvm_profile_begin_counters(); at < __llvm_profile_end_counters(); at += 8)
        n += memcmp(at, &wanted, 8) == 0;
    report(n);
    errno = MARK;
}

static void do_at_exit(void) {
    __llvm_profile_register_write_file_atexit();
}

#define API_COMMANDS                                                                                         \
    {"write", do_write}, {"dump", do_dump}, {"reset", __llvm_profile_reset_counters}, {"name", do_name},     \
        {"print-name", do_print_name}, {"object", do_object}, {"buffer", do_buffer}, {"merge", do_merge},    \
        {"peek", do_peek}, {"initialize", __llvm_profile_initialize_file}, {"at-exit", do_at_exit},          \
        {"write-in-child", do_write_in_child},
