# The headers that spool's other libraries and the tests see, and users do not.
add_library(spool_fused INTERFACE)
target_include_directories(spool_fused INTERFACE internal)

# What every op runs through is inlined better in small units.
spool_library(autograd APART tensor tape calls leaves ops fused batching)
target_link_libraries(spool_autograd PUBLIC fmt::fmt Threads::Threads
                                     PRIVATE PkgConfig::spool_highway Boost::context ${CMAKE_DL_LIBS}
                                             $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
                                             $<BUILD_INTERFACE:spool_fused>)
target_include_directories(spool_autograd SYSTEM PRIVATE ${spool_openblas_INCLUDE_DIRS})

file(GLOB assets CONFIGURE_DEPENDS src/inspect/page/assets/*)
# Its loops are vectors already, and -O3 would make several copies of each.
set_source_files_properties(src/kernels/elementwise/elementwise.cpp PROPERTIES COMPILE_OPTIONS $<$<OR:$<CONFIG:>,$<CONFIG:Release>>:-O2>)
spool_embed(spool_autograd page_assets ${assets})
