/* Universal Mach-O files, which hold an object or an archive for each of several processors. Errors do not
 * name the file. */
#ifndef PK_OBJECT_FORMATS_MACHO_H
#define PK_OBJECT_FORMATS_MACHO_H

#include "object/extent.h"
#include "os/file.h"

bool pk_is_universal(struct pk_str first_bytes);
/* Narrows `file` to the slice for that architecture. If there is only one slice, `architecture` may be NULL.
 */
bool pk_universal_choose(struct pk_extent *file, const char *architecture, struct pk_error *err);

/* A .dSYM bundle is a directory that holds the debug file of a program. False if `path` is no such thing. */
bool pk_find_file_of_bundle(const char *path, char file[PK_OS_PATH_BYTES]);

#endif
