# What `cmake --install` puts where. Installed files find each other by relative paths, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(PROFKIT_NATIVE_PROGRAM "" CACHE FILEPATH
  "In a cross build without an emulator, a profkit of this version that can print the manual pages and completions")

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/profkit)
set(link_dir ${CMAKE_INSTALL_LIBEXECDIR}/profkit)
set(generated ${PROJECT_BINARY_DIR}/generated)

install(TARGETS ${published_targets} EXPORT profkit
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/profkit TYPE INCLUDE)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/profkit)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/profkit)
file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
install(FILES ${examples} examples/CMakeLists.txt DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/profkit/examples)

file(RELATIVE_PATH bindir_to_libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(SOURCE src/cli/commands/flags_command.c APPEND PROPERTY
  COMPILE_DEFINITIONS PK_BINDIR_TO_LIBDIR="${bindir_to_libdir}")

# LLVM's names stay out of bin/, where they would replace LLVM's tools.
file(RELATIVE_PATH link_to_program ${CMAKE_INSTALL_FULL_LIBEXECDIR}/profkit ${CMAKE_INSTALL_FULL_BINDIR}/profkit)
file(MAKE_DIRECTORY ${generated})
foreach(name llvm-profdata llvm-profgen llvm-cov)
  if(WIN32)
    install(PROGRAMS $<TARGET_FILE:profkit> RENAME ${name}.exe DESTINATION ${link_dir})
  else()
    file(CREATE_LINK ${link_to_program} ${generated}/${name} SYMBOLIC)
    install(FILES ${generated}/${name} DESTINATION ${link_dir})
  endif()
endforeach()

install(EXPORT profkit NAMESPACE profkit:: FILE profkit-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(${generated}/profkit-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/profkit-config.cmake ${generated}/profkit-config-version.cmake
              cmake/ProfkitProfiling.cmake cmake/ProfkitProfilingSteps.cmake
  DESTINATION ${package_dir})

foreach(directory BINDIR LIBDIR LIBEXECDIR INCLUDEDIR)
  file(RELATIVE_PATH relative_${directory} ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_${directory}})
endforeach()
file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pkgconfig_to_prefix ${pkgconfig_to_prefix})
list(TRANSFORM installed_dependencies PREPEND -l OUTPUT_VARIABLE private_libraries)
list(JOIN private_libraries " " private_libraries)
configure_file(cmake/profkit.pc.in ${generated}/profkit.pc @ONLY)
install(FILES ${generated}/profkit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The program prints its own manual pages and completions.
if(PROFKIT_NATIVE_PROGRAM)
  set(printer ${PROFKIT_NATIVE_PROGRAM})
elseif(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  set(printer ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:profkit>)
else()
  message(WARNING "The manual pages and completions are left out, since this build's profkit cannot run here. "
                  "Set CMAKE_CROSSCOMPILING_EMULATOR or PROFKIT_NATIVE_PROGRAM to get them.")
  return()
endif()
set(script ${CMAKE_CURRENT_LIST_DIR}/print-help.cmake)
add_custom_command(OUTPUT ${generated}/man1/profkit.1 DEPENDS profkit ${script} VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DPROGRAM=${printer}" -DOUTPUT=${generated} -P ${script}
  COMMENT "Printing the manual pages and completions")
add_custom_target(profkit_help ALL DEPENDS ${generated}/man1/profkit.1)
set(data ${CMAKE_INSTALL_DATADIR})
install(DIRECTORY ${generated}/man1 TYPE MAN)
install(FILES ${generated}/profkit.bash RENAME profkit DESTINATION ${data}/bash-completion/completions)
install(FILES ${generated}/profkit.zsh RENAME _profkit DESTINATION ${data}/zsh/site-functions)
install(FILES ${generated}/profkit.fish DESTINATION ${data}/fish/vendor_completions.d)
