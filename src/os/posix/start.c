#include "os/start.h"

#include "os/path.h"

bool pk_os_start(int *argc, char ***argv) {
    if (*argc > 0) (*argv)[0] = (char *)pk_os_base_name((*argv)[0]);
    return true;
}

bool pk_os_expand_wildcards(const char *word, bool (*add)(void *context, const char *path), void *context) {
    return add(context, word);
}
