spool_library(nn AS nn_core)
target_link_libraries(spool_nn PUBLIC spool::autograd PRIVATE $<BUILD_INTERFACE:spool_fused>)
spool_optimise_for_size(spool_nn)
spool_bundle(nn spool::nn_core)

if(SPOOL_BUILD_PRETRAINED)
  add_subdirectory(models)
  target_link_libraries(spool_nn_bundle INTERFACE spool::models)
endif()
