#pragma once

#include <functional>
#include <string>
#include <vector>

#include "spool/autograd/tensor.hpp"

namespace spool {

struct TapePageOptions {
  /// Plain text to show under the chapter's title.
  std::string caption{};
  /// Of a longer tape, only this many of the last entries are shown. Composed twins get as many
  /// again between them. The page says what it leaves out.
  int64_t max_entries = 2500;
  /// A packed batch's `batch_sizes()`, to draw beside a loop of your own. Recurrent layers need
  /// none.
  std::vector<int64_t> batch_sizes{};
};

/// One self-contained HTML page that steps through computations, forward and then backward:
///
///     TapePage page;
///     page.add("A square", [&] { return sum(x * x); });
///     data::write_file("tape.html", {page.html()});
class TapePage {
 public:
  /// Runs `compute` once, differentiates its result, and keeps both as a chapter. As with `grad`,
  /// hooks run and no tensor's `grad()` changes. A result of several elements counts as their sum.
  void add(const std::string& title, const std::function<Tensor()>& compute,
           const TapePageOptions& options = {});
  std::string html() const;

 private:
  std::vector<std::string> chapters_;
};

}  // namespace spool
