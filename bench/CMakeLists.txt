add_library(bench_workload STATIC workload.cpp)
spool_settings(bench_workload)
target_link_libraries(bench_workload PUBLIC example_common)

add_executable(spool-bench main.cpp bert.cpp costs.cpp growth.cpp latency.cpp layers.cpp llama.cpp ops.cpp own.cpp
                           forms.cpp models.cpp pretrained_llama.cpp probes.cpp process.cpp table.cpp tenfold.cpp training.cpp vocabulary.cpp)
spool_settings(spool-bench)
target_compile_definitions(spool-bench PRIVATE SPOOL_PEERS_DIR="${CMAKE_CURRENT_SOURCE_DIR}/peers")
target_link_libraries(spool-bench PRIVATE bench_workload example_names example_tagger spool::pretrained
                                          PkgConfig::spool_openblas)

if(TARGET spool::mpi)
  add_executable(spool-bench-mpi ranks.cpp)
  spool_settings(spool-bench-mpi)
  target_link_libraries(spool-bench-mpi PRIVATE bench_workload spool::mpi)
endif()
