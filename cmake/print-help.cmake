# Has profkit print its completions, and a manual page for each command that it lists.
# Usage: cmake -DPROGRAM=COMMAND -DOUTPUT=FOLDER -P print-help.cmake
function(print file)
  execute_process(COMMAND ${PROGRAM} help ${ARGN} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  file(WRITE ${OUTPUT}/${file} "${text}")
endfunction()

foreach(shell bash zsh fish)
  print(profkit.${shell} --format=${shell})
endforeach()

file(REMOVE_RECURSE ${OUTPUT}/man1)
execute_process(COMMAND ${PROGRAM} help OUTPUT_VARIABLE overview COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\n  [a-z-]+" commands "${overview}")
list(TRANSFORM commands STRIP)
foreach(command ${commands})
  print(man1/profkit-${command}.1 --format=man ${command})
  execute_process(COMMAND ${PROGRAM} help ${command} OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "\nCommands:(\n  [^\n]+)+" listing "${help}")
  string(REGEX MATCHALL "\n  [a-z-]+" subcommands "${listing}")
  list(TRANSFORM subcommands STRIP)
  foreach(subcommand ${subcommands})
    print(man1/profkit-${command}-${subcommand}.1 --format=man ${command} ${subcommand})
  endforeach()
endforeach()
# The build takes this last page as the sign that all are there.
print(man1/profkit.1 --format=man)
