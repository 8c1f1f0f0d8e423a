/* Front-end objects of LLVM 18 look exactly like those of 19 to 22, yet its tools want another header.
 * Linking with -Wl,-u,profkit_rt_llvm_18 pulls this file in and settles the matter. */
__attribute__((visibility("hidden"))) const char profkit_rt_llvm_18 = 1;
