#pragma once

#include <fmt/format.h>

#include <string>

namespace tour {

inline void heading(const std::string& title) {
  fmt::print("\n{}\n{}\n", title, std::string(title.size(), '='));
}

void scalars();
void control_flow();

/// Where to write the fused run's tape and profile, if anywhere.
struct Exports {
  std::string dot;
  std::string trace;
};
void names_in_an_lstm(const Exports& exports);

}  // namespace tour
