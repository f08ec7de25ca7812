#pragma once

#include <memory>

#include "spool/autograd/derivative.hpp"
#include "spool/autograd/inline_vector.hpp"

namespace spool {

/// Neighbouring elements of a tensor, counted in row-major order.
struct Stretch {
  int64_t begin;
  int64_t end;
  auto operator<=>(const Stretch&) const = default;
};

/// A tensor's gradient, which is the sum of a share from each of its uses.
///
/// Two kinds of share wait before they are added. Products wait until they make one large product,
/// which is how a weight's many small gradients are joined. Rows of a table wait until someone asks
/// for the whole table, which a sparse embedding never does.
class GradientSum {
 public:
  /// `shape` is the tensor's. A share that was broadcast is summed back to it.
  void add(Gradient&& share, const Dims& shape);
  bool empty() const { return !total_.defined() && !waiting_; }
  /// All the shares so far, added up. It is undefined if there were none.
  Tensor& total() {
    if (waiting_) settle();
    return total_;
  }
  /// Adds the products that are waiting, which lets go of their factors.
  void add_products();
  /// Takes out the shares, if all of them are rows of a table. Otherwise it gives none.
  Gradients take_rows();
  /// Takes out all of it as one share, in the lightest form that it has.
  Gradient take();

  /// Whether some elements may have had no share at all, as opposed to a share of 0. Only shares
  /// of `Gradient::elements` tell that.
  bool is_partial() const { return reached_ != nullptr; }
  /// If so, those that did, in order.
  std::vector<Stretch> reached() const;
  /// Notes where a share goes. `add` does this itself.
  void note_reach(const Gradient& share, const Dims& shape);

 private:
  struct Waiting {
    Dims shape;
    Gradients products{};
    Gradients rows{};
    int64_t product_rows = 0;
    int64_t row_elements = 0;
    /// The sum of the factors' versions, which only grow.
    uint64_t versions = 0;
  };

  Waiting& waiting(const Dims& shape);
  void hold_product(Gradient share, const Dims& shape);
  void hold_rows(Gradient share, const Dims& shape);
  void settle();

  Tensor total_;
  std::unique_ptr<Waiting> waiting_;
  struct Reached {
    detail::InlineVector<Stretch, 4> stretches;
    int64_t numel;
  };
  std::unique_ptr<Reached> reached_;
};

/// Adds a share that is not a product into `total`, which is undefined or has `shape`.
void accumulate(Tensor& total, Gradient&& share, const Dims& shape);

/// Says that a share of `Gradient::elements` reached only these stretches of its input.
void set_reach(Gradient& share, std::span<const Stretch> stretches);

/// One share, as a tensor of its input's shape.
Tensor whole_of(Gradient share, const Dims& shape);

/// Throws unless the derivative of `op` may give `gradient` to the input at that position.
void check_share(const char* op, size_t position, const Dims& shape, DType dtype,
                 const Gradient& gradient);

}  // namespace spool
