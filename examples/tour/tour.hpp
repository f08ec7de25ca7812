#pragma once

#include <fmt/format.h>

#include <spool/autograd/tape_page.hpp>
#include <string>

namespace tour {

inline void heading(const std::string& title) {
  fmt::print("\n{}\n{}\n", title, std::string(title.size(), '='));
}

/// The chapters as a page to step through. Unless one is wanted, it runs nothing.
struct Page {
  void add(const std::string& title, const std::function<spool::Tensor()>& compute,
           const std::string& caption, const std::vector<int64_t>& batch_sizes = {}) {
    if (wanted) tapes.add(title, compute, {.caption = caption, .batch_sizes = batch_sizes});
  }

  bool wanted;
  spool::TapePage tapes{};
};

/// Where to write the fused run's tape and profile, and the page, if anywhere.
struct Exports {
  std::string dot;
  std::string trace;
  std::string html;
};

void small_engine();
void scalars(Page& page);
void control_flow(Page& page);
void names_in_an_lstm(Page& page, const Exports& exports);
void forward_against_reverse(Page& page);

}  // namespace tour
