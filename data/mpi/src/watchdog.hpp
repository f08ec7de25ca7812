#pragma once

namespace spool::mpi {

/// Starts a thread that ends this process if the other ranks fall silent, as TCP takes a quarter of
/// an hour to give up on a cut link. It lasts as long as MPI does. Collective.
void start_watchdog();

}  // namespace spool::mpi
