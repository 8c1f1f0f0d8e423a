# Builds the examples against an installed profkit: cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.21)
project(profkit_examples LANGUAGES C)

find_package(profkit 0.1 REQUIRED)
foreach(name accumulate merge_and_count hottest what_changed write_samples)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE profkit::shared)
endforeach()
