spool_library(mpi)
target_link_libraries(spool_mpi PUBLIC spool::data PRIVATE MPI::MPI_CXX)
