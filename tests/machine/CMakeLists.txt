add_library(mock_openblas SHARED mock_openblas.cpp)
spool_test_settings(mock_openblas)
target_compile_options(mock_openblas PRIVATE -fno-sanitize=all) # its routines leave out their parameters
set_target_properties(mock_openblas PROPERTIES OUTPUT_NAME openblas SOVERSION 0
                                               LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)

if(NOT CMAKE_CROSSCOMPILING)
  add_test(NAME openblas-builds COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/openblas_test.sh
                                        $<TARGET_FILE_DIR:spool-tests> $<TARGET_FILE_DIR:mock_openblas>)
  set_tests_properties(openblas-builds PROPERTIES ENVIRONMENT SPOOL_BUILD_TYPE=$<CONFIG> TIMEOUT 600)
  add_test(NAME configure COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/configure_test.sh ${PROJECT_SOURCE_DIR})
  # The machine may have Ninja and no make.
  set_tests_properties(configure PROPERTIES ENVIRONMENT "CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endif()
