cmake_minimum_required(VERSION 3.22)
project(spool VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "An autograd framework for sequences of unequal length")

option(SPOOL_BUILD_EXAMPLES "Build the example programs" ${PROJECT_IS_TOP_LEVEL})
option(SPOOL_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SPOOL_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(SPOOL_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(autograd)
add_subdirectory(nn)
add_subdirectory(data)

add_library(spool INTERFACE)
add_library(spool::spool ALIAS spool)
target_link_libraries(spool INTERFACE spool::data)

if(SPOOL_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(SPOOL_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(SPOOL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
