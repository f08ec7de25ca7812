#include <rapidcheck.h>

#include <sstream>

#include "support.hpp"

namespace spool::test {
namespace {

struct Quiet : rc::detail::TestListener {
  void onTestCaseFinished(const rc::detail::CaseDescription& /*tried*/) override {}
  void onShrinkTried(const rc::detail::CaseDescription& /*tried*/, bool /*accepted*/) override {}
  void onTestFinished(const rc::detail::TestMetadata& /*test*/,
                      const rc::detail::TestResult& /*result*/) override {}
};

}  // namespace

std::string counterexample(const std::function<std::string(const Ints&)>& property, int runs) {
  const auto check = [&] {
    const auto length = rc::gen::resize(rc::kNominalSize, rc::gen::inRange<int64_t>(0, 7));
    const Ints lengths = *rc::gen::resize(6, rc::gen::nonEmpty(rc::gen::container<Ints>(length)));
    manual_seed(1);
    if (const std::string failure = property(lengths); !failure.empty()) RC_FAIL(failure);
  };
  rc::detail::TestParams settings;
  settings.seed = 2026;
  settings.maxSuccess = runs;
  Quiet quiet;
  const auto result =
      rc::detail::checkProperty(rc::detail::toProperty(check), {}, settings, quiet, {});
  if (result.is<rc::detail::SuccessResult>()) return "";
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  return report.str();
}

}  // namespace spool::test
