// A .npz file is a zip archive with a NAME.npy for each array.
#include <zip.h>

#include <array>
#include <cerrno>
#include <deque>
#include <set>
#include <tuple>

#include "formats/numpy/npy.hpp"
#include "spool/data/files.hpp"
#include "spool/data/numpy.hpp"
#include "spool/data/text.hpp"

namespace spool::data {
namespace {

struct ReleaseZip {
  void operator()(zip_t* archive) const { zip_discard(archive); }
  void operator()(zip_file_t* member) const { zip_fclose(member); }
  void operator()(zip_source_t* source) const { zip_source_free(source); }
};
template <class T>
using Zip = std::unique_ptr<T, ReleaseZip>;

constexpr std::string_view npy_suffix = ".npy";

void check_zip(bool succeeded, zip_t* archive) {
  if (!succeeded) fail("{}", zip_strerror(archive));
}

Zip<zip_t> open_zip(const std::filesystem::path& path) {
  int code = 0;
  errno = 0;
  Zip<zip_t> archive(zip_open(path.c_str(), ZIP_RDONLY, &code));
  if (archive) return archive;
  if (errno == ENOMEM) throw std::bad_alloc();  // which libzip may report as a bad archive
  require(code != ZIP_ER_NOZIP, "it is cut short, or is not a zip archive; a .npy needs load_npy");
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw Error(reason);
}

/// An array may lack the suffix, as in NumPy. One that has it is read, so that damage is reported.
bool holds_array(zip_t* archive, const zip_stat_t& member) {
  const std::string_view name = member.name;
  if (name.starts_with("__MACOSX/")) return false;  // Finder's notes on each file
  if (name.ends_with(npy_suffix)) return true;
  const Zip<zip_file_t> file(zip_fopen_index(archive, member.index, 0));
  std::string start(npy_signature.size(), '\0');
  // So is one that cannot be told.
  return !file || zip_fread(file.get(), start.data(), start.size()) < 0 || start == npy_signature;
}

/// By the arrays' names. Members must fit in the file side by side, which bounds what they claim.
std::map<std::string, zip_stat_t> list_members(zip_t* archive, uint64_t file_bytes) {
  std::map<std::string, zip_stat_t> members;
  for (int64_t index = 0; index < zip_get_num_entries(archive, 0); ++index) {
    zip_stat_t member;
    check_zip(zip_stat_index(archive, index, 0, &member) == 0, archive);
    require(member.comp_size <= file_bytes, "its members claim more bytes than it has");
    file_bytes -= member.comp_size;
    if (!holds_array(archive, member)) continue;
    std::string name = member.name;
    if (name.ends_with(npy_suffix)) name.resize(name.size() - npy_suffix.size());
    require(members.emplace(name, member).second, "it has \"{}\" twice", name);
  }
  require(!members.empty() || zip_get_num_entries(archive, 0) == 0,
          "it is a zip archive with no .npy arrays in it");
  return members;
}

Tensor read_member(zip_t* archive, const zip_stat_t& member) try {
  constexpr uint64_t best_deflate_ratio = 1032;
  const bool deflated = member.comp_method == ZIP_CM_DEFLATE;
  require(deflated || member.comp_method == ZIP_CM_STORE,
          "it is compressed by a method other than deflate; save it again with NumPy");
  require(member.size / (deflated ? best_deflate_ratio : 1) <= member.comp_size,
          "it claims to hold {} bytes in {}", member.size, member.comp_size);
  const Zip<zip_file_t> file(zip_fopen_index(archive, member.index, 0));
  check_zip(file != nullptr, archive);
  const auto read_some = [&](void* target, int64_t count) {
    const int64_t got = zip_fread(file.get(), target, count);
    if (got < 0) fail("it is damaged: {}", zip_file_strerror(file.get()));
    return got;
  };
  const auto read = [&](void* target, int64_t count) {
    require(read_some(target, count) == count, "it ends too soon");
  };
  Tensor tensor = read_npy(read, static_cast<int64_t>(member.size));
  char extra = 0;  // libzip compares the checksum once it meets the end
  require(read_some(&extra, 1) == 0, "it is longer than it claims");
  return tensor;
} catch (const Error& error) {
  fail("{}: {}", member.name, error.what());
}

/// `bytes` must last until the archive is closed.
void add_member(zip_t* archive, const std::string& name, const NpyBytes& bytes, bool compress) {
  constexpr int numpy_level = 6;
  constexpr uint16_t first_dos_date = 0x21;  // 1980-01-01, so that equal tensors give equal files
  const auto fragment = [](std::string_view piece) {
    return zip_buffer_fragment_t{reinterpret_cast<uint8_t*>(const_cast<char*>(piece.data())),
                                 piece.size()};
  };
  const std::array pieces{fragment(bytes.front()), fragment(bytes.elements())};
  Zip<zip_source_t> source(zip_source_buffer_fragment(archive, pieces.data(), pieces.size(), 0));
  check_zip(source != nullptr, archive);
  const int64_t index = zip_file_add(archive, name.c_str(), source.get(), ZIP_FL_ENC_UTF_8);
  check_zip(index >= 0, archive);
  zip_source_keep(source.get());  // the archive now owns it too
  check_zip(zip_set_file_compression(archive, index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                     compress ? numpy_level : 0) == 0 &&
                zip_file_set_dostime(archive, index, 0, first_dos_date, 0) == 0,
            archive);
}

std::string zip_in_memory(const TensorDict& tensors, bool compress) {
  const Zip<zip_source_t> memory(zip_source_buffer_create(nullptr, 0, 0, nullptr));
  Zip<zip_t> archive(zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr));
  require(archive != nullptr, "out of memory");
  zip_source_keep(memory.get());

