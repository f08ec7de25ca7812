#pragma once

#include <vector>

#include "tensor/impl.hpp"

namespace spool {

/// Throws unless `op` may write to `target`, and bumps the storage's version. `instead` is what
/// does the same out of place.
void begin_write(const char* op, const Tensor& target, const char* instead);

/// Whether some of its elements share memory.
bool is_expanded(const Tensor& tensor);

/// While it lives, it keeps what each storage held before this thread first wrote to it.
class WriteLog {
 public:
  struct Before {
    std::weak_ptr<Storage> storage;
    std::vector<std::byte> bytes;
  };

  WriteLog();
  WriteLog(const WriteLog&) = delete;
  WriteLog& operator=(const WriteLog&) = delete;
  ~WriteLog();

  void note(const std::shared_ptr<Storage>& storage);
  std::vector<Before> written;

 private:
  WriteLog* outer_;
};

inline thread_local constinit WriteLog* write_log = nullptr;

/// `source`, or a copy of it if writing to `target` could change it.
Tensor apart_from(const Tensor& target, const Tensor& source);

}  // namespace spool
