# Builds the folder EXAMPLES, an earlier release's, against an installed spool. That folder's own
# CMakeLists.txt is used too, so this gives it the functions that it calls.
cmake_minimum_required(VERSION 3.22)
project(release CXX)

find_package(spool 0.1 REQUIRED COMPONENTS mpi)
find_package(nlohmann_json REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_BUILD_TYPE None) # not optimised, to be quick
set(SPOOL_WERROR ON)

include(../../../cmake/targets.cmake)
function(spool_unite_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

add_subdirectory(${EXAMPLES} examples)
