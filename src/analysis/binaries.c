#include "analysis/binaries.h"

#include <stdio.h>

struct pk_binaries_name pk_binaries_name(const struct pk_binaries *binaries) {
    struct pk_binaries_name name;
    if (binaries->n_others)
        (void)snprintf(name.text, sizeof name.text, "%s and %zu more", binaries->first, binaries->n_others);
    else
        (void)snprintf(name.text, sizeof name.text, "%s", binaries->first);
    return name;
}
