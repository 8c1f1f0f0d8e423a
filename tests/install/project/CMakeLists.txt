# A user's project, to which each test adds its lines.
cmake_minimum_required(VERSION 3.21)
project(app LANGUAGES C)
set(CMAKE_C_FLAGS -Wall)
set(WORK 1 CACHE STRING "")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin CACHE PATH "")

configure_file(generated.c generated.c COPYONLY)
add_library(work STATIC work.c ${CMAKE_BINARY_DIR}/generated.c)
target_compile_definitions(work PRIVATE WORK=${WORK})
add_executable(app app.c)
target_link_libraries(app PRIVATE work)
enable_testing()
add_test(NAME train COMMAND app train)
