// Lets one thread of one process do a piece of work while the others wait. Nothing's correctness may rest on
// it: where a file cannot be made or locked, every process has the turn.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

namespace kiln::detail {

inline constexpr std::string_view turn_suffix = ".kiln-turn";

class Turn {
 public:
  // With nobody to wait for.
  Turn() = default;
  // `file` exists only while somebody has the turn, or after its owner was killed. Waits for at most `wait_s`
  // seconds, and no longer once `give_up` returns true.
  Turn(const std::filesystem::path& file, double wait_s, const std::function<bool()>& give_up = {});

  // False if the wait ended while another still had it.
  [[nodiscard]] bool is_mine() const { return is_mine_; }
  [[nodiscard]] bool waited() const { return waited_; }

 private:
  class Lock;
  std::shared_ptr<Lock> lock_;
  bool is_mine_ = true;
  bool waited_ = false;
};

}  // namespace kiln::detail
