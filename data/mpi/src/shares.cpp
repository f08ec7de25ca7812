#include "shares.hpp"

#include <array>
#include <map>

#include "spool/autograd.hpp"

namespace spool::mpi {
namespace {

int64_t share_start(int64_t elements, int rank) { return elements * rank / process.ranks; }

class AllRanks final : public Peers {
 public:
  explicit AllRanks(int64_t parameter) : parameter_(parameter) {}

  Tensor share_of(const Tensor& whole) const override {
    return slice(whole.detach().view({-1}), 0, share_start(whole.numel(), process.rank),
                 share_start(whole.numel(), process.rank + 1));
  }

  void gather(Contents contents, const std::vector<Tensor>& wholes) const override {
    if (wholes.empty()) return;
    const std::vector<Shares> shares(wholes.begin(), wholes.end());
    int64_t digest = parameter_ << 40;
    for (const Tensor& whole : wholes) digest += whole.numel();
    constexpr std::array calls{Call::GatherWeights, Call::GatherGradient, Call::GatherState};
    agree(calls.at(static_cast<size_t>(contents)), digest, wholes[0].dtype());
    std::vector<MPI_Request> requests(wholes.size());
    for (size_t i = 0; i < shares.size(); ++i) shares[i].start_gather(&requests[i]);
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  }

  std::vector<double> collect(double own) const override {
    agree(Call::CollectNorms);
    std::vector<double> norms(process.ranks);
    MPI_Allgather(&own, 1, MPI_DOUBLE, norms.data(), 1, MPI_DOUBLE, MPI_COMM_WORLD);
    return norms;
  }

 private:
  int64_t parameter_;
};

}  // namespace

std::byte* address_to_write(const Tensor& tensor) {
  std::byte* address = nullptr;
  tensor.detach().write(
      [&]<class T>(std::span<T> values) { address = reinterpret_cast<std::byte*>(values.data()); });
  return address;
}

Shares::Shares(const Tensor& whole) : data(address_to_write(whole)), type(mpi_type(whole.dtype())) {
  for (int rank = 0; rank < process.ranks; ++rank) {
    starts.push_back(static_cast<int>(share_start(whole.numel(), rank)));
    counts.push_back(static_cast<int>(share_start(whole.numel(), rank + 1)) - starts.back());
  }
}

void Shares::start_gather(MPI_Request* request) const {
  MPI_Iallgatherv(MPI_IN_PLACE, 0, type, data, counts.data(), starts.data(), type, process.gathers,
                  request);
}

const Peers& peers_for(int64_t parameter) {
  static std::map<int64_t, AllRanks> known;
  return known.try_emplace(parameter, parameter).first->second;
}

}  // namespace spool::mpi
