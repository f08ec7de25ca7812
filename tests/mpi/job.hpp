#pragma once

#include <spool/mpi.hpp>

#include "support.hpp"

/// The one that `main` made.
const mpi::World& world();
