# What a target of ProfkitProfiling.cmake does: build with instrumentation, run the commands, merge, and then build with
# the profile or report the coverage. That file passes the variables in capitals.
cmake_minimum_required(VERSION 3.21)

function(run)
  execute_process(COMMAND ${ARGV} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(build stage)
  if(CONFIG)
    set(configuration --config ${CONFIG})
  endif()
  run(${CMAKE_COMMAND} --build ${FOLDER}/${stage} ${configuration} --target ${ARGN})
endfunction()

# The flags are added right after the project() call, where a project that sets CMAKE_C_FLAGS cannot drop them.
function(configure stage flags archive)
  list(JOIN LANGUAGES , languages)
  set(settings "include([==[${FOLDER}/settings.cmake]==])\n")
  set(options "")
  foreach(flag IN LISTS flags)
    string(APPEND options "add_compile_options([==[$<$<COMPILE_LANGUAGE:${languages}>:${flag}>]==])\n"
                          "add_link_options([==[$<$<LINK_LANGUAGE:${languages}>:${flag}>]==])\n")
  endforeach()
  if(archive)
    # This is the one place that comes last on a link line.
    foreach(language IN LISTS LANGUAGES)
      set(variable CMAKE_${language}_STANDARD_LIBRARIES)
      string(APPEND settings "set(${variable} \"\${${variable}} \\\"${archive}\\\"\" CACHE STRING \"\" FORCE)\n")
    endforeach()
  endif()
  file(WRITE ${FOLDER}/${stage}-settings.cmake "${settings}")
  file(WRITE ${FOLDER}/${stage}-options.cmake "${options}")
  execute_process(OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY
    COMMAND ${CMAKE_COMMAND} -S ${SOURCE} -B ${FOLDER}/${stage} -G ${GENERATOR} --no-warn-unused-cli
      -C ${FOLDER}/${stage}-settings.cmake -DPROFKIT_INNER_BUILD=${NAME}
      -DCMAKE_PROJECT_${TOP_PROJECT}_INCLUDE=${FOLDER}/${stage}-options.cmake)
endfunction()

# Leaves the raw profiles of this run of the commands, and no others, in raw/.
function(measure)
  set(ENV{LLVM_PROFILE_FILE} ${FOLDER}/raw/%m.profraw)
  set(ENV{PROFKIT_LLVM_VERSION} ${RELEASE})
  configure(instrumented "${ARGV}" ${RUNTIME})
  build(instrumented ${TARGETS})
  file(REMOVE_RECURSE ${FOLDER}/raw) # also what the build's own code generators left
  build(instrumented ${NAME})
  if(NOT EXISTS ${FOLDER}/raw)
    message(FATAL_ERROR "${NAME}: the commands ran no instrumented program. Name a target, as in COMMAND app, "
                        "or write $<TARGET_FILE:app>.")
  endif()
endfunction()

function(optimize)
  # The second flag keeps the loops of a program that is killed; see `profkit flags`.
  measure(-fprofile-generate -Wp,-mllvm,-do-counter-promotion=false)
  run(${PROFKIT} merge ${FOLDER}/raw -o ${profile})
  # The names of static functions hold their file's path, which for a generated file differs between the builds.
  run(${PROFKIT} show ${profile} --function=${FOLDER}/instrumented/ OUTPUT_FILE ${FOLDER}/generated.txt)
  file(STRINGS ${FOLDER}/generated.txt generated REGEX "^Functions shown: [1-9]")
  if(generated)
    run(${PROFKIT} merge ${profile} -o ${profile} --path-prefix=${FOLDER}/instrumented/=${FOLDER}/optimized/)
  endif()
  # No object depends on the profile. With a name that follows its content, the flags change whenever it does.
  file(MD5 ${profile} digest)
  file(REMOVE_RECURSE ${FOLDER}/used)
  configure_file(${profile} ${FOLDER}/used/${digest}.profdata COPYONLY)
  configure(optimized -fprofile-use=${FOLDER}/used/${digest}.profdata "")
  build(optimized ${TARGETS})
  message(STATUS "${NAME}: the optimised build is in ${FOLDER}/optimized")
endfunction()

function(report_coverage)
  measure(-fprofile-instr-generate -fcoverage-mapping)
  run(${PROFKIT} merge --sparse ${FOLDER}/raw -o ${profile})
  file(READ ${FOLDER}/instrumented/profkit-binaries-${CONFIG}.txt binaries)
  list(JOIN binaries ";-object;" binaries)
  # The raw profiles tell apart functions of one name in two programs, which the merged one cannot.
  set(inputs ${binaries} -instr-profile=${FOLDER}/raw)
  file(REMOVE_RECURSE ${FOLDER}/html)
  run(${PROFKIT} cov show ${inputs} -format=html -output-dir=${FOLDER}/html)
  run(${PROFKIT} cov export ${inputs} -format=lcov OUTPUT_FILE ${FOLDER}/lcov.info)
  run(${PROFKIT} cov report ${inputs})
  message(STATUS "${NAME}: the report is in ${FOLDER}/html/index.html")
endfunction()

if(NOT RELEASE GREATER_EQUAL 13)
  message(FATAL_ERROR "${NAME} needs clang 13 or later. Configure a new build folder with CC=clang CXX=clang++.")
endif()
set(profile ${FOLDER}/${NAME}.profdata)
if(KIND STREQUAL "pgo")
  optimize()
else()
  report_coverage()
endif()
