spool_library(nn)
target_link_libraries(spool_nn PUBLIC spool::autograd PRIVATE $<BUILD_INTERFACE:spool_fused>)
