find_package(doctest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp autograd/*.cpp nn/*.cpp data/*.cpp)
add_executable(spool-tests ${sources})
spool_settings(spool-tests)
# The time goes to the libraries, so optimising the tests themselves would only slow the build.
target_compile_options(spool-tests PRIVATE -O0)
target_compile_definitions(spool-tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                           SPOOL_REFERENCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}/reference")
target_include_directories(spool-tests PRIVATE . ../autograd/src)
target_link_libraries(spool-tests PRIVATE spool::spool doctest::doctest rapidcheck
                                          nlohmann_json::nlohmann_json PkgConfig::spool_highway)

foreach(library autograd nn data)
  add_test(NAME ${library} COMMAND spool-tests --source-file=*/tests/${library}/*_test.cpp)
  set_tests_properties(${library} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

if(SPOOL_BUILD_EXAMPLES)
  file(GLOB scripts CONFIGURE_DEPENDS examples/*_test.sh)
  foreach(script IN LISTS scripts)
    cmake_path(GET script STEM name)
    add_test(NAME ${name} COMMAND bash ${script} $<TARGET_FILE_DIR:spool-names>)
    set_tests_properties(${name} PROPERTIES ENVIRONMENT SPOOL_BUILD_TYPE=$<CONFIG>)
  endforeach()
endif()

if(SPOOL_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()
