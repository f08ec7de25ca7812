#pragma once

#include "spool/data/checkpoint.hpp"
#include "spool/mpi/world.hpp"

/// @file
/// The parts must be the same on every rank. Only the root touches the file, which `data::` reads
/// too.

namespace spool::mpi {

/// Saves the root's parts, and every rank's generator. It returns once the file is whole.
void save_checkpoint(const World& world, const std::filesystem::path& path,
                     const std::vector<data::Part>& parts, const data::Metadata& settings = {});

/// Restores the parts on every rank. With as many ranks as saved it, the run goes on exactly.
void load_checkpoint(const World& world, const std::filesystem::path& path,
                     const std::vector<data::Part>& parts, const data::Metadata& settings = {});

}  // namespace spool::mpi
