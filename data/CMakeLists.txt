spool_library(data APART numpy) # so that only programs that use .npz files load libzip
target_link_libraries(spool_data PUBLIC spool::nn
                                 PRIVATE PkgConfig::spool_utf8proc spool_libcsv PkgConfig::spool_zlib PkgConfig::spool_libzip
                                         $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
                                         $<BUILD_INTERFACE:spool_fused>)
# Its arithmetic is done by the kernels, so -O3 and cold halves of functions would mostly add size.
target_compile_options(spool_data PRIVATE $<$<OR:$<CONFIG:>,$<CONFIG:Release>>:-O2>
                                          $<$<CXX_COMPILER_ID:GNU>:-fno-reorder-blocks-and-partition>)
