// A row of elementwise.def needs one line here: the same function in plain C++.
#include <cmath>
#include <set>

#include "support.hpp"

namespace {

struct Curve {
  std::string name;
  Tensor (*op)(const Tensor&);
  double (*plain)(double x);
};

#define CURVE(op, ...)                                   \
  Curve {                                                \
    #op, spool::op, [](double x) { return __VA_ARGS__; } \
  }

const std::vector<Curve> curves{
    CURVE(tanh, std::tanh(x)),
    CURVE(sigmoid, 1 / (1 + std::exp(-x))),
    CURVE(silu, x / (1 + std::exp(-x))),
    CURVE(logsigmoid, -std::log1p(std::exp(-x))),
    CURVE(exp, std::exp(x)),
    CURVE(expm1, std::expm1(x)),
    CURVE(log, std::log(x)),
    CURVE(log1p, std::log1p(x)),
    CURVE(sqrt, std::sqrt(x)),
    CURVE(rsqrt, 1 / std::sqrt(x)),
    CURVE(sin, std::sin(x)),
    CURVE(cos, std::cos(x)),
    CURVE(erf, std::erf(x)),
};

}  // namespace

TEST_CASE("each function in the table has a line in this test") {
  std::set<std::string> rows, lines;
#define SPOOL_FUNCTION(name, value, share) rows.insert(#name);
#define SPOOL_ROW(...)
#include "spool/autograd/ops/elementwise.def"
  for (const Curve& curve : curves) lines.insert(curve.name);
  CHECK(rows == lines);
}

TEST_CASE("a row gives a function that prints, profiles, fuses and has higher derivatives") {
  for (const Curve& curve : curves) {
    CAPTURE(curve.name);
    const auto op = curve.op;
    const Tensor x = (wave({2, 19}) + 1.25).requires_grad_();
    std::vector<double> expected = x.to_vector<double>();
    for (double& value : expected) value = curve.plain(value);
    on_every_simd_target([&] {
      CHECK_CLOSE(flatten(op(x)), tensor(expected).to(f64));
      CHECK_CLOSE(flatten(op(x.to(f32))), tensor(expected).to(f32));
    });
    gradcheck([&](const Tensors& t) { return op(t[0]); }, {x});
    gradgradcheck([&](const Tensors& t) { return op(t[0]); }, {x});
    CHECK(to_string(op(x).tape()).starts_with("%0 = " + curve.name + "("));

    const Profiler profiler;
    op(x);
    CHECK_EQ(profiler.rows().at(0).name, curve.name);
    const auto chain = [&](const Tensor& t) { return op(t * t) * 2; };
    const Tensor fused = batched(Tensors{x}, chain)[0];
    REQUIRE_EQ(fused.tape().size(), 1);
    CHECK_EQ(fused.tape()[0].attributes(), "ops=[mul, " + curve.name + ", mul]");
    CHECK_CLOSE(values_and_gradients({fused}, {x}), values_and_gradients({chain(x)}, {x}));
  }
}
