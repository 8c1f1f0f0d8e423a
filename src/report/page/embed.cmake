# Turns the files of the HTML report into C strings, which src/report/page.h declares.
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
embed(pk_page_style page.css)
embed(pk_page_body page.html)
embed(pk_page_script elements.js table.js flame.js lighter.js page.js)
