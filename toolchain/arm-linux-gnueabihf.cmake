# Cross-compiles a CMake project for the board, with crossprof's agent on its search paths:
#   cmake -B out --toolchain CROSSPROF/toolchain/arm-linux-gnueabihf.cmake
# The project then links the agent with target_link_libraries(app profiler), or through pkg-config.
# Set CROSS_COMPILE or CROSSPROF_AGENT, as a variable or in the environment, to choose others.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR arm)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CROSS_COMPILE CROSSPROF_AGENT)

foreach(setting CROSS_COMPILE CROSSPROF_AGENT)
  if(NOT ${setting})
    set(${setting} "$ENV{${setting}}")
  endif()
endforeach()
if(NOT CROSS_COMPILE)
  find_program(CROSSPROF_GCC NAMES arm-linux-gnueabihf-gcc arm-none-linux-gnueabihf-gcc REQUIRED)
  string(REGEX REPLACE "gcc$" "" CROSS_COMPILE "${CROSSPROF_GCC}")
endif()
if(NOT CROSSPROF_AGENT)
  # This file is in the source tree, or installed in share/crossprof.
  set(CROSSPROF_AGENTS "${CMAKE_CURRENT_LIST_DIR}/../build")
  if(NOT EXISTS "${CMAKE_CURRENT_LIST_DIR}/build.mk")
    set(CROSSPROF_AGENTS "${CMAKE_CURRENT_LIST_DIR}/../../lib/crossprof")
    list(APPEND CMAKE_PREFIX_PATH "${CMAKE_CURRENT_LIST_DIR}/../..")
  endif()
  get_filename_component(CROSSPROF_AGENT "${CROSSPROF_AGENTS}/arm-linux-gnueabihf" ABSOLUTE)
endif()

set(CMAKE_C_COMPILER "${CROSS_COMPILE}gcc")
set(CMAKE_CXX_COMPILER "${CROSS_COMPILE}g++")
set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES "${CROSSPROF_AGENT}/include")
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES "${CROSSPROF_AGENT}/include")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L\"${CROSSPROF_AGENT}/lib\"")
list(APPEND CMAKE_PREFIX_PATH "${CROSSPROF_AGENT}")

find_program(CROSSPROF_QEMU qemu-arm)
if(CROSSPROF_QEMU AND EXISTS /usr/arm-linux-gnueabihf/lib)
  set(CMAKE_CROSSCOMPILING_EMULATOR "${CROSSPROF_QEMU}" -L /usr/arm-linux-gnueabihf)
endif()
