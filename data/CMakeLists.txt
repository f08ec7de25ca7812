spool_library(data AS data_core APART numpy) # so that only programs that use .npz files load libzip
target_link_libraries(spool_data PUBLIC spool::nn_core
                                 PRIVATE PkgConfig::spool_utf8proc spool_libcsv PkgConfig::spool_zlib PkgConfig::spool_libzip
                                         $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
                                         $<BUILD_INTERFACE:Boost::headers>
                                         $<BUILD_INTERFACE:spool_fused>)
target_include_directories(spool_data SYSTEM PRIVATE ${SPOOL_PROTOZERO_INCLUDE_DIR} ${SPOOL_FP16_INCLUDE_DIR})
spool_optimise_for_size(spool_data)
spool_bundle(data spool::data_core spool::nn)

if(SPOOL_BUILD_PRETRAINED)
  add_subdirectory(pretrained)
  target_link_libraries(spool_data_bundle INTERFACE spool::pretrained)
endif()
if(MPI_CXX_FOUND)
  add_subdirectory(mpi)
endif()
