#pragma once

#include <filesystem>
#include <iosfwd>
#include <string>
#include <vector>

#include "spool/autograd/tensor.hpp"

/// @file
/// NumPy's files. Saves go through `write_file`, so there is never a half-written one.

namespace spool::data {

struct NpzOptions {
  /// Deflates each array, as `np.savez_compressed` does.
  bool compress = false;
};

/// A contiguous tensor, from either order and either endianness. float16 widens to Float32, and
/// every integer type to Int64. The header is checked against the file's size before allocating.
Tensor load_npy(const std::filesystem::path& path);
/// The same from a stream that can seek. `name` is what errors call it.
Tensor load_npy(std::istream& input, const std::string& name);
void save_npy(const std::filesystem::path& path, const Tensor& tensor);

/// The arrays called `names`, or else all of them, each as `load_npy` gives it. Members that are
/// not arrays, such as a meta.json, are passed over.
TensorDict load_npz(const std::filesystem::path& path, const std::vector<std::string>& names = {});
void save_npz(const std::filesystem::path& path, const TensorDict& tensors,
              const NpzOptions& options = {});

}  // namespace spool::data
