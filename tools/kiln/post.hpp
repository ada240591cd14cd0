// Carries letters between the ranks that mpirun started.
#pragma once

#include <utility>

#include "tools/kiln/letter.hpp"
#include "tools/kiln/mpi/mpi.hpp"

namespace kiln::cli {

class Post {
 public:
  // Outside mpirun, or with `alone`, this is the only rank. Without MPI support rank 0 says so, and the ranks
  // know nothing of one another: size() is 1 on each.
  explicit Post(bool alone);
  Post(const Post&) = delete;
  Post& operator=(const Post&) = delete;
  ~Post();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  // Among those on this machine.
  [[nodiscard]] int local_rank() const;

  void send(int to, const Letter& letter) const;
  // Waits for the next one, and says whose it is. One that cannot be read comes as that error.
  [[nodiscard]] std::pair<int, Letter> receive() const;

 private:
  const Mpi* mpi_ = nullptr;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace kiln::cli
