#pragma once

#include <map>
#include <vector>

#include "tensor/impl.hpp"

namespace spool {

/// Throws unless `op` may write to `target`, and bumps the storage's version. `instead` is what
/// does the same out of place.
void begin_write(const char* op, const Tensor& target, const char* instead);

/// `part = value`, where `part` is what `x[…]` gave.
void write_part(Tensor part, Tensor value);

/// Makes every handle to `tensor` stand for `result`, an op's new tensor of the same shape.
void become(const Tensor& tensor, const Tensor& result);

/// Whether some of its elements share memory.
bool is_expanded(const Tensor& tensor);

/// While it lives, it keeps what each storage held before this thread first wrote to it.
class WriteLog {
 public:
  using Contents = std::map<std::weak_ptr<Storage>, std::vector<std::byte>, std::owner_less<>>;

  WriteLog();
  WriteLog(const WriteLog&) = delete;
  WriteLog& operator=(const WriteLog&) = delete;
  ~WriteLog();

  void note(const std::shared_ptr<Storage>& storage);
  Contents written;

 private:
  WriteLog* outer_;
  /// The bytes that may be added before the copies of dead storages are next cleared out.
  int64_t room_ = 0;
};

inline thread_local constinit WriteLog* write_log = nullptr;

/// `source`, or a copy of it if writing to `target` could change it.
Tensor apart_from(const Tensor& target, const Tensor& source);

}  // namespace spool
