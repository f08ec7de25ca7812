#include "rows.hpp"

#include <algorithm>
#include <climits>
#include <numeric>

#include "fused/sparse.hpp"
#include "process.hpp"
#include "spool/autograd.hpp"

namespace spool::mpi {
namespace {

/// Each row that any rank has, once and in order.
std::vector<int64_t> union_of(const std::vector<int64_t>& own) {
  require(std::ssize(own) <= INT_MAX / process.ranks,
          "DataParallel: {} rows of a sparse embedding are too many for one step", own.size());
  agree(Call::SumGradients);
  const int count = static_cast<int>(own.size());
  std::vector<int> counts(process.ranks);
  MPI_Allgather(&count, 1, MPI_INT, counts.data(), 1, MPI_INT, MPI_COMM_WORLD);
  std::vector<int> starts(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
  std::vector<int64_t> all(starts.back() + counts.back());
  MPI_Allgatherv(own.data(), count, MPI_INT64_T, all.data(), counts.data(), starts.data(),
                 MPI_INT64_T, MPI_COMM_WORLD);
  all = sort(tensor(all), 0).values.to_vector<int64_t>();
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

}  // namespace

// To send each rank's rows to all the others would cost more than the whole table, on many ranks.
void sum_rows(const World& world, const Tensor& table) {
  const RowGradient own = row_gradient("DataParallel", table);
  std::vector<int64_t> places;
  if (own.rows.defined()) places = own.rows.to_vector<int64_t>();
  const std::vector<int64_t> rows = union_of(places);
  for (int64_t& place : places) place = std::ranges::lower_bound(rows, place) - rows.begin();

  Tensor values = zeros(table.shape().with(0, std::ssize(rows)), table.dtype());
  if (!places.empty()) values = index_copy(values, 0, tensor(places), own.values);
  world.all_reduce(values);
  set_row_gradient(table, {tensor(rows), values});
}

}  // namespace spool::mpi