  std::deque<NpyBytes> members;
  for (const auto& [name, tensor] : tensors) {
    require(is_utf8(name), "a name is not UTF-8");
    require(tensor.defined(), "tensor \"{}\" is undefined", name);
    add_member(archive.get(), name + std::string(npy_suffix), members.emplace_back(tensor),
               compress);
  }
  check_zip(zip_close(archive.get()) == 0, archive.get());
  std::ignore = archive.release();  // closing freed it

  zip_stat_t whole;
  require(zip_source_stat(memory.get(), &whole) == 0 && zip_source_open(memory.get()) == 0,
          "out of memory");
  std::string bytes(whole.size, '\0');
  require(zip_source_read(memory.get(), bytes.data(), bytes.size()) == std::ssize(bytes),
          "libzip lost part of the archive");
  return bytes;
}

}  // namespace

TensorDict load_npz(const std::filesystem::path& path, const std::vector<std::string>& names) {
  const int64_t file_bytes = open_file(path).seekg(0, std::ios::end).tellg();
  try {
    require(file_bytes >= 0, "it is a pipe, or something else that cannot seek; copy it to a file");
    const Zip<zip_t> archive = open_zip(path);
    const auto members = list_members(archive.get(), file_bytes);
    for (const std::string& name : names)
      require(members.contains(name), "it has no array \"{}\"", name);
    const std::set<std::string_view> wanted(names.begin(), names.end());
    TensorDict tensors;
    for (const auto& [name, member] : members) {
      if (names.empty() || wanted.contains(name))
        tensors.emplace(name, read_member(archive.get(), member));
    }
    return tensors;
  } catch (const Error& error) {
    fail("cannot load {}: {}", path.string(), error.what());
  } catch (const std::bad_alloc&) {
    fail("cannot load {}: it does not fit in memory; free some, or split the file", path.string());
  }
}

void save_npz(const std::filesystem::path& path, const TensorDict& tensors,
              const NpzOptions& options) {
  require(!tensors.empty(), "save_npz: there are no tensors to save");
  std::string bytes;
  try {
    bytes = zip_in_memory(tensors, options.compress);
  } catch (const Error& error) {
    fail("save_npz: cannot write {}: {}", path.string(), error.what());
  }
  write_file(path, {bytes});
}

}  // namespace spool::data
