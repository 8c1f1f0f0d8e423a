/* Front-end objects of LLVM 18 look exactly like those of 19 to 22, yet its tools want another header.
 * Where the program's file cannot tell (see compiler.c), linking with -Wl,-u,profkit_rt_llvm_18 does. */
__attribute__((visibility("hidden"))) const char profkit_rt_llvm_18 = 1;
