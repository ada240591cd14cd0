// Turns a search's proposals into built variants: ahead of their trials on a GPU, between them on the CPU.
#pragma once

#include <deque>
#include <future>
#include <optional>
#include <vector>

#include "jit/search/search.hpp"
#include "jit/tuner/job.hpp"

namespace kiln::detail {

class Supply {
 public:
  // Both must outlive it. Its destructor waits for what is being compiled.
  Supply(const Job& job, Search& search);

  // What is left of the search's limits.
  struct Room {
    std::size_t trials;
    double seconds;
  };
  // Empty if there is no room for another, or no point is left. With `needed`, room does not matter.
  std::optional<Candidate> next(Room room, bool needed);
  // Every point has been handed out.
  [[nodiscard]] bool is_exhausted() const { return search_ended_ && ready_.empty() && !building_.valid(); }

 private:
  void order(Room room, std::launch when);
  void collect();

  const Job& job_;
  Search& search_;
  std::deque<Candidate> ready_;
  std::vector<Candidate> ordered_;
  double round_seconds_ = 0;  // to compile one variant on each core
  bool search_ended_ = false;
  std::future<double> building_;
};

}  // namespace kiln::detail
