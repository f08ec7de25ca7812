#pragma once

/// @file
/// Training one model in several processes. Link `spool::mpi`.

#include "spool/data.hpp"
#include "spool/mpi/checkpoint.hpp"
#include "spool/mpi/data_parallel.hpp"
#include "spool/mpi/loader.hpp"
#include "spool/mpi/world.hpp"
