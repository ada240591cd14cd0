// Counts and lists valid points. Parameters are bound one at a time, and a restriction is tested as soon as
// its own are. What lies below a level depends only on those bound parameters that later restrictions use, so
// it is counted once for each combination of these.
#include <algorithm>
#include <limits>

#include "jit/source/restrictions.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

constexpr std::uint64_t most_work = std::uint64_t{1} << 31;  // in steps of expressions
constexpr std::uint64_t work_of_a_throw = 1000;
constexpr double largest_table = 1 << 22;
constexpr double all_tables_bytes = 1 << 28;
constexpr std::uint64_t unknown = std::numeric_limits<std::uint64_t>::max();

enum class Met : std::uint8_t { untested, no, yes, undefined };

// One entry for each combination of some parameters' values. It is empty where that would not pay.
template <class Entry>
struct Table {
  std::vector<std::size_t> keys;
  std::vector<Entry> entries = {};
};

}  // namespace

class Restrictions::Walk {
 public:
  Walk(const Restrictions& owner, const std::function<bool(const Places&)>* visit)
      : owner_(owner), visit_(visit), places_(owner.defaults_), values_(owner.values_at(places_)) {
    for (const Expression& term : owner.terms_) terms_.push_back({term.variables()});
    choose_order();
    make_tables();
  }

  // The points that share the values bound so far.
  std::uint64_t below(std::size_t level) {
    bool undefined = false;
    for (const std::size_t term : due_[level]) {
      const Met met = test(term);
      if (met == Met::no) return 0;
      undefined = undefined || met == Met::undefined;
    }
    faults_ += undefined ? 1 : 0;
    const std::uint64_t count = level == order_.size() ? reach_point() : remembered(level);
    faults_ -= undefined ? 1 : 0;
    return count;
  }

 private:
  [[nodiscard]] double combinations(const std::vector<std::size_t>& parameters) const {
    double product = 1;
    for (const std::size_t i : parameters) product *= static_cast<double>(owner_.values_[i].size());
    return product;
  }

  // Next come the parameters of the cheapest restriction to complete, among those that have been begun.
  void choose_order() {
    std::vector<bool> bound(places_.size());
    const auto bind = [&](std::size_t i) {
      if (!bound[i]) order_.push_back(i);
      bound[i] = true;
    };
    for (;;) {
      std::vector<std::size_t> best;
      std::pair<bool, double> best_cost;
      for (const Table<Met>& term : terms_) {
        std::vector<std::size_t> open = term.keys;
        std::erase_if(open, [&](std::size_t i) { return bound[i]; });
        const std::pair cost(combinations(open) == combinations(term.keys), combinations(open));
        if (open.empty() || (!best.empty() && cost >= best_cost)) continue;
        best = std::move(open);
        best_cost = cost;
      }
      if (best.empty()) break;
      std::ranges::for_each(best, bind);
    }
    for (std::size_t i = 0; i < places_.size(); ++i) bind(i);
  }

  void make_tables() {
    Places level_of(order_.size());
    for (std::size_t level = 0; level < order_.size(); ++level) level_of[order_[level]] = level;
    due_.resize(order_.size() + 1);
    Places needed_until(order_.size());
    for (std::size_t term = 0; term < terms_.size(); ++term) {
      std::size_t due = 0;
      for (const std::size_t i : terms_[term].keys) due = std::max(due, level_of[i] + 1);
      for (const std::size_t i : terms_[term].keys) needed_until[i] = std::max(needed_until[i], due);
      due_[due].push_back(term);
      allocate(terms_[term], due, Met::untested);
    }
    for (std::size_t level = 0; level < order_.size(); ++level) {
      Table<std::uint64_t>& table = counts_.emplace_back();
      std::copy_if(order_.begin(), order_.begin() + level, std::back_inserter(table.keys),
                   [&](std::size_t i) { return needed_until[i] > level; });
      allocate(table, level, unknown);
    }
  }

  template <class Entry>
  void allocate(Table<Entry>& table, std::size_t level, Entry empty) {
    const double size = combinations(table.keys);
    if (size > largest_table || size * sizeof empty > room_ ||
        size == combinations({order_.begin(), order_.begin() + level}))
      return;
    room_ -= size * sizeof empty;
    table.entries.assign(static_cast<std::size_t>(size), empty);
  }

  template <class Entry>
  Entry* entry_of(Table<Entry>& table) {
    if (table.entries.empty()) return nullptr;
    std::size_t number = 0;
    for (const std::size_t i : table.keys) number = number * owner_.values_[i].size() + places_[i];
    return &table.entries[number];
  }

  void spend(std::uint64_t steps) {
    work_ += steps;
    if (work_ <= most_work) return;
    throw Error(ErrorKind::invalid_input,
                "going through the space takes over the limit of 2^31 steps; split the restrictions that use "
                "many parameters, or give fewer values");
  }

  Met test(std::size_t term) {
    spend(2);
    Met* known = entry_of(terms_[term]);
    if (known != nullptr && *known != Met::untested) return *known;
    Met met = Met::undefined;
    Arena arena;
    try {
      met = owner_.terms_[term].value(values_, arena).is_true() ? Met::yes : Met::no;
    } catch (const Undefined&) {
      spend(work_of_a_throw);
    }
    spend(arena.steps());
    if (known != nullptr) *known = met;
    return met;
  }

  std::uint64_t reach_point() {
    if (faults_ != 0) static_cast<void>(owner_.allow(places_));  // which says what is wrong
    stopped_ = visit_ != nullptr && !(*visit_)(places_);
    return 1;
  }

  std::uint64_t remembered(std::size_t level) {
    std::uint64_t* known = entry_of(counts_[level]);
    const bool must_reach_points = visit_ != nullptr || faults_ != 0;
    if (known != nullptr && *known != unknown && (*known == 0 || !must_reach_points)) return *known;
    const std::size_t parameter = order_[level];
    const Datum::List& values = owner_.values_[parameter];
    std::uint64_t count = 0;
    std::size_t place = owner_.defaults_[parameter];
    spend(2 * values.size());
    for (std::size_t left = values.size(); left > 0 && !stopped_; --left) {
      places_[parameter] = place;
      values_[parameter] = values[place];
      if (__builtin_add_overflow(count, below(level + 1), &count) || count == unknown)
        throw Error(ErrorKind::invalid_input, "the space has over the limit of 2^64 valid points");
      if (++place == values.size()) place = 0;
    }
    if (known != nullptr) *known = count;
    return count;
  }

  const Restrictions& owner_;
  const std::function<bool(const Places&)>* visit_;
  Places places_;
  Datum::List values_;
  std::vector<std::size_t> order_;
  std::vector<Table<Met>> terms_;
  std::vector<std::vector<std::size_t>> due_;  // for each level, the terms that can first be tested there
  std::vector<Table<std::uint64_t>> counts_;
  double room_ = all_tables_bytes;
  std::uint64_t work_ = 0;
  int faults_ = 0;  // levels above at which a restriction had no value
  bool stopped_ = false;
};

std::uint64_t Restrictions::count() const { return Walk(*this, nullptr).below(0); }

void Restrictions::each(const std::function<bool(const Places&)>& visit) const {
  Walk(*this, &visit).below(0);
}

}  // namespace kiln::detail
