#include <spool/data.hpp>

#include "tour/tour.hpp"

namespace tour {

using namespace spool;

namespace {

/// Adds up the products that really run, from the shapes of their inputs.
class WorkCounter : public Observer {
 public:
  int64_t multiply_adds = 0;
  /// Each row of an LSTM step goes through two products.
  int64_t rows() const { return product_rows_ / 2; }

 protected:
  void on_forward(const ForwardStep& step) override {
    if (step.name != "linear") return;
    product_rows_ += step.inputs[0].size(0);
    multiply_adds += step.inputs[0].size(0) * step.inputs[1].numel();
  }

 private:
  int64_t product_rows_ = 0;
};

/// One LSTM twice over: as a cell made of simple ops, and as a fused layer with the same weights.
struct Model : nn::Module {
  nn::Embedding embed{26, 8};
  nn::LSTMCell cell{8, 16};
  nn::LSTM lstm{8, 16};

  Model() { lstm.weights[0][0] = {cell.weight_ih, cell.weight_hh, cell.bias_ih, cell.bias_hh}; }
  void visit(nn::Visitor& v) override {
    v("embed", embed);
    v("lstm", lstm);
    v("cell", cell);
  }

  /// Steps over every row. With `masked`, a name that has ended keeps its state.
  Tensor padded_loop(const nn::PaddedBatch& names, bool masked) const {
    const Tensor letters = embed(names.data());
    nn::LSTMState state{zeros({names.size(), 16}), zeros({names.size(), 16})};
    for (int64_t t = 0; t < letters.size(0); ++t) {
      const nn::LSTMState next = cell(letters[t], state);
      const Tensor real = unsqueeze(names.mask()[t], 1);
      state =
          masked ? nn::LSTMState{where(real, next.h, state.h), where(real, next.c, state.c)} : next;
    }
    return state.h;
  }

  /// Steps over the names that are still going. They are the first rows, as the longest come first.
  Tensor packed_loop(const nn::PackedSequence& names) const {
    nn::LSTMState state{zeros({names.size(), 16}), zeros({names.size(), 16})};
    for (const Tensor& letters : split(embed(names.data()), names.batch_sizes())) {
      const int64_t active = letters.size(0);
      const nn::LSTMState next =
          cell(letters, {slice(state.h, 0, 0, active), slice(state.c, 0, 0, active)});
      state = {cat({next.h, slice(state.h, 0, active)}), cat({next.c, slice(state.c, 0, active)})};
    }
    return index_select(state.h, 0, tensor(names.unsorted_indices()));
  }
};

std::vector<Tensor> spell(const std::vector<std::string>& names) {
  std::vector<Tensor> ids;
  ids.reserve(names.size());
  for (const std::string& name : names)
    ids.push_back(tensor(std::vector<char>(name.begin(), name.end())) - 'a');
  return ids;
}

double distance(const Tensor& a, const Tensor& b) { return max(abs(a - b)).item(); }

void composed_runs(const Model& model, const nn::PaddedBatch& padded,
                   const nn::PackedSequence& packed) {
  heading("4. The LSTM composed of simple ops, padded and packed");
  fmt::print("{:<8}{:>12}{:>15}{:>14}\n", "", "rows stepped", "multiply-adds", "tape entries");
  const auto measure = [](const char* label, const std::function<Tensor()>& run) {
    const WorkCounter counter;
    const Tensor h = run();
    fmt::print("{:<8}{:>12}{:>15}{:>14}\n", label, counter.rows(), counter.multiply_adds,
               h.tape().size());
    return std::pair(h, static_cast<double>(counter.multiply_adds));
  };
  const auto [from_padded, padded_work] =
      measure("padded", [&] { return model.padded_loop(padded, true); });
  const auto [from_packed, packed_work] =
      measure("packed", [&] { return model.packed_loop(packed); });
  fmt::print("\nPacking saved {:.0f}% of the work, and the final states differ by {:.1g}.\n",
             100 * (1 - packed_work / padded_work), distance(from_padded, from_packed));
  fmt::print(
      "Had the padded loop forgotten its mask, they would differ by {:.2g}: the padding would "
      "leak.\n",
      distance(model.padded_loop(padded, false), from_packed));
}

void fused_runs(const Model& model, const nn::PaddedBatch& padded, const nn::PackedSequence& packed,
                const Exports& exports) {
  heading("5. The fused LSTM: the whole loop is one entry");
  const auto fused = [&](const auto& names) {
    return model.lstm(model.embed(names)).last_hidden();
  };
  const std::vector<Tensor> parameters = model.parameters();
  const Tensor expected = grad(sum(model.packed_loop(packed)), parameters)[0];
  const Tensor from_padded = sum(fused(padded));
  fmt::print(
      "Given the padded batch, each layer picks out the real rows and puts its results "
      "back:\n\n{}\n\n",
      from_padded.tape());

  const Profiler profiler;
  const Tensor loss = sum(fused(packed));
  fmt::print("Given the packed one, there is nothing to pick out:\n\n{}\n\n", loss.tape());
  if (!exports.dot.empty()) data::write_file(exports.dot, {loss.tape().to_dot()});
  loss.backward();
  fmt::print("Where the time went:\n\n{}\n\n", profiler);
  if (!exports.trace.empty()) data::write_file(exports.trace, {profiler.chrome_trace()});

  fmt::print(
      "The embedding's gradient differs from the composed loop's by {:.1g} (packed) and {:.1g} "
      "(padded).\n",
      distance(model.embed.weight.grad(), expected),
      distance(grad(from_padded, parameters)[0], expected));
}

void add_chapters(Page& page, const Model& model, const nn::PaddedBatch& padded,
                  const nn::PackedSequence& packed) {
  const std::string names = "kim, lee, sato, rossi and garcia have 3, 3, 4, 5 and 6 letters. ";
  page.add(
      "3. Five names, embedded", [&] { return sum(model.embed(packed).data()); },
      names + "Packed, they are 21 rows. Only the letters that occur get a gradient.",
      packed.batch_sizes());
  page.add(
      "4. A composed LSTM, padded", [&] { return sum(model.padded_loop(padded, true)); },
      names +
          "Padded, all 6 steps work on 5 rows, and a mask keeps the state of a name that has "
          "ended.");
  page.add(
      "4. A composed LSTM, packed", [&] { return sum(model.packed_loop(packed)); },
      names + "Packed, the steps work on 5, 5, 5, 3, 2 and 1 rows, and need no mask.",
      packed.batch_sizes());
  page.add(
      "5. The fused LSTM", [&] { return sum(model.lstm(model.embed(packed)).last_hidden()); },
      names +
          "The whole loop is one entry. Open its twin to see the simple ops that it stands for.");
}

}  // namespace

void names_in_an_lstm(Page& page, const Exports& exports) {
  heading("3. Five names: kim, lee, sato, rossi, garcia");
  const std::vector<Tensor> names = spell({"kim", "lee", "sato", "rossi", "garcia"});
  const nn::PaddedBatch padded = nn::pad_sequence(names);
  const nn::PackedSequence packed = nn::pack_padded_sequence(padded);
  fmt::print("Padding makes a rectangle, with a column of letter ids for each name:\n\n{}\n\n",
             padded);
  fmt::print("Packing keeps the real letters only, so the batch shrinks as names end:\n\n{}\n",
             packed);

  const Model model;
  composed_runs(model, padded, packed);
  fused_runs(model, padded, packed, exports);
  add_chapters(page, model, padded, packed);
}

}  // namespace tour
