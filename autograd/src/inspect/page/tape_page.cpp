#include "spool/autograd/tape_page.hpp"

#include <fmt/ranges.h>

#include <page_assets.hpp>

#include "inspect/page/transcript.hpp"
#include "observers/observers.hpp"
#include "spool/autograd/creation.hpp"

namespace spool {
namespace {

/// JSON to stand inside an HTML script element. Bytes that are not UTF-8 become U+FFFD.
std::string script_text(const Json& json) {
  std::string text;
  for (const char c : json.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    // JSON allows "</script>" and "<!--" in a string, where HTML would still act on them.
    text += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  }
  return text;
}

}  // namespace

void TapePage::add(const std::string& title, const std::function<Tensor()>& compute,
                   const TapePageOptions& options) {
  require(options.max_entries > 0, "TapePage::add: max_entries must be at least 1, got {}",
          options.max_entries);
  require(compute != nullptr, "TapePage::add: the function is empty");
  ForwardLog log(compute);
  const Tensor& result = log.results()[0];
  require(result.defined() && !result.is_leaf(),
          "TapePage::add: the result has no tape. Return what an op has computed from a tensor "
          "that requires a gradient");

  const Unobserved quiet;
  Pass pass;
  pass.add_root("TapePage::add", result, ones_like(result));
  Chapter chapter{static_cast<size_t>(options.max_entries)};
  Json tape = Transcript(chapter, log, std::move(pass)).json();
  chapters_.push_back(script_text({{"title", title},
                                   {"caption", options.caption},
                                   {"batchSizes", options.batch_sizes},
                                   {"tape", std::move(tape)},
                                   {"sketches", chapter.sketches.json()}}));
}

std::string TapePage::html() const {
  const std::map<std::string_view, std::string_view> assets(std::begin(page_assets),
                                                            std::end(page_assets));
  const std::string chapters = fmt::format("[{}]", fmt::join(chapters_, ","));
  // In the frame, {{name}} stands for the asset of that name.
  std::string_view frame = assets.at("frame");
  std::string page;
  for (size_t open = frame.find("{{"); open != std::string_view::npos; open = frame.find("{{")) {
    const size_t close = frame.find("}}", open);
    const std::string_view name = frame.substr(open + 2, close - open - 2);
    page.append(frame.substr(0, open)).append(name == "chapters" ? chapters : assets.at(name));
    frame.remove_prefix(close + 2);
  }
  return page.append(frame);
}

}  // namespace spool
