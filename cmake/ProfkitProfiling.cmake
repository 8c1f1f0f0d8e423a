# Targets for PGO and for coverage, with clang:
#
#   profkit_add_pgo(<name> TARGETS <target>... COMMAND <command>... [COMMAND <command>...]...)
#   profkit_add_coverage(<name> TARGETS <target>... COMMAND <command>... [COMMAND <command>...]...)
#
# All from the first COMMAND on is as for add_custom_target. The target <name> builds the whole project again with other
# flags, in profkit/<name>/ under the build folder, so every library is measured and the ordinary build stays as it is.
# The same call is reached in that inner build, where it defines the target that runs the commands.
# ProfkitProfilingSteps.cmake drives the inner builds.
cmake_policy(VERSION 3.21)

function(profkit_add_pgo name)
  cmake_parse_arguments(PARSE_ARGV 1 call "" "" "")
  _profkit_add_profiling(pgo ${name} "${call_UNPARSED_ARGUMENTS}")
endfunction()

function(profkit_add_coverage name)
  cmake_parse_arguments(PARSE_ARGV 1 call "" "" "")
  _profkit_add_profiling(coverage ${name} "${call_UNPARSED_ARGUMENTS}")
endfunction()

function(_profkit_add_profiling kind name arguments)
  if(NOT arguments MATCHES "^TARGETS;(.+;)COMMAND;." OR arguments MATCHES "^TARGETS;COMMAND;")
    message(FATAL_ERROR "usage: profkit_add_${kind}(<name> TARGETS <target>... COMMAND <command>...)")
  endif()
  string(FIND "${arguments}" ";COMMAND;" split)
  string(SUBSTRING "${arguments}" 0 ${split} targets)
  string(SUBSTRING "${arguments}" ${split} -1 commands)
  list(POP_FRONT targets)

  if(PROFKIT_INNER_BUILD STREQUAL name)
    add_custom_target(${name} ${commands} VERBATIM)
    add_dependencies(${name} ${targets})
    if(kind STREQUAL "coverage")
      list(TRANSFORM targets REPLACE ".+" "$<TARGET_FILE:\\0>")
      file(GENERATE OUTPUT ${CMAKE_BINARY_DIR}/profkit-binaries-$<CONFIG>.txt CONTENT "${targets}")
    endif()
  elseif(NOT DEFINED PROFKIT_INNER_BUILD)
    _profkit_add_outer_target(${kind} ${name} "${targets}")
  endif()
endfunction()

function(_profkit_add_outer_target kind name targets)
  if(NOT TARGET profkit::runtime)
    add_custom_target(${name} VERBATIM
      COMMAND ${CMAKE_COMMAND} -E echo "profkit_add_${kind} needs profkit's runtime, which is only for Linux."
      COMMAND ${CMAKE_COMMAND} -E false)
    return()
  endif()
  set(folder ${CMAKE_BINARY_DIR}/profkit/${name})
  # A C++ project that adds profkit's source has a C compiler too, which need not be clang.
  set(languages "")
  foreach(language CXX C)
    if(CMAKE_${language}_COMPILER_ID STREQUAL "Clang")
      list(APPEND languages ${language})
      string(REGEX MATCH "^[0-9]+" release ${CMAKE_${language}_COMPILER_VERSION})
    endif()
  endforeach()

  _profkit_write_settings(${folder}/settings.cmake)
  add_custom_target(${name} USES_TERMINAL VERBATIM
    COMMAND ${CMAKE_COMMAND} -DKIND=${kind} -DNAME=${name} "-DTARGETS=${targets}" -DFOLDER=${folder}
      -DSOURCE=${CMAKE_SOURCE_DIR} -DTOP_PROJECT=${CMAKE_PROJECT_NAME} -DGENERATOR=${CMAKE_GENERATOR} -DCONFIG=$<CONFIG>
      "-DLANGUAGES=${languages}" -DRELEASE=${release}
      -DPROFKIT=$<TARGET_FILE:profkit::program> -DRUNTIME=$<TARGET_FILE:profkit::runtime>
      -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ProfkitProfilingSteps.cmake)
  add_dependencies(${name} profkit::program profkit::runtime)
endfunction()

# Writes this build's cache as a script for `cmake -C`. A path into this build folder may be a place for outputs, which
# an inner build must not share, so only those that lead to tools and packages are passed on.
function(_profkit_write_settings file)
  set(settings "")
  get_cmake_property(entries CACHE_VARIABLES)
  foreach(entry IN LISTS entries)
    get_property(type CACHE ${entry} PROPERTY TYPE)
    set(value "$CACHE{${entry}}")
    string(FIND "${value}/" "${CMAKE_BINARY_DIR}/" inside)
    if(type MATCHES "INTERNAL|STATIC" OR
       (inside GREATER -1 AND NOT entry MATCHES "^CMAKE_(TOOLCHAIN_FILE|PREFIX_PATH|MODULE_PATH|.*_COMPILER)$"))
      continue()
    endif()
    string(REPLACE UNINITIALIZED STRING type ${type})
    string(APPEND settings "set([==[${entry}]==] [==[${value}]==] CACHE ${type} \"\" FORCE)\n")
  endforeach()
  file(WRITE ${file} "${settings}")
endfunction()
