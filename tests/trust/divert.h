/* Takes over a function. CMakeLists.txt finds each use at the start of a line, and tells the linker. */
#ifndef PK_TESTS_DIVERT_H
#define PK_TESTS_DIVERT_H

/* Begins the definition of the stand-in, which can call the original as __real_NAME. */
#define DIVERT(type, name, parameters)                                                                       \
    type __real_##name parameters;                                                                           \
    type __wrap_##name parameters;                                                                           \
    type __wrap_##name parameters

#endif
