# The single-file builds. No distribution has the libraries as archives for all these targets, so they are compiled
# here, from the sources that fetch-sources.sh has put in PROFKIT_PORT_SOURCES, and become part of libprofkit.a.
set(sources ${PROFKIT_PORT_SOURCES})
set(generated_headers ${PROJECT_BINARY_DIR}/headers)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ${APPLE})
# Fused multiplications would round otherwise than the other builds do.
add_compile_options(-g0 -ffunction-sections -fdata-sections -ffp-contract=off)

if(WIN32)
  enable_language(RC)
  # gcc cannot align the stack for AVX on Windows, so the assembler makes its moves unaligned ones.
  add_compile_options(-Wa,-muse-unaligned-vector-move)
  add_compile_definitions(_WIN32_WINNT=0x0A00 __USE_MINGW_ANSI_STDIO=1)
  add_link_options(-static -s LINKER:--gc-sections,--stack,8388608,--no-insert-timestamp)
  set(system_libraries ntdll)
elseif(APPLE)
  add_compile_definitions(_DARWIN_C_SOURCE)
  # The linker signs the program, so nothing may change it afterwards.
  add_link_options(-s LINKER:-dead_strip)
else()
  add_link_options(-static LINKER:--gc-sections)
  set(system_libraries m pthread)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    # zig turns off what the kernels for AVX-512 need beside their own target. By itself it enables no instruction.
    add_compile_options("SHELL:-Xclang -target-feature -Xclang +evex512")
    # zig also lacks the table behind __builtin_cpu_supports. GCC's needs no C library.
    execute_process(COMMAND sh -c "${CMAKE_AR} x \"$(gcc -print-libgcc-file-name)\" cpuinfo.o"
      WORKING_DIRECTORY ${PROJECT_BINARY_DIR} COMMAND_ERROR_IS_FATAL ANY)
    set(bundled_objects ${PROJECT_BINARY_DIR}/cpuinfo.o)
  endif()
endif()

# Each is NAME=FILE.
set(port_notices libxxhash=/usr/share/doc/libxxhash-dev/copyright libzydis=/usr/share/doc/libzydis-dev/copyright)
if(WIN32)
  list(APPEND port_notices mingw-w64=/usr/share/doc/mingw-w64-common/copyright)
else()
  execute_process(COMMAND ${PROFKIT_ZIG} env WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
    OUTPUT_VARIABLE zig_settings COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "lib_dir[\":= ]+([^\"]+)" zig_settings "${zig_settings}")
  file(REAL_PATH ${CMAKE_MATCH_1} zig_folder BASE_DIRECTORY ${PROJECT_BINARY_DIR})
  list(APPEND port_notices zig=${CMAKE_CURRENT_LIST_DIR}/zig-notice.txt)
endif()

# _profkit_bundle(PACKAGE SOURCES FILE... INCLUDES FOLDER... DEFINITIONS NAME...): the paths are below the package.
function(_profkit_bundle package)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;INCLUDES;DEFINITIONS")
  list(TRANSFORM arg_SOURCES PREPEND ${sources}/${package}/)
  list(TRANSFORM arg_INCLUDES PREPEND ${sources}/${package}/)
  file(GLOB files ${arg_SOURCES})
  add_library(bundled_${package} OBJECT ${files})
  target_include_directories(bundled_${package} PRIVATE ${generated_headers}/${package} ${arg_INCLUDES})
  target_compile_definitions(bundled_${package} PRIVATE ${arg_DEFINITIONS})
  target_compile_options(bundled_${package} PRIVATE -w)
  set(port_notices ${port_notices} ${package}=${sources}/${package}/debian/copyright PARENT_SCOPE)
  set(bundled_objects ${bundled_objects} $<TARGET_OBJECTS:bundled_${package}> PARENT_SCOPE)
endfunction()

_profkit_bundle(libdeflate SOURCES lib/*.c lib/*/*.c INCLUDES .)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND NOT WIN32)
  # With a newer clang than it knows, it would leave out its kernels for BMI2 and AVX2.
  target_compile_options(bundled_libdeflate PRIVATE -U__clang__ -fgnuc-version=12)
