# One program holds every target. Without libFuzzer's instrumentation it only replays inputs.
add_executable(fuzz harness.c readers.c coverage.c targets.c "$<FILTER:$<TARGET_OBJECTS:profkit>,EXCLUDE,/main\\.c\\.o$>")
# main.c has the table of commands too.
target_sources(fuzz PRIVATE ${PROJECT_SOURCE_DIR}/src/cli/main.c)
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/cli/main.c PROPERTIES
                            COMPILE_OPTIONS "-Dmain=unused_main;-Wno-missing-prototypes")
add_dependencies(fuzz profkit)
target_link_libraries(fuzz PRIVATE profkit_static)
if(PROFKIT_SANITIZE MATCHES "fuzzer")
  target_sources(fuzz PRIVATE libfuzzer.c)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/base/arena.c DIRECTORY ${PROJECT_SOURCE_DIR} APPEND
               PROPERTY COMPILE_DEFINITIONS PK_FUZZED)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
  # The harness's own branches and comparisons would only mislead the search.
  target_compile_options(fuzz PRIVATE -fno-sanitize=fuzzer-no-link)
else()
  target_sources(fuzz PRIVATE replay.c)
endif()
