# Settings for CPack, on Debian or Ubuntu. It makes a .deb and a tarball of the build with glibc, and an archive of a
# single-file build. finish-package.cmake adds what only a binary package needs.
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME profkit-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_VENDOR "The profkit authors")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR} CACHE STRING "The maintainer of the .deb: NAME <ADDRESS>")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/finish-package.cmake)
set(CPACK_PROFKIT_STRIP ${CMAKE_STRIP})

if(PROFKIT_PORT)
  set(CPACK_GENERATOR TGZ)
  if(WIN32)
    set(CPACK_GENERATOR ZIP)
  endif()
  if(WIN32 OR APPLE)
    set(CPACK_STRIP_FILES OFF) # the linker has done it
  endif()
  set(CPACK_PACKAGE_FILE_NAME profkit-${PROJECT_VERSION}-${PROFKIT_PORT})
  set(CPACK_PROFKIT_NOTICES ${port_notices})
  include(CPack)
  return()
endif()

set(CPACK_GENERATOR DEB TGZ)
foreach(package libdeflate libzstd libyaml libiberty libxxhash libzydis)
  list(APPEND CPACK_PROFKIT_NOTICES ${package}=/usr/share/doc/${package}-dev/copyright)
endforeach()

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "profkit makes, merges and explains the profiles of PGO and coverage. It
takes the flags and files of llvm-profdata, llvm-cov and llvm-profgen, for every
compiler version, and has a profile runtime and a C library.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# dpkg-shlibdeps cannot see what is loaded with dlopen. The Zydis that is loaded is the one whose header was compiled.
find_file(PROFKIT_ZYDIS_HEADER Zydis/Zydis.h REQUIRED)
file(STRINGS ${PROFKIT_ZYDIS_HEADER} zydis_version REGEX "^#define ZYDIS_VERSION ")
string(REGEX MATCH "0x(....)(....)" zydis_version "${zydis_version}")
math(EXPR zydis_major 0x${CMAKE_MATCH_1})
math(EXPR zydis_minor 0x${CMAKE_MATCH_2})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libdw1, libzydis${zydis_major}.${zydis_minor}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libdebuginfod1)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "clang, llvm, libdeflate-dev, libzstd-dev, libiberty-dev, libyaml-dev")

get_target_property(soversion profkit_shared SOVERSION)
file(WRITE ${generated}/shlibs "libprofkit ${soversion} profkit (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${generated}/shlibs)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

include(CPack)
