// The page that steps through a tape: what it records, and how it behaves in a browser.
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support.hpp"

namespace {

using nlohmann::json;

json chapter_of(const std::function<Tensor()>& compute, const TapePageOptions& options = {}) {
  TapePage page;
  page.add("", compute, options);
  const std::string html = page.html();
  const size_t start = html.find("{\"version\"");
  return json::parse(html.substr(start, html.find("</script>", start) - start))["chapters"][0];
}

Tensor shown(const json& chapter, const json& place) {
  std::vector<double> values;
  for (const json& text : chapter["sketches"][place.get<size_t>()]["elements"])
    values.push_back(std::stod(text.get<std::string>()));
  return tensor(values).to(f64);
}

std::string text_in(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

}  // namespace

TEST_CASE("a page's shares add up to the gradient, and grad() and the tape stay as they were") {
  const Tensor x = leaf({3, 2}).named("x");
  Tensor loss;
  const json chapter = chapter_of([&] {
    const Tensor row = x[1];
    const Tensor picked = index_select(x, 0, tensor({2, 2, 0}));
    return loss = sum(picked * row * x);
  });
  CHECK_FALSE(x.grad().defined());
  const std::string listing = to_string(loss.tape());
  loss.backward();

  Tensor total = zeros({6}, f64);
  const json& entries = chapter["tape"]["entries"];
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    const auto text = [&](const char* key) { return entry->at(key).get<std::string>(); };
    CHECK_NE(listing.find(fmt::format("{} = {}({})", text("name"), text("op"), text("arguments"))),
             std::string::npos);
    for (const json& share : entry->at("shares")) {
      if (share["to"] != 0) continue;
      total = total + shown(chapter, share["share"]);
      CHECK_CLOSE(shown(chapter, share["after"]), total, 1e-3);  // the page keeps four digits
    }
  }
  CHECK_CLOSE(total, flatten(x.grad()), 1e-3);
  CHECK_CLOSE(shown(chapter, chapter["tape"]["tensors"][0]["gradient"]), total, 1e-3);
}

TEST_CASE("a page opens a checkpoint and the fused entry inside it, as far as there is room") {
  nn::LayerNorm layer(3);
  const Tensors parameters = fill(layer);
  const Tensor x = leaf({2, 3});
  const auto compute = [&] {
    return checkpoint([&](const Tensor& t) { return tanh(layer(t)); }, x * 2);
  };
  const auto twins_in = [](const json& tape) {
    json twins = json::array();
    for (const json& entry : tape["entries"]) {
      if (!entry["twin"].is_null()) twins.push_back(entry["twin"]);
    }
    return twins;
  };
  const json inside = twins_in(chapter_of(compute)["tape"]).at(0);
  CHECK_EQ(inside["entries"].back()["op"], "tanh");
  CHECK_GT(twins_in(inside).at(0)["entries"].size(), 3);
  const json cramped =
      twins_in(chapter_of(compute, {.max_entries = std::ssize(inside["entries"])})["tape"]).at(0);
  CHECK_EQ(twins_in(cramped).at(0), "left out");
  CHECK_FALSE(parameters[0].grad().defined());
}

TEST_CASE("a page sees the values of a recorded backward pass, inside a twin too") {
  nn::LayerNorm layer(3);
  fill(layer);
  const Tensor x = leaf({2, 3});
  const json chapter =
      chapter_of([&] { return grad(sum(tanh(layer(x))), {x}, {.create_graph = true})[0]; });
  const json& tensors = chapter["tape"]["tensors"];
  CHECK_GT(tensors.size(), 10);
  for (const json& tensor : tensors) CHECK_FALSE(tensor["value"].is_null());
  CHECK_CLOSE(shown(chapter, tensors.back()["value"]), flatten(grad(sum(tanh(layer(x))), {x})[0]),
              1e-3);
}

TEST_CASE("a page draws only the random numbers that its function does") {
  const nn::LSTM lstm(2, 3, {.num_layers = 2, .dropout = 0.5});
  const nn::MultiheadAttention attention(3, 1, {.dropout = 0.5});
  const auto compute = [&] {
    const nn::PaddedBatch batch = lstm(nn::pad_sequence({ones({2, 2}), ones({3, 2})})).output;
    return attention(batch, batch, batch).data();
  };
  manual_seed(1);
  compute();
  const Tensor expected = randn({4});
  manual_seed(1);
  TapePage().add("", compute);
  CHECK_CLOSE(randn({4}), expected, 0);
}

