add_executable(spool-mpi-tests main.cpp one_process_test.cpp parallel_test.cpp world_test.cpp)
spool_test_settings(spool-mpi-tests)
spool_unite(spool-mpi-tests)
target_link_libraries(spool-mpi-tests PRIVATE test_support spool::mpi spool_c_mpi)

set(tests mpi-alone mpi-docs mpi-failures)
add_test(NAME mpi-docs COMMAND ${MPIEXEC_EXECUTABLE} -n 3 $<TARGET_FILE:doc-mpi>)
add_test(NAME mpi-alone COMMAND spool-mpi-tests)
foreach(ranks 2 3)
  add_test(NAME mpi-${ranks}-ranks COMMAND ${MPIEXEC_EXECUTABLE} -n ${ranks} $<TARGET_FILE:spool-mpi-tests>)
  list(APPEND tests mpi-${ranks}-ranks)
endforeach()
add_test(NAME mpi-failures COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/failures_test.sh $<TARGET_FILE_DIR:spool-mpi-tests>)
if(SPOOL_BUILD_EXAMPLES)
  add_test(NAME mpi-names COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/names_test.sh $<TARGET_FILE_DIR:spool-names-mpi>)
  add_test(NAME mpi-lm COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/lm_test.sh $<TARGET_FILE_DIR:spool-lm-mpi>)
  add_test(NAME mpi-two-hosts COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/two_hosts_test.sh $<TARGET_FILE_DIR:spool-names-mpi>)
  set_tests_properties(mpi-two-hosts PROPERTIES SKIP_RETURN_CODE 77)
  list(APPEND tests mpi-names mpi-lm mpi-two-hosts)
endif()

# Waiting ranks spin, so nothing runs beside them. Open MPI itself leaks, and by default it refuses
# to run as root, as containers do, or to start more ranks than there are cores.
set(environment MPIEXEC=${MPIEXEC_EXECUTABLE} SPOOL_BUILD_TYPE=$<CONFIG> ASAN_OPTIONS=detect_leaks=0
                OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
                OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
set_tests_properties(${tests} PROPERTIES RUN_SERIAL ON TIMEOUT 300 ENVIRONMENT "${environment}")
