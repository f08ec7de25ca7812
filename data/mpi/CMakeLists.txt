# Only MPI's C interface is used. The old C++ one does not compile without warnings.
add_library(spool_c_mpi INTERFACE)
target_link_libraries(spool_c_mpi INTERFACE MPI::MPI_CXX)
target_compile_definitions(spool_c_mpi INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

spool_library(mpi)
target_link_libraries(spool_mpi PUBLIC spool::data
                                PRIVATE MPI::MPI_CXX $<BUILD_INTERFACE:spool_c_mpi> $<BUILD_INTERFACE:spool_fused>)
