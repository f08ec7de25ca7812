#pragma once

#include "calls/apply.hpp"
#include "shares/sum.hpp"

// The two ops that move elements into a joined call and out of it. Their shares say which elements
// a gradient reached, so a joined call can leave out a sample that the loss never used.
namespace spool::batching {

/// Stretches of tensors, to be put one after another. Neighbours become one, so results that lie
/// where the next joined call wants them cost it nothing.
class Pieces {
 public:
  /// `whole` must outlive this. The stretch comes `repeats` times.
  void add(const Tensor& whole, int64_t start, int64_t numel, int64_t repeats = 1);
  /// A view if it can be, and then `whole` itself if that is all of it.
  Tensor joined(const Dims& shape) const;
  /// New elements, on the tape under that name.
  Tensor copied(const char* name, const Dims& shape) const;
  void clear();

  struct Piece {
    int64_t start;
    int64_t numel;
    int64_t repeats;
  };

 private:
  Tensor recorded(const char* name, const Dims& shape, bool is_view) const;

  std::vector<detail::Borrowed> wholes_;
  std::vector<Piece> pieces_;
};

struct Part {
  int64_t start;
  const Dims* shape;
};

/// A copy of each part of a contiguous tensor. They are in order.
std::vector<Tensor> split_off(const Tensor& whole, std::span<const Part> parts);

}  // namespace spool::batching
