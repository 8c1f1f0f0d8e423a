/* Compiled from a copy in the build folder, so the name of its static function differs between builds. */
void generated_work(void);

static volatile int sink;

__attribute__((noinline)) static void hidden_work(void) {
    sink = 2;
}

void generated_work(void) {
    hidden_work();
}
