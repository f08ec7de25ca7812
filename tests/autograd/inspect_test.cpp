#include <nlohmann/json.hpp>

#include "support.hpp"

namespace {

struct Forgetful : nn::Module {
  nn::Linear first{2, 3, {.bias = false}};
  nn::Linear second{3, 1, {.bias = false}};

  void visit(nn::Visitor& v) override { v("first", first); }
  Tensor operator()() const { return second(tanh(first(ones({4, 2})))); }
};

}  // namespace

TEST_CASE("a tape prints as a program, and a leaf that visit forgot is found") {
  const Forgetful model;
  const Tensor y = model();
  CHECK(nn::unlisted_parameters(model, y) ==
        std::vector<std::string>{"weight[1, 3], read by %2 linear"});
  CHECK(model.first.parameters().size() == 1);
  CHECK(fmt::format("{}", y.tape()) ==
        "%0 = linear(const[4, 2], first.weight[3, 2]) -> [4, 3]   saves 32 B\n"
        "%1 = tanh(%0[4, 3]) -> [4, 3]   saves 48 B\n"
        "%2 = linear(%1[4, 3], weight[1, 3]) -> [4, 1]   saves 60 B");
  sum(y).backward();
  CHECK(to_string(y.tape()) == "%0 = linear(freed by backward) -> [4, 1]");
  CHECK_REFUSED("before calling it", nn::unlisted_parameters(model, y));
}

TEST_CASE("the printed tape has each op's settings, and small constants as they were") {
  const Tensor scale = tensor({0.5, 2.0}, f64);
  const Tensor rows = index_select(leaf({3, 5}).named("x") * 2, 0, tensor({2, 0}));
  const Tensor y = sum(softmax(slice(rows, 1, 1, 5, 2), -1) + scale, {0, 1});
  scale.fill_(0);
  CHECK(to_string(clamp(y, {.max = 1e-3}).tape()) ==
        "%0 = mul(x[3, 5], 2) -> [3, 5]   saves 8 B\n"
        "%1 = index_select(%0[3, 5], [2, 0], dim=0) -> [2, 5]   saves 16 B\n"
        "%2 = slice(%1[2, 5], dim=1, start=1, stop=5, step=2) -> [2, 2]\n"
        "%3 = softmax(%2[2, 2], dim=-1) -> [2, 2]   saves 32 B\n"
        "%4 = add(%3[2, 2], [0.5, 2]) -> [2, 2]\n"
        "%5 = sum(%4[2, 2], dim=[0, 1]) -> []\n"
        "%6 = clamp_max(%5[], max=0.001) -> []   saves 8 B");
  CHECK(nn::GRU(1, 1)(ones({9, 1})).output.tape()[0].attributes() ==
        "batch_sizes=[1, 1, 1, 1, 1, 1, 1, 1, … 9 in all]");
}

TEST_CASE("a name stays text in DOT") {
  const std::string dot = exp(leaf({2}).named("a\"]; b\\")).tape().to_dot();
  CHECK(dot.find(R"(leaf0 [label="a\"]; b\\")") != std::string::npos);
  CHECK(dot.find("leaf0 -> op0") != std::string::npos);
}

TEST_CASE("an observer sees backward entry by entry, numbered as the tape is") {
  const Tensor h = leaf({4}) * 2;
  const Tensor loss = sum(h * 3);
  std::vector<std::string> lines;
  {
    const BackwardObserver observer([&](const BackwardStep& step) {
      lines.push_back(
          fmt::format("{} {} {}", step.index, step.name, norm(step.shares[0].values).item()));
      CHECK(to_string(step).find("gradient norm") != std::string::npos);
    });
    loss.backward({.retain_graph = true});
    grad(loss, h, {.retain_graph = true});
  }
  loss.backward();
  CHECK(lines == std::vector<std::string>{"2 sum 2", "1 mul 6", "0 mul 12", "2 sum 2", "1 mul 6"});
}

TEST_CASE("anomaly mode names the first op to go wrong, forward or backward") {
  const Tensor x = zeros({2}).requires_grad_();
  const auto padded = nn::pad_sequence({ones({2, 2}), ones({1, 2})}, {.padding_value = test::nan});
  const DetectAnomaly guard;
  CHECK_REFUSED(
      "log (entry %1 of its output's tape) gave an infinity in its [2] output; its inputs were "
      "finite",
      log(x * 2) * 0);
  CHECK_REFUSED("the derivative of sqrt (entry %1 of the tape) gave an infinity",
                sum(sqrt(x * 2)).backward());
  CHECK_REFUSED("sqrt (not on a tape) gave NaN", sqrt(-ones({1})));
  CHECK(is_grad_enabled());
  CHECK_NOTHROW(sum(nn::GRU(2, 2)(padded).state).backward());
}

TEST_CASE("anomaly mode lets a mask of -inf pass, but not what goes wrong with it") {
  const Tensor x = leaf({2});
  const DetectAnomaly guard;
  const Tensor masked = masked_fill(x, tensor({true, false}), -inf);
  CHECK_NOTHROW((softmax(masked * 2, 0)[1] + logsumexp(masked)).backward());
  CHECK(multinomial(tensor({0.0, 1.0}), 1).item() == 1);
  CHECK_REFUSED("gave NaN", masked * 0);
  CHECK_REFUSED("gave an infinity", -masked);
}

TEST_CASE("the profiler counts calls and bytes by op, and writes a trace") {
  const Tensor x = leaf({10});
  const Profiler profiler;
  sum(tanh(tanh(x))).backward();
  const auto rows = profiler.rows();
  REQUIRE(rows.size() == 2);
  const Profiler::Row& row = rows[rows[0].name == "tanh" ? 0 : 1];
  CHECK((row.forward.calls == 2 && row.backward.calls == 2 && row.forward.bytes == 160 &&
         row.backward.bytes == 160));
  CHECK(to_string(profiler).find("160 B") != std::string::npos);
  const auto events = nlohmann::json::parse(profiler.chrome_trace()).at("traceEvents");
  REQUIRE(events.size() == 6);
  CHECK(events[5].at("name").get<std::string>() == "tanh backward");
  CHECK(events[5].at("ts").get<double>() >=
        events[0].at("ts").get<double>() + events[0].at("dur").get<double>());
}

TEST_CASE("the printed tape gives a constant's exact digits") {
  CHECK_NE(to_string((leaf({3}) * 1.0000001).tape()).find("1.0000001)"), std::string::npos);
  CHECK_NE(to_string((leaf({3}, 0, f32) * 0.1).tape()).find(" 0.1)"), std::string::npos);
}
