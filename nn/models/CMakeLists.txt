spool_library(models)
target_link_libraries(spool_models PUBLIC spool::nn_core)
spool_optimise_for_size(spool_models)
