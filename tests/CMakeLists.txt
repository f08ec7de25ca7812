option(SPOOL_ONLY_THREAD_TESTS "Build only the tests that are about threads" OFF)

find_package(doctest REQUIRED)
find_package(rapidcheck REQUIRED)

# The time goes to the libraries, so optimising the tests themselves would only slow the build.
function(spool_test_settings target)
  spool_settings(${target})
  target_compile_options(${target} PRIVATE -O0)
endfunction()

add_library(test_support STATIC support.cpp properties.cpp)
spool_test_settings(test_support)
target_compile_definitions(test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                           SPOOL_REFERENCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}/reference")
target_include_directories(test_support PUBLIC . ../autograd/src)
target_link_libraries(test_support PUBLIC spool::spool spool_fused doctest::doctest PkgConfig::spool_highway
                                   PRIVATE rapidcheck)

file(GLOB sources CONFIGURE_DEPENDS autograd/*.cpp nn/*.cpp data/*.cpp)
if(SPOOL_ONLY_THREAD_TESTS) # the files with "thread" or "worker" in a test's name, and only those tests
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
  foreach(source IN LISTS sources)
    file(READ ${source} text)
    string(TOLOWER "${text}" text)
    if(NOT text MATCHES "test_case[a-z_]*\\([^;]*(thread|worker)")
      list(REMOVE_ITEM sources ${source})
    endif()
  endforeach()
endif()
add_executable(spool-tests main.cpp ${sources})
spool_test_settings(spool-tests)
spool_unite(spool-tests APART autograd nn data)
if(NOT SPOOL_UNITY_BUILD)
  set_source_files_properties(main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  target_precompile_headers(spool-tests PRIVATE support.hpp <spool/data.hpp>)
endif()
target_link_libraries(spool-tests PRIVATE test_support nlohmann_json::nlohmann_json)

set(no_cases "test cases: +0 ")
if(SPOOL_ONLY_THREAD_TESTS)
  foreach(library autograd nn data)
    add_test(NAME ${library}-threads COMMAND spool-tests --source-file=*/tests/${library}/*_test.cpp
                                             --test-case=*thread*,*worker*)
    set_tests_properties(${library}-threads PROPERTIES FAIL_REGULAR_EXPRESSION "${no_cases}")
  endforeach()
  return()
endif()

# A test case that may SKIP runs by itself, so that CTest can show it as skipped.
set(skippable "")
function(spool_skippable_test name case)
  add_test(NAME ${name} COMMAND spool-tests --test-case=${case} --no-skip)
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "${no_cases}"
                                          SKIP_REGULAR_EXPRESSION "skipped: .*Status: SUCCESS")
  set(skippable "${skippable}${case}," PARENT_SCOPE)
endfunction()
spool_skippable_test(page "*in Chromium")
spool_skippable_test(out-of-memory "after memory runs out*")
spool_skippable_test(no-room-for-stacks "*where there is no room*")
spool_skippable_test(matrix-unit "the matrix unit gives the bits*")
spool_skippable_test(acl "a save keeps a file's ACL*")
spool_skippable_test(mounts "a mounted file is found*")

# These take longest, so they start first.
foreach(library autograd nn data)
  add_test(NAME ${library} COMMAND spool-tests --source-file=*/tests/${library}/*_test.cpp
                                   --test-case-exclude=${skippable})
  set_tests_properties(${library} PROPERTIES FAIL_REGULAR_EXPRESSION "${no_cases};skipped: " COST 100)
endforeach()

add_test(NAME layers COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/layers_test.sh ${PROJECT_SOURCE_DIR})
add_test(NAME methods COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/methods_test.sh ${PROJECT_SOURCE_DIR})
add_test(NAME hints COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/hints_test.sh ${CMAKE_CXX_COMPILER}
                            "-I$<JOIN:$<TARGET_PROPERTY:spool-tests,INCLUDE_DIRECTORIES>,;-I>" COMMAND_EXPAND_LISTS)
add_test(NAME ops-table COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/bench/ops_table_test.sh ${PROJECT_SOURCE_DIR})

if(SPOOL_BUILD_EXAMPLES)
  foreach(port names_rnn gpt attention_decoder)
    add_executable(port-${port} ../examples/ports/${port}.cpp)
    spool_test_settings(port-${port})
    target_link_libraries(port-${port} PRIVATE spool::spool)
  endforeach()
  file(GLOB scripts CONFIGURE_DEPENDS examples/*_test.sh)
  foreach(script IN LISTS scripts)
    cmake_path(GET script STEM name)
    add_test(NAME ${name} COMMAND bash ${script} $<TARGET_FILE_DIR:spool-names>)
    set_tests_properties(${name} PROPERTIES ENVIRONMENT SPOOL_BUILD_TYPE=$<CONFIG>)
  endforeach()
endif()

add_subdirectory(docs)
add_subdirectory(machine)
if(TARGET spool::mpi)
  add_subdirectory(mpi)
endif()
if(SPOOL_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()
