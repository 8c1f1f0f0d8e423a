# find_package(profkit) gives the targets profkit::program, profkit::shared, profkit::static and profkit::runtime,
# and the functions profkit_add_pgo and profkit_add_coverage.
include(${CMAKE_CURRENT_LIST_DIR}/profkit-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/ProfkitProfiling.cmake)
