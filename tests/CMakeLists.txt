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
add_executable(spool-tests main.cpp ${sources})
set_source_files_properties(main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
spool_test_settings(spool-tests)
target_precompile_headers(spool-tests PRIVATE support.hpp <spool/data.hpp>)
target_link_libraries(spool-tests PRIVATE test_support nlohmann_json::nlohmann_json)

foreach(library autograd nn data)
  add_test(NAME ${library} COMMAND spool-tests --source-file=*/tests/${library}/*_test.cpp)
  set_tests_properties(${library} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

add_test(NAME page COMMAND spool-tests "--test-case=*in Chromium" --no-skip)
set_tests_properties(page PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 "
                                     SKIP_REGULAR_EXPRESSION "there is no chromium")

add_test(NAME ops-table COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/bench/ops_table_test.sh ${PROJECT_SOURCE_DIR})

if(SPOOL_BUILD_EXAMPLES)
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
