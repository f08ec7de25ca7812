#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <spool/data.hpp>

#include "tour/tour.hpp"

namespace tour {

using namespace spool;

namespace {

/// Adds up the products that really run, from the shapes of their inputs.
class WorkCounter : public Observer {
 public:
  int64_t multiply_adds = 0;
  /// The rows that each time step worked on.
  std::vector<int64_t> step_rows;
  int64_t rows() const { return std::reduce(step_rows.begin(), step_rows.end()); }

 protected:
  void on_forward(const ForwardStep& step) override {
    if (step.name != "linear") return;
    // An LSTM step has two products, on the same rows.
    if (products_++ % 2 == 0) step_rows.push_back(step.inputs[0].size(0));
    multiply_adds += step.inputs[0].size(0) * step.inputs[1].numel();
  }

 private:
  int64_t products_ = 0;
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

/// What one forward pass gave and cost.
struct Run {
  Tensor h;
  std::vector<int64_t> step_rows;
  double multiply_adds;
  double bytes;
};

Run measure(const char* label, const std::function<Tensor()>& forward) {
  const int64_t before = memory_in_use();
  const WorkCounter counter;
  const Tensor h = forward();
  const int64_t bytes = memory_in_use() - before;
  fmt::print("{:<8}{:>12}{:>15}{:>12}{:>14}\n", label, counter.rows(), counter.multiply_adds, bytes,
             h.tape().size());
  return {h, counter.step_rows, static_cast<double>(counter.multiply_adds),
          static_cast<double>(bytes)};
}

/// Runs the padded loop and the packed one, and prints a table of their costs.
std::pair<Run, Run> compare_loops(const Model& model, const nn::PaddedBatch& names) {
  const nn::PackedSequence packed_names = nn::pack_padded_sequence(names);
  fmt::print("{:<8}{:>12}{:>15}{:>12}{:>14}\n", "", "rows stepped", "multiply-adds", "bytes held",
             "tape entries");
  const Run padded = measure("padded", [&] { return model.padded_loop(names, true); });
  const Run packed = measure("packed", [&] { return model.packed_loop(packed_names); });
  fmt::print("{:<8}{:>26.0f}%{:>11.0f}%\n\n", "saving",
             100 * (1 - packed.multiply_adds / padded.multiply_adds),
             100 * (1 - packed.bytes / padded.bytes));
  return {padded, packed};
}

void composed_runs(const Model& model, const nn::PaddedBatch& names) {
  heading("4. The LSTM composed of simple ops, padded and packed");
  fmt::print("These are the costs of a forward pass. The bytes are held until backward runs.\n\n");
  const auto [padded, packed] = compare_loops(model, names);
  fmt::print(
      "The padded loop works on {} rows, and a mask then discards the work on padding.\n"
      "The packed loop works on {} rows. It records more entries, since it slices and\n"
      "rejoins the state at each step, but its products are smaller.\n\n",
      fmt::join(padded.step_rows, " + "), fmt::join(packed.step_rows, " + "));
  fmt::print(
      "The final states differ by {:.1g}. Had the padded loop forgotten its mask, they would "
      "differ\nby {:.2g}: the padding would leak.\n\n",
      distance(padded.h, packed.h), distance(model.padded_loop(names, false), packed.h));

  const std::string long_name = "featherstonehaugh";
  fmt::print("Packing saves more as the lengths get less even. With {} in place of garcia:\n\n",
             long_name);
  compare_loops(model, nn::pad_sequence(spell({"kim", "lee", "sato", "rossi", long_name})));
  fmt::print(
      "Every padded name pays for the longest one. A packed name pays for its own letters.\n");
}

void explain_outputs(const Tape& tape) {
  const auto lstm = std::ranges::find(tape, "lstm", &TapeEntry::name);
  fmt::print(
      "const marks an input that needs no gradient, such as the letter ids.\n"
      "The lstm entry has four outputs. The number after the dot picks one, counting from 0:\n\n"
      "%{0}.0  h after each letter\n"
      "%{0}.1  each name's last h\n"
      "%{0}.2  each name's last c\n"
      "%{0}.3  c after each letter\n\n"
      "This loss reads only %{0}.1.\n\n",
      lstm - tape.begin());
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
  explain_outputs(from_padded.tape());

  const Profiler profiler;
  const Tensor loss = sum(fused(packed));
  fmt::print("Given the packed one, there is nothing to pick out:\n\n{}\n\n", loss.tape());
  if (!exports.dot.empty()) data::write_file(exports.dot, {loss.tape().to_dot()});
  loss.backward();
  fmt::print("Where the time went:\n\n{}\n\n", profiler);
  if (!exports.trace.empty()) data::write_file(exports.trace, {profiler.chrome_trace()});

  const Tensor packed_gradient = model.embed.weight.grad();
  const Tensor padded_gradient = grad(from_padded, parameters)[0];
  fmt::print("All three ways give the letter k's embedding the same gradient:\n\n");
  const auto print_row = [](const char* label, const Tensor& gradient) {
    fmt::print("{:<18}{:+.4f}\n", label, fmt::join(gradient['k' - 'a'].to_vector<double>(), " "));
  };
  print_row("composed, packed", expected);
  print_row("fused, packed", packed_gradient);
  print_row("fused, padded", padded_gradient);
  fmt::print(
      "\nOver all letters, the fused gradients differ from the composed one by {:.1g} and "
      "{:.1g}.\n",
      distance(packed_gradient, expected), distance(padded_gradient, expected));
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
          "The whole loop is one entry. Open its twin to see the simple ops that it stands for. "
          "The entry has four outputs, and a name such as %1.1 means output 1 of entry %1, "
          "counting from 0.");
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
  composed_runs(model, padded);
  fused_runs(model, padded, packed, exports);
  add_chapters(page, model, padded, packed);
}

}  // namespace tour
