#include <cmath>
#include <csignal>
#include <forward_list>
#include <spool/data.hpp>

#include "support.hpp"

namespace {

std::string contents(const std::filesystem::path& path) {
  std::ifstream file = data::open_file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string hex(std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return digits;
}

}  // namespace

TEST_CASE("progress in a file is plain lines, from a resumed loader's place") {
  const TemporaryFolder folder;
  data::DataLoader first(unbind(arange(4)));
  data::DataLoader loader(unbind(arange(4)));
  const auto loop = first.begin();
  loader.load_state_dict(first.state_dict());
  std::FILE* file = std::fopen((folder / "log").c_str(), "w");
  {
    data::ProgressBar bar("epoch", {.log_seconds = 0, .file = file});
    for (const Tensor& x : bar.over(loader)) bar.average("x", x.item());
  }
  std::fclose(file);
  const std::vector<std::string> lines = data::read_lines(folder / "log");
  REQUIRE_EQ(lines.size(), 4);
  CHECK(lines[0].starts_with("epoch  2/4  "));
  CHECK(lines[1].ends_with(" left  x 1.5000"));
  CHECK(lines[3].starts_with("epoch  x 2.0000  "));
}

TEST_CASE("a bar's second loop inherits no total, place or average") {
  const TemporaryFolder folder;
  std::FILE* file = std::fopen((folder / "log").c_str(), "w");
  {
    data::ProgressBar bar("epoch", {.initial = 1, .log_seconds = 0, .file = file});
    for (const double x : bar.over(std::vector{8.0, 6.0})) {
      bar.average("x", x);
      bar.average("first", x);
    }
    for (const double x : bar.over(std::forward_list{1.0})) bar.average("x", x);
  }
  std::fclose(file);
  const std::vector<std::string> lines = data::read_lines(folder / "log");
  REQUIRE_EQ(lines.size(), 4);
  CHECK(lines[0].starts_with("epoch  2/2  "));
  CHECK(lines[2].starts_with("epoch  1  "));
  CHECK(lines[3].starts_with("epoch  x 1.0000  first 7.0000  "));
}

TEST_CASE("a JSON log keeps text as text, and goes on from its state") {
  const TemporaryFolder folder;
  const auto path = folder.write("log", "an earlier run");
  data::JsonLog log(path);
  log.write({{"n", 1}, {"x", NAN}, {"a\"", "b\n"}, {"best", true}});
  const TensorDict saved = log.state_dict();
  log.write({{"lost", 0.25}});
  data::JsonLog resumed(path);
  resumed.load_state_dict(saved);
  CHECK(contents(path).ends_with("0.25}\n"));
  resumed.write({{"x", 0.5}});
  CHECK_EQ(contents(path),
           "an earlier run\n{\"n\":1,\"x\":null,\"a\\\"\":\"b\\n\",\"best\":true}\n{\"x\":0.5}\n");

  const std::string other(200, 'x');
  data::JsonLog elsewhere(folder.write("other", other));
  elsewhere.load_state_dict(saved);
  elsewhere.write({});
  CHECK_EQ(contents(folder / "other"), other + "\n{}\n");

  resumed.load_state_dict({{"version", tensor(1)}, {"bytes", tensor(15)}});
  resumed.truncate();
  CHECK_EQ(contents(path), "an earlier run\n");
  data::JsonLog(path).truncate();
  CHECK_EQ(contents(path), "");
}

TEST_CASE("a JSON log keeps each kind of number whole, and replaces what is not UTF-8") {
  const TemporaryFolder folder;
  data::JsonLog(folder / "log")
      .write({{"u", UINT64_MAX},
              {"i", INT64_MIN},
              {"byte", int8_t{-3}},
              {"f", 0.5F},
              {"whole", 2.0},
              {"far", -inf},
              {"no", false},
              {"s", "\xff"}});
  CHECK_EQ(contents(folder / "log"),
           R"({"u":18446744073709551615,"i":-9223372036854775808,"byte":-3,"f":0.5,"whole":2.0,)"
           "\"far\":null,\"no\":false,\"s\":\"\uFFFD\"}\n");
}

TEST_CASE("events are the bytes that TensorBoard's own writer makes") {
  const TemporaryFolder folder;
  const auto events = [&](int number) {
    return contents(folder / fmt::format("events.out.tfevents.spool.{:06}", number)).substr(40);
  };
  const std::string scalar =
      "1b000000000000001a0d9e1309000000000000f83f10ac022a0d0a0b0a046c6f7373150000803e9908deed";
  data::SummaryWriter writer(folder / "");
  writer.add_scalar("loss", 0.25, 300, {.walltime = 1.5});
  const TensorDict saved = writer.state_dict();
  writer.add_scalar("lost", 1, 301);
  data::SummaryWriter(folder / "").add_scalar("lost", 1, 302);
  CHECK_EQ(folder.files(), 2);

  writer.load_state_dict(saved);
  writer.add_histogram("w", tensor({-4.0, 0.25, 0.5, 3.25, 26.0}), 300, {.walltime = 1.5});
  CHECK_NE(events(2).find("lost"), std::string::npos);  // another run's
  CHECK_EQ(hex(events(1)), scalar);
  CHECK_EQ(hex(events(3).substr(567)), "6db93caa");  // the record's checksum

  data::SummaryWriter resumed(folder / "");
  resumed.load_state_dict(saved);
  resumed.add_scalar("loss", 1, 301);
  CHECK_FALSE(std::filesystem::exists(folder / "events.out.tfevents.spool.000003"));
  TensorDict older = saved;
  older.erase("began");
  older["version"] = tensor(1);
  resumed.load_state_dict(older);
  resumed.add_scalar("loss", 1, 301);
  CHECK_EQ(folder.files(), 4);
  CHECK_REFUSED("NaN", writer.add_histogram("w", tensor({NAN}), 0));
  CHECK_REFUSED("no values", writer.add_histogram("w", zeros({0}), 0));
}

TEST_CASE("early stopping keeps the best weights, through a checkpoint too") {
  const TemporaryFolder folder;
  nn::Linear model(2, 1);
  const data::EarlyStoppingOptions options{
      .mode = optim::Mode::Max, .patience = 2, .min_delta = 0.1};
  data::EarlyStopping stopping(model, options);
  stopping.load_state_dict(stopping.state_dict());
  CHECK_FALSE(stopping.step(NAN));
  CHECK_REFUSED("no weights", stopping.restore_best());
  CHECK(stopping.step(0.5));
  const Tensor best = model.weight.detach().clone();
  model.weight.detach().copy_(zeros({1, 2}));
  CHECK_FALSE(stopping.step(0.55));
  CHECK_FALSE(stopping.should_stop());
  data::save_checkpoint(folder / "run", {{"stopping", stopping}});

  data::EarlyStopping resumed(model, options);
  data::load_checkpoint(folder / "run", {{"stopping", resumed}});
  CHECK_FALSE(resumed.step(0.4));
  CHECK(resumed.should_stop());
  resumed.restore_best();
  CHECK(equal(model.weight, best));

  TensorDict state = resumed.state_dict();
  nn::Linear other(3, 1);
  CHECK_REFUSED("weights.weight", data::EarlyStopping(other, options).load_state_dict(state));
  state["version"] = tensor(2);
  CHECK_REFUSED("version 2", resumed.load_state_dict(state));
}

TEST_CASE("a stop signal is noted, and the earlier handler comes back") {
  const auto before = std::signal(SIGTERM, SIG_IGN);
  {
    const data::StopSignal stop;
    CHECK_FALSE(data::StopSignal().requested());
    std::raise(SIGTERM);
    CHECK(stop.requested());
  }
  CHECK_FALSE(data::StopSignal().requested());
  CHECK((std::signal(SIGTERM, before) == SIG_IGN));
}
