// Shares problems among the ranks under mpirun. Rank 0 hands them out one at a time, works too, and alone
// prints. A plain run is a rank 0 with no others.
#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <vector>

#include "tools/kiln/arguments.hpp"
#include "tools/kiln/post.hpp"

namespace kiln::cli {

// Work that is known by its number. `here` runs beside the other three, which run one at a time.
struct Sharing {
  // A rank takes only the jobs of its own team, in order. With a team that has none, it stands by.
  std::vector<std::size_t> team_of_rank;
  std::vector<std::size_t> team_of_job;

  std::function<void(std::size_t job)> here;
  std::function<Order(std::size_t job)> order;
  std::function<void(std::size_t job, int rank, Outcome)> accept;
  // Whether the run goes on without that job.
  std::function<bool(std::size_t job, const Error&)> forgive;
};

class Ranks {
 public:
  explicit Ranks(const Arguments& arguments) : post_(arguments.no_mpi) {}
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  ~Ranks();

  [[nodiscard]] bool leads() const { return post_.rank() == 0; }
  [[nodiscard]] int size() const { return post_.size(); }
  [[nodiscard]] int local_rank() const { return post_.local_rank(); }

  // On rank 0. Both throw the first error of any rank; `share` only once the jobs under way are accepted.
  std::vector<RankInfo> meet(const RankInfo& self);
  void share(const Sharing& sharing);

  // On the others: does orders until the run ends. What is thrown goes to rank 0, and so does the log of
  // options that were passed through forwarding().
  void follow(const std::function<RankInfo()>& start, const std::function<Outcome(const Order&)>& work);
  Options forwarding(Options options);

 private:
  std::vector<Letter> hear_all();
  void report(const std::function<void(Letter&)>& fill);

  Post post_;
  bool met_ = false;
  std::mutex mutex_;
  std::vector<std::string> notes_;
};

std::string host_name();

}  // namespace kiln::cli
