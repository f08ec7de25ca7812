#include "common/command_line.hpp"
#include "common/outputs.hpp"
#include "tour/tour.hpp"

int main(int argc, char** argv) {
  examples::Program program("spool-tour",
                            "Shows autograd at work, from one number to a packed LSTM.");
  tour::Exports exports;
  const auto run = [&] {
    examples::require_separate({}, {exports.dot, exports.trace});
    tour::scalars();
    tour::control_flow();
    tour::names_in_an_lstm(exports);
  };
  program.command("", "", run)
      .text("--dot", exports.dot, "Write the fused LSTM's tape here, for Graphviz")
      .text("--trace", exports.trace, "Write its profile here, for Perfetto");
  return program.run(argc, argv);
}
