spool_library(autograd)
target_link_libraries(spool_autograd PUBLIC fmt::fmt Threads::Threads
                                     PRIVATE PkgConfig::spool_highway PkgConfig::spool_openblas
                                             nlohmann_json::nlohmann_json)
