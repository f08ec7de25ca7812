spool_library(pretrained)
target_link_libraries(spool_pretrained PUBLIC spool::data_core spool::models
                                       PRIVATE PkgConfig::spool_utf8proc PkgConfig::spool_pcre2 $<BUILD_INTERFACE:spool_fused>
                                               $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
spool_optimise_for_size(spool_pretrained)
