#include <spool/data/files.hpp>

#include "common/command_line.hpp"
#include "common/outputs.hpp"
#include "tour/tour.hpp"

int main(int argc, char** argv) {
  examples::Program program("spool-tour",
                            "Shows autograd at work, from one number to a packed LSTM.");
  tour::Exports exports;
  bool overwrite = false;
  const auto run = [&] {
    using examples::Purpose;
    examples::claim_outputs({},
                            {{"--dot", exports.dot, Purpose::Graph},
                             {"--trace", exports.trace, Purpose::Trace},
                             {"--html", exports.html, Purpose::TapePage}},
                            overwrite);
    tour::Page page{.wanted = !exports.html.empty()};
    tour::small_engine();
    tour::scalars(page);
    tour::control_flow(page);
    tour::names_in_an_lstm(page, exports);
    tour::forward_against_reverse(page);
    if (page.wanted) spool::data::write_file(exports.html, {page.tapes.html()});
  };
  program.command("", "", run)
      .text("--html", exports.html, "Write the chapters here, as a page to step through")
      .text("--dot", exports.dot, "Write the fused LSTM's tape here, for Graphviz")
      .text("--trace", exports.trace, "Write its profile here, for Perfetto")
      .flag("--overwrite", overwrite, examples::overwrite_help);
  return program.run(argc, argv);
}