endif()
_profkit_bundle(libiberty SOURCES libiberty/cp-demangle.c libiberty/rust-demangle.c INCLUDES include
  DEFINITIONS HAVE_STDLIB_H HAVE_STRING_H HAVE_LIMITS_H HAVE_DECL_BASENAME=1)
add_compile_definitions(YAML_DECLARE_STATIC)
file(CONFIGURE OUTPUT ${generated_headers}/libyaml/config.h CONTENT "")
_profkit_bundle(libyaml SOURCES src/api.c src/parser.c src/reader.c src/scanner.c INCLUDES include
  DEFINITIONS YAML_VERSION_MAJOR=0 YAML_VERSION_MINOR=2 YAML_VERSION_PATCH=5 YAML_VERSION_STRING="0.2.5")
file(COPY ${sources}/libdeflate/libdeflate.h ${sources}/libyaml/include/yaml.h DESTINATION ${generated_headers}/public)
file(COPY ${sources}/libiberty/include/ DESTINATION ${generated_headers}/public/libiberty)

if(WIN32)
  # Windows has no regular expressions. TRE's are those that musl took; here they are built for bytes.
  file(CONFIGURE OUTPUT ${generated_headers}/public/tre-config.h CONTENT
    "#define HAVE_SYS_TYPES_H 1\n#define TRE_VERSION \"0.8.0\"\n")
  file(COPY ${sources}/tre/lib/regex.h ${sources}/tre/lib/tre.h DESTINATION ${generated_headers}/public)
  _profkit_bundle(tre SOURCES lib/reg*.c lib/tre-[acps]*.c lib/tre-mem.c lib/tre-match-[bp]*.c INCLUDES lib
    DEFINITIONS HAVE_ISASCII HAVE_ISBLANK TRE_REGEX_T_FIELD=value)
  target_include_directories(bundled_tre PRIVATE ${generated_headers}/public)
elseif(NOT APPLE)
  # musl's malloc takes one lock for all threads. Only the program gets another; the library leaves its caller's alone.
  add_library(bundled_mimalloc OBJECT ${sources}/mimalloc/src/static.c)
  target_include_directories(bundled_mimalloc SYSTEM PUBLIC ${sources}/mimalloc/include)
  target_compile_definitions(bundled_mimalloc PRIVATE MI_MALLOC_OVERRIDE)
  target_compile_options(bundled_mimalloc PRIVATE -w -fno-builtin-malloc)
  list(APPEND port_notices mimalloc=${sources}/mimalloc/debian/copyright musl=${zig_folder}/libc/musl/COPYRIGHT)
  set(program_libraries bundled_mimalloc)
endif()

# xxHash is only a header. The code for DWARF, x86 and zstd is compiled against the machine's headers, which suit any
# 64-bit target, and then refuses to run.
foreach(header xxhash.h zstd.h zstd_errors.h dwarf.h elf.h libelf.h gelf.h elfutils Zydis Zycore)
  file(COPY /usr/include/${header} DESTINATION ${generated_headers}/public)
endforeach()
# glibc's elf.h includes this, and libelf.h then needs two types that Windows lacks.
file(CONFIGURE OUTPUT ${generated_headers}/public/bits/auxv.h CONTENT
  "#ifdef _WIN32\ntypedef unsigned uid_t, gid_t;\n#endif\n")
set(port_options -idirafter ${generated_headers}/public -include ${PROJECT_SOURCE_DIR}/src/os/standalone/libc.h
  -DPK_IS_STANDALONE=1 -DZYDIS_STATIC_BUILD -DZYCORE_STATIC_BUILD)
# These are what code shows that counts on glibc, or on a long of 64 bits.
foreach(warning implicit-function-declaration format overflow shift-count-overflow pointer-to-int-cast)
  list(APPEND port_options -Werror=${warning})
endforeach()
