#include "tools/kiln/ranks.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <exception>
#include <future>
#include <map>
#include <utility>

#include "tools/kiln/console.hpp"

namespace kiln::cli {
namespace {

// Passes on its notes, and returns its error.
std::optional<Error> open_letter(int rank, const Letter& letter) {
  for (const std::string& text : letter.notes) note(fmt::format("rank {}: {}", rank, text));
  if (!letter.error_kind) return std::nullopt;
  return Error(*letter.error_kind, fmt::format("rank {}: {}", rank, letter.error));
}

class Board {
 public:
  Board(const Sharing& sharing, const Post& post) : sharing_(sharing), post_(post) {}

  void run() {
    // The first jobs go to the ranks in order, so that a short run does not depend on a race.
    std::optional<std::size_t> job = take(0);
    for (int rank = 1; rank < post_.size(); ++rank) give_next(rank);
    std::future<void> dealer;
    if (post_.size() > 1) dealer = std::async(std::launch::async, [this] { deal(); });
    for (; job; job = take(0)) attempt(*job, [&] { sharing_.here(*job); });
    if (dealer.valid()) dealer.get();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::optional<std::size_t> take(int rank) {
    const std::scoped_lock lock(mutex_);
    const std::size_t team = sharing_.team_of_rank.at(rank);
    std::size_t& next = next_of_team_[team];
    while (next < sharing_.team_of_job.size() && sharing_.team_of_job[next] != team) ++next;
    return failure_ || next == sharing_.team_of_job.size() ? std::nullopt : std::optional(next++);
  }

  void attempt(std::size_t job, const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      const std::scoped_lock lock(mutex_);
      if (!failure_ && !sharing_.forgive(job, error)) failure_ = std::current_exception();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
  }

  void give_next(int rank) {
    while (!under_way_.contains(rank)) {
      const std::optional<std::size_t> job = take(rank);
      if (!job) return;
      attempt(*job, [&] {
        post_.send(rank, {.order = sharing_.order(*job)});
        under_way_[rank] = *job;
      });
    }
  }

  void deal() {
    while (!under_way_.empty()) {
      std::pair<int, Letter> received = post_.receive();
      const int rank = received.first;
      const std::size_t job = under_way_.at(rank);
      under_way_.erase(rank);
      attempt(job, [&] {
        if (const std::optional<Error> error = open_letter(rank, received.second)) throw Error(*error);
        sharing_.accept(job, rank, std::move(received.second.outcome));
      });
      give_next(rank);
    }
  }

  const Sharing& sharing_;
  const Post& post_;
  std::map<int, std::size_t> under_way_;  // the dealer's own
  std::mutex mutex_;
  std::map<std::size_t, std::size_t> next_of_team_;
  std::exception_ptr failure_;
};

}  // namespace

Ranks::~Ranks() {
  if (!leads()) return;
  try {
    if (!met_) hear_all();
    for (int rank = 1; rank < size(); ++rank) post_.send(rank, {});
  } catch (const std::exception& error) {
    note(error.what());
  }
}

std::vector<Letter> Ranks::hear_all() {
  met_ = true;
  std::vector<Letter> letters(static_cast<std::size_t>(size()));
  for (int heard = 1; heard < size(); ++heard) {
    auto [rank, letter] = post_.receive();
    letters.at(rank) = std::move(letter);
  }
  return letters;
}

std::vector<RankInfo> Ranks::meet(const RankInfo& self) {
  const std::vector<Letter> letters = hear_all();
  std::vector<RankInfo> members = {self};
  for (int rank = 1; rank < size(); ++rank) {
    if (const std::optional<Error> error = open_letter(rank, letters[rank])) throw Error(*error);
    members.push_back(letters[rank].member);
    if (members.back().command != self.command) {
      throw Error(ErrorKind::invalid_input, fmt::format("rank 0 runs `kiln {}`, but rank {} runs `kiln {}`",
                                                        self.command, rank, members.back().command));
    }
  }
  return members;
}

void Ranks::share(const Sharing& sharing) { Board(sharing, post_).run(); }

void Ranks::report(const std::function<void(Letter&)>& fill) {
  Letter letter;
  try {
    fill(letter);
  } catch (const std::exception& error) {
    const auto* own = dynamic_cast<const Error*>(&error);
    letter = {.error_kind = own != nullptr ? own->kind() : ErrorKind::failed, .error = error.what()};
  }
  const std::scoped_lock lock(mutex_);
  letter.notes = std::exchange(notes_, {});
  post_.send(0, letter);
}

void Ranks::follow(const std::function<RankInfo()>& start, const std::function<Outcome(const Order&)>& work) {
  if (size() == 1) return;
  report([&](Letter& letter) { letter.member = start(); });
  while (const std::optional<Order> order = post_.receive().second.order)
    report([&](Letter& letter) { letter.outcome = work(*order); });
}

Options Ranks::forwarding(Options options) {
  options.log = [this, verbose = static_cast<bool>(options.log)](LogLevel level, const std::string& message) {
    const std::scoped_lock lock(mutex_);
    if (level == LogLevel::warning) notes_.push_back("warning: " + message);
    if (level == LogLevel::info && verbose) notes_.push_back(message);
  };
  return options;
}

std::string host_name() {
  std::array<char, 256> name = {};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace kiln::cli
