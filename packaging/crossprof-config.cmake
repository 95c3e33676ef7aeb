# find_package(crossprof) gives the targets crossprof::profiler and crossprof::heapprofiler, and
# CROSSPROF_BOARD_DIR, which holds the files to copy to the board. The agent is the one for the
# compiler's machine, unless CROSSPROF_TRIPLET names another.
get_filename_component(_crossprof_agents "${CMAKE_CURRENT_LIST_DIR}/../../../lib/crossprof" ABSOLUTE)

if(CROSSPROF_TRIPLET)
  set(_crossprof_machine "${CROSSPROF_TRIPLET}")
else()
  set(_crossprof_language C)
  if(NOT CMAKE_C_COMPILER)
    set(_crossprof_language CXX)
  endif()
  set(_crossprof_machine "${CMAKE_${_crossprof_language}_COMPILER_TARGET}")
  if(NOT _crossprof_machine)
    execute_process(COMMAND "${CMAKE_${_crossprof_language}_COMPILER}" -dumpmachine
                    OUTPUT_VARIABLE _crossprof_machine OUTPUT_STRIP_TRAILING_WHITESPACE)
  endif()
  # A vendor's name makes no difference.
  if(NOT EXISTS "${_crossprof_agents}/${_crossprof_machine}")
    string(REGEX REPLACE "-(none|unknown)-" "-" _crossprof_machine "${_crossprof_machine}")
  endif()
  # Each distribution has its own name for an x86-64 desktop.
  if(NOT EXISTS "${_crossprof_agents}/${_crossprof_machine}")
    string(REGEX REPLACE "^x86_64-[a-z]+-linux(-gnu)?$" "x86_64-linux-gnu"
           _crossprof_machine "${_crossprof_machine}")
  endif()
endif()

set(_crossprof_agent "${_crossprof_agents}/${_crossprof_machine}")
if(NOT EXISTS "${_crossprof_agent}/lib/libprofiler.a")
  set(crossprof_FOUND FALSE)
  string(CONCAT crossprof_NOT_FOUND_MESSAGE
         "${_crossprof_agents} has no agent for ${_crossprof_machine}. "
         "Install one with that toolchain, or set CROSSPROF_TRIPLET.")
  return()
endif()

set(CROSSPROF_BOARD_DIR "${_crossprof_agent}/board")
foreach(_crossprof_name profiler heapprofiler)
  if(NOT TARGET crossprof::${_crossprof_name})
    add_library(crossprof::${_crossprof_name} INTERFACE IMPORTED)
    # The libraries are linker scripts, which find their archives through -L.
    set_target_properties(crossprof::${_crossprof_name} PROPERTIES
                          INTERFACE_INCLUDE_DIRECTORIES "${_crossprof_agent}/include"
                          INTERFACE_LINK_DIRECTORIES "${_crossprof_agent}/lib"
                          INTERFACE_LINK_LIBRARIES "${_crossprof_agent}/lib/lib${_crossprof_name}.a")
  endif()
endforeach()
