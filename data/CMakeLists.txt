spool_library(data)
target_link_libraries(spool_data PUBLIC spool::nn
                                 PRIVATE nlohmann_json::nlohmann_json PkgConfig::spool_utf8proc
                                         spool_libcsv)
