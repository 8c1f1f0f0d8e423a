# Cross-builds for AArch64 Linux with Debian's gcc. CMAKE_SYSROOT must name a folder that holds the dependencies.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)

find_program(PROFKIT_QEMU qemu-aarch64)
if(PROFKIT_QEMU)
  set(CMAKE_CROSSCOMPILING_EMULATOR ${PROFKIT_QEMU} -L ${CMAKE_SYSROOT})
endif()
