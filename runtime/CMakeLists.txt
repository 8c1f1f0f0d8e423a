# The runtime is linked into other people's programs. It is always optimised, and never instrumented,
# sanitized or built for link-time optimisation, whatever the rest of the build is.
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS *.c)
set(unwanted "(-f(cs-)?profile-|-fcoverage-|--coverage|-fsanitize|-flto)[^ ;>]*")
foreach(flags CMAKE_C_FLAGS CMAKE_C_FLAGS_DEBUG CMAKE_C_FLAGS_RELEASE CMAKE_C_FLAGS_RELWITHDEBINFO
              CMAKE_C_FLAGS_MINSIZEREL)
  string(REGEX REPLACE "${unwanted}" "" ${flags} "${${flags}}")
endforeach()
get_directory_property(inherited_options COMPILE_OPTIONS)
string(REGEX REPLACE "${unwanted}" "" inherited_options "${inherited_options}")
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${inherited_options}")

add_library(profkit_rt STATIC ${runtime_sources})
target_include_directories(profkit_rt BEFORE PRIVATE ${PROJECT_SOURCE_DIR}/src)
# One archive serves glibc and musl, so it avoids glibc's own symbols: open64 and its like, and the checked functions.
target_compile_definitions(profkit_rt PRIVATE _GNU_SOURCE $<$<EQUAL:${CMAKE_SIZEOF_VOID_P},4>:_FILE_OFFSET_BITS=64>)
# A fork unwinds through the runtime's own frames. Its compiler's name would mislead compiler.c.
# Without a PLT, no child has to look up the symbols that its parent has not used.
target_compile_options(profkit_rt PRIVATE
  -O2 -fno-stack-protector -U_FORTIFY_SOURCE -fasynchronous-unwind-tables -fno-ident -fno-plt)
set_target_properties(profkit_rt PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INTERPROCEDURAL_OPTIMIZATION OFF)
