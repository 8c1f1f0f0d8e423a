# CPack runs this on the staged files, before it packs them.
set(prefix ${CPACK_TEMPORARY_DIRECTORY})
if(CPACK_GENERATOR STREQUAL "DEB")
  string(APPEND prefix /usr)
endif()
set(doc ${prefix}/share/doc/profkit)

file(GLOB_RECURSE archives ${prefix}/*.a)
execute_process(COMMAND ${CPACK_PROFKIT_STRIP} --strip-debug -D ${archives} COMMAND_ERROR_IS_FATAL ANY)

# The notices of the code that is linked or compiled in come from the packages that supplied it, with each licence that
# they only refer to.
file(COPY ${CMAKE_CURRENT_LIST_DIR}/third-party.txt DESTINATION ${doc}/third-party)
file(RENAME ${doc}/third-party/third-party.txt ${doc}/third-party/README)
set(licences LGPL-2.1)
foreach(package libdeflate libzstd libyaml libiberty libxxhash libzydis)
  set(notice /usr/share/doc/${package}-dev/copyright)
  if(NOT EXISTS ${notice})
    message(FATAL_ERROR "${notice} is missing, and a package must carry it. Reinstall ${package}-dev.")
  endif()
  file(READ ${notice} text)
  file(WRITE ${doc}/third-party/${package}.txt "${text}")
  string(REGEX MATCHALL "common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" named "${text}")
  list(TRANSFORM named REPLACE ".*/" "")
  list(APPEND licences ${named})
endforeach()

if(CPACK_GENERATOR STREQUAL "DEB")
  file(RENAME ${doc}/LICENSE ${doc}/copyright)
  file(APPEND ${doc}/copyright "\nThe notices of the libraries that are linked in are in third-party/.\n")
  # Debian's zsh looks in site-functions only under /usr/local.
  file(RENAME ${prefix}/share/zsh/site-functions ${prefix}/share/zsh/vendor-completions)
  execute_process(COMMAND gzip -9nr ${prefix}/share/man COMMAND_ERROR_IS_FATAL ANY)
else()
  foreach(licence IN LISTS licences)
    file(READ /usr/share/common-licenses/${licence} text)
    file(WRITE ${doc}/third-party/${licence} "${text}")
  endforeach()
endif()
