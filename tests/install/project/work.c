#include "work.h"

#ifndef WORK
#define WORK 1
#endif

static volatile int sink;

void work(void) {
    sink = WORK;
    generated_work();
}
