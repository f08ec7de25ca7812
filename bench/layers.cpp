// peers/pytorch_layers.py has the same table for PyTorch.
#include "table.hpp"
#include "workload.hpp"

namespace bench {
namespace {

constexpr int64_t width = 256;

nn::PackedSequence output_of(const nn::PackedSequence& y) { return y; }
nn::PackedSequence output_of(const auto& result) { return result.output; }

class LayerTable {
 public:
  LayerTable(const Options& options, nn::PackedSequence x) : options_(options), x_(std::move(x)) {}

  template <class Layer>
  void add(const std::string& name, Layer layer) {
    const auto held = std::make_shared<Layer>(std::move(layer));
    add(name, held->state_dict(),
        [held](const nn::PackedSequence& x) { return output_of((*held)(x)); });
  }

  void add(const std::string& name, const TensorDict& weights,
           const std::function<nn::PackedSequence(const nn::PackedSequence&)>& f) {
    if (!is_chosen(options_, name)) return;
    // Only the longest sequence has no padding to change PyTorch's result.
    const auto longest = [f, x = x_] { return nn::unpack_sequence(f(x))[x.sorted_indices()[0]]; };
    lines_.push_back({name, [f, x = x_] { return f(x).data(); }, longest, weights});
  }

  void compare() const {
    const Tensor padded = nn::pad_packed_sequence(x_).data().detach();
    fmt::print("{} sentences of {} tokens in all, which PyTorch pads to {}\n", x_.size(),
               x_.data().size(0), padded.size(0) * x_.size());
    compare_lines(options_, "pytorch_layers.py",
                  {{"packed", x_.data()}, {"padded", padded}, {"lengths", tensor(x_.lengths())}},
                  lines_);
  }

 private:
  const Options& options_;
  nn::PackedSequence x_;
  std::vector<Line> lines_;
};

}  // namespace

void layers(const Options& options) {
  manual_seed(0);
  const std::vector<int64_t> lengths = draw_lengths(Lengths::Sentences, 32, options.data);
  const int64_t tokens = sum(tensor(lengths)).item<int64_t>();
  LayerTable table(options, {randn({tokens, width}).requires_grad_(), lengths});
  table.add("MinGRU", nn::MinGRU(width, width));
  table.add("MaxPool1d", nn::MaxPool1d(3, {.stride = 2, .padding = 1}));
  table.add("AvgPool1d", nn::AvgPool1d(3, {.stride = 2, .padding = 1}));
  table.add("ConvTranspose1d", nn::ConvTranspose1d(width, width, 4, {.stride = 2, .padding = 1}));
  table.compare();
}

}  // namespace bench
