# Writes OUTPUT, the C source of a library that exports each name in LIST as a jump to its entry point in CORE.
#
# A word of the list is NAME, or NAME=OTHER for a call that another's entry point serves (12_OTHER picks the one for
# CUDA 12). The per-thread forms NAME_ptsz and NAME_ptds fall back on NAME. A name with no entry point still links, and
# reports itself when it is called.
cmake_minimum_required(VERSION 3.25)

execute_process(COMMAND ${NM} --dynamic --defined-only ${CORE} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "stridescope[A-Za-z0-9_]+" symbols "${symbols}")
foreach(symbol ${symbols})
  set(has_${symbol} TRUE)
endforeach()

file(READ ${LIST} words)
string(REGEX REPLACE "#[^\n]*" "" words "${words}")
string(REGEX MATCHALL "[A-Za-z0-9_=]+" words "${words}")
set(names "")
foreach(word ${words})
  string(REGEX MATCH "^[^=]+" name ${word})
  list(APPEND names ${name})
  if(word MATCHES "=([0-9]+_)?(.+)")
    set(prefix_${name} "${CMAKE_MATCH_1}")
    if(NOT prefix_${name})
      set(prefix_${name} _)
    endif()
    set(alias_${name} stridescope${prefix_${name}}${CMAKE_MATCH_2})
    if(NOT has_${alias_${name}})
      message(FATAL_ERROR "${LIST}: ${word} names no entry point")
    endif()
  endif()
endforeach()

math(EXPR version "0${MAJOR}")
set(source "#define STRIDESCOPE_MAJOR \"${version}\"\n#include \"jump.h\"\n")
foreach(name ${names})
  string(REGEX REPLACE "_pt(sz|ds)$" "" base ${name})
  set(line "STRIDESCOPE_UNIMPLEMENTED(${name})")
  foreach(entry ${alias_${name}} stridescope_${name} ${alias_${base}} stridescope_${base})
    if(has_${entry})
      set(line "STRIDESCOPE_JUMP(${name}, ${entry})")
      break()
    endif()
  endforeach()
  if(has_stridescope${MAJOR}_${base})
    set(line "STRIDESCOPE_JUMP(${name}, stridescope${MAJOR}_${base})")
  endif()
  string(APPEND source "${line}\n")
endforeach()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "@source@" @ONLY)  # Only if it has changed.
