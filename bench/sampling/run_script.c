/* Runs JavaScript in Duktape. */
#include <duktape.h>

#include "driver.h"

unsigned long process(const unsigned char *contents, size_t size) {
    duk_context *engine = duk_create_heap_default();
    if (!engine) return 0;
    unsigned long result =
        duk_peval_lstring(engine, (const char *)contents, size) == 0 ? duk_get_uint(engine, -1) : 0;
    duk_destroy_heap(engine);
    return result;
}
