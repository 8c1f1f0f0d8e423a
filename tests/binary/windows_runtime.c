/* What a Windows program takes from the profile runtime: a marker at each end of its sections. */
#define MARKERS(name, letter, size)                                                                          \
    __attribute__((section(".lprf" letter "$A"), used)) char name##_start[size];                             \
    __attribute__((section(".lprf" letter "$Z"), used)) char name##_end[size]

MARKERS(counters, "c", 1);
MARKERS(bitmaps, "b", 1);
MARKERS(records, "d", (sizeof(void *) == 8 ? 64 : 48));
__attribute__((section(".lprfn$A"), used)) const char names_start = 0;
__attribute__((section(".lprfn$Z"), used)) const char names_end = 0;
int __llvm_profile_runtime;
