spool_library(data APART numpy) # so that only programs that use .npz files load libzip
target_link_libraries(spool_data PUBLIC spool::nn
                                 PRIVATE PkgConfig::spool_utf8proc spool_libcsv PkgConfig::spool_zlib PkgConfig::spool_libzip
                                         $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
                                         $<BUILD_INTERFACE:spool_fused>)
