spool_library(mpi)
target_link_libraries(spool_mpi PUBLIC spool::data PRIVATE MPI::MPI_CXX)
# Only MPI's C interface is used. The old C++ one does not compile without warnings.
target_compile_definitions(spool_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
