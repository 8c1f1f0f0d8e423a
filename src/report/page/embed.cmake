# Turns the files of the HTML pages into C strings, which src/report/page.h declares.
# Usage: cmake -DOUTPUT=FILE -P embed.cmake
function(embed name)
  set(bytes "")
  foreach(file ${ARGN})
    file(READ ${CMAKE_CURRENT_LIST_DIR}/${file} digits HEX)
    string(REGEX REPLACE "(..)" "'\\\\x\\1'," part "${digits}")
    string(APPEND bytes "${part}\n")
  endforeach()
  file(APPEND ${OUTPUT} "const char ${name}[] = {\n${bytes}0};\n")
endfunction()

file(WRITE ${OUTPUT} "#include \"report/page.h\"\n")
embed(pk_page_style common.css report.css)
embed(pk_page_body report.html)
embed(pk_page_script common.js columns.js profile.js state.js details.js table.js flame.js source.js report.js)
embed(pk_coverage_page_style common.css coverage.css)
embed(pk_coverage_page_script common.js coverage_index.js coverage_source.js)
