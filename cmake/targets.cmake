# The settings that all of spool's own code is compiled with. None reaches a user's targets.
function(spool_settings target)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # The kernels rely on IEEE rounding, infinities and NaN, whatever flags spool inherits.
  target_compile_options(${target} PRIVATE -fno-fast-math)
  # Without contraction, a result does not depend on what the compiler chose to fuse.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -ffp-contract=off
                                           $<$<BOOL:${SPOOL_WERROR}>:-Werror>)
  # A parent project that names no build type should still get fast kernels.
  target_compile_options(${target} PRIVATE $<$<CONFIG:>:-O3>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    target_compile_options(${target} PRIVATE -Wno-restrict) # GCC 12 misreads "text" + std::string
  endif()
endfunction()

# For a library whose arithmetic is done by the kernels. There, -O3 would mostly add size.
function(spool_optimise_for_size target)
  target_compile_options(${target} PRIVATE $<$<OR:$<CONFIG:>,$<CONFIG:Release>>:-O2>)
endfunction()

# spool_unite(TARGET [APART FOLDER...]) compiles a target as one unit. That parses each header and
# instantiates each template once, which makes the build quicker and the library smaller.
# Each folder after APART, with its subfolders, is a unit of its own; the innermost one counts.
# Every file under a kernels/ folder stays single, because Highway includes it for each SIMD target.
function(spool_unite target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" APART)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SPOOL_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    # Relative, since the checkout itself may lie in a folder with one of these names.
    cmake_path(ABSOLUTE_PATH source NORMALIZE OUTPUT_VARIABLE path)
    cmake_path(RELATIVE_PATH path)
    string(REPLACE "/" ";" folders "${path}")
    set(unit ${target})
    foreach(folder IN LISTS folders)
      if(folder IN_LIST arg_APART)
        set(unit ${folder})
      endif()
    endforeach()
    if(NOT "kernels" IN_LIST folders)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
    endif()
  endforeach()
endfunction()

# spool_library(NAME [AS ALIAS] [APART FOLDER...]) builds libspool_NAME from the include/ and src/
# folders here. Its users link spool::NAME, or spool::ALIAS, and see only include/.
function(spool_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" AS APART)
  if(NOT arg_AS)
    set(arg_AS ${name})
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(spool_${name} ${sources})
  add_library(spool::${arg_AS} ALIAS spool_${name})
  spool_settings(spool_${name})
  set_target_properties(spool_${name} PROPERTIES EXPORT_NAME ${arg_AS} VERSION ${PROJECT_VERSION}
                                                 SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_include_directories(spool_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
                                           PRIVATE src)
  # Static libraries can go into a user's shared one. A library's calls to itself may still be inlined.
  set_target_properties(spool_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(spool_${name} PRIVATE -fno-semantic-interposition)
  # Splitting off each function's cold half makes a static library larger, and no faster.
  target_compile_options(spool_${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-reorder-blocks-and-partition>)
  # strip.cmake.in merges sections, after which a "unique" symbol would clash with a program's copy.
  target_compile_options(spool_${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
  spool_unite(spool_${name} APART ${arg_APART})
endfunction()

# spool::NAME, which has no code and links the targets that follow.
function(spool_bundle name)
  add_library(spool_${name}_bundle INTERFACE)
  add_library(spool::${name} ALIAS spool_${name}_bundle)
  set_target_properties(spool_${name}_bundle PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(spool_${name}_bundle INTERFACE ${ARGN})
endfunction()

# A header NAME.hpp that holds the text of some files, so that a program needs no data folder.
function(spool_embed target name)
  set(entries "")
  foreach(file IN LISTS ARGN)
    cmake_path(GET file STEM stem)
    file(READ ${file} text)
    string(APPEND entries "    {\"${stem}\", R\"spool(${text})spool\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  file(CONFIGURE OUTPUT embedded/${name}.hpp @ONLY CONTENT [[
#pragma once
#include <utility>
inline constexpr std::pair<const char*, const char*> @name@[] = {
@entries@};
]])
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()
