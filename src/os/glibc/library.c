#include "os/library.h"

#include <dlfcn.h>
#include <string.h>

static bool fail_to_load(const struct pk_dynamic_library *library, struct pk_error *err) {
    return pk_fail(err, PK_ERR_UNSUPPORTED, "%s needs %s, which cannot be loaded (%s); install %s",
                   library->purpose, library->soname, dlerror(), library->package);
}

bool pk_dynamic_load(const struct pk_dynamic_library *library, void *functions, struct pk_error *err) {
    void *handle = dlopen(library->soname, RTLD_LAZY | RTLD_LOCAL);
    if (!handle) return fail_to_load(library, err);
    for (size_t i = 0; i < library->n_symbols; i++) {
        void *address = dlsym(handle, library->symbols[i].name);
        if (!address) return fail_to_load(library, err);
        memcpy((char *)functions + library->symbols[i].offset, &address, sizeof address);
    }
    return true;
}