TEST_CASE("a page refuses what has no tape") {
  const Tensor x = leaf({2});
  TapePage page;
  CHECK_REFUSED("has no tape", page.add("", [] { return ones({2}); }));
  CHECK_REFUSED("has no tape", page.add("", [] { return Tensor{}; }));
  CHECK_REFUSED("at least 1", page.add("", [&] { return x * x; }, {.max_entries = 0}));
  const Tensor spent = sum(x * x);
  spent.backward();
  CHECK_REFUSED("has freed", page.add("", [&] { return spent * 2; }));
}

// CTest runs this one by itself, as `page`.
TEST_CASE("a page steps forward and backward in Chromium" * doctest::skip()) {
  if (std::system("command -v chromium >/dev/null") != 0) {
    MESSAGE("skipped: there is no chromium on the PATH");
    return;
  }
  TapePage page;
  const Tensor x = tensor(2.0).requires_grad_().named("x");
  const Tensor w = tensor(3.25).requires_grad_().named("w");
  page.add("Scalars", [&] { return w * x * x + x; });

  const std::string hostile = "</script><b id=markup>{{style}}<!--\"\\";
  const Tensor odd = tensor({-1.0, 0.0, 1.0}).requires_grad_().named(hostile + ".weight");
  page.add(hostile, [&] { return sum(log(odd)); }, {.caption = hostile + "\xff"});

  const nn::Embedding embed(7, 5);
  const nn::LSTM lstm(5, 9);
  embed.weight.named("embed.weight");
  for (const auto& [name, parameter] : lstm.named_parameters()) parameter.named("lstm." + name);
  const nn::PackedSequence names = nn::pack_padded_sequence(
      nn::pad_sequence({arange(3), arange(3), arange(4), arange(5), arange(6)}));
  page.add("Names", [&] { return sum(lstm(embed(names)).last_hidden()); });

  const Tensor wide = leaf({300});
  const auto long_tape = [&] {
    Tensors parts = unbind(wide);
    for (size_t i = 0; i < 1698; ++i) parts[i % 300] = parts[i % 300] + 1;
    return sum(stack(parts));
  };
  page.add("Long", long_tape);
  page.add("Cut short", long_tape, {.max_entries = 10, .batch_sizes = {2, 1}});

  const TemporaryFolder folder;
  const std::string driver = text_in(SPOOL_REFERENCE_DIR "/../autograd/page_driver.js");
  const std::string file =
      folder.write("page.html", page.html() + "<script>" + driver + "</script>");
  // The sandbox cannot start as root or in most containers. No name resolves, so nothing goes out.
  const std::string command = fmt::format(
      "timeout 120 chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage "
      "--disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' "
      "--window-size=1280,800 "
      "--user-data-dir='{0}.profile' --dump-dom 'file://{0}' >'{0}.dom' 2>'{0}.log'",
      file);
  REQUIRE_MESSAGE(std::system(command.c_str()) == 0, text_in(file + ".log"));
  const std::string dom = text_in(file + ".dom");
  const size_t body = dom.find('>', dom.find("<body")) + 1;
  CHECK_EQ(dom.substr(body, std::min<size_t>(dom.find("</body>") - body, 4000)), "passed");
}

TEST_CASE("a page takes a derivative that writes in place, names hooks, and shows joined calls") {
  const Tensor x = leaf({3});
  TapePage page;
  page.add("square", [&] {
    Primitive op("square", {x});
    op.save(x);
    const Tensor y = op.record(
        x * x, [](const Backward& b) -> Gradients { return {(2 * b.grad()).mul_(b.saved(0))}; });
    y.register_hook([](const Tensor& gradient) { return 10 * gradient; });
    return sum(cat(batched(Tensors{y, x}, [](const Tensor& t) { return softmax(t, 0); })));
  });
  CHECK_NE(page.html().find("a hook may then replace the sum"), std::string::npos);
  CHECK_NE(page.html().find("calls=2, samples=[0, 1]"), std::string::npos);
}
