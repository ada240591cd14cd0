#include "jit/tuner/shortlist.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>

#include "jit/tuner/static_model.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t most_listed = 6;
constexpr std::size_t enough_preferred = 3;
// A kernel's author knows what the model cannot see, such as its instructions: each place further down the
// operation's list costs this share.
constexpr double cost_of_a_place = 0.25;

struct Rated {
  Candidate candidate;
  double handicap = 1;
  std::vector<KernelFigures> figures = {};  // until it is built, those of the default that it is next to
  double cycles = 0;
  std::size_t changed_axis = 0;
};

class Lister {
 public:
  Lister(const Task& task, const Space& space, const BuildAll& build)
      : task_(task), space_(space), cost_(task.cost(space.extent())), build_(build) {}

  std::vector<Candidate> run() {
    std::vector<Rated> listed = built(defaults());
    if (listed.empty()) return {};
    const Candidate leader = listed.front().candidate;

    // The host's compiler is several times slower, and its binaries have no figures to choose by.
    const bool has_figures = !listed.front().figures.empty();
    std::vector<Rated> neighbours = best_neighbours(listed.front(), has_figures ? 3 : 2);
    if (has_figures && listed.size() > 1) {
      const Rated& rival = *std::ranges::min_element(listed.begin() + 1, listed.end(), {}, &Rated::cycles);
      std::ranges::move(best_neighbours(rival, 1), std::back_inserter(neighbours));
    }
    std::ranges::move(built(std::move(neighbours)), std::back_inserter(listed));
    rank(listed);

    std::vector<Candidate> chosen = {leader};
    for (const Rated& rated : listed) {
      if (chosen.size() < most_listed && rated.candidate != leader && std::isfinite(rated.cycles))
        chosen.push_back(rated.candidate);
    }
    return chosen;
  }

 private:
  static void rank(std::vector<Rated>& list) { std::ranges::stable_sort(list, {}, &Rated::cycles); }

  void rate(Rated& rated) const {
    rated.cycles =
        rated.handicap * modelled_cycles(space_.plan(rated.candidate), rated.figures, cost_, space_.limits());
  }

  [[nodiscard]] std::vector<Rated> defaults() const {
    std::vector<Rated> found;
    for (Candidate& candidate : require_defaults(task_, space_)) {
      const Family& family = space_.families()[candidate.family];
      const bool preferred = !family.preferred || family.preferred(space_.extent(), space_.limits());
      if (!preferred && found.size() >= enough_preferred) break;
      found.push_back({std::move(candidate), 1 + cost_of_a_place * static_cast<double>(found.size())});
    }
    return found;
  }

  // Without those that fail.
  [[nodiscard]] std::vector<Rated> built(std::vector<Rated> wanted) const {
    std::vector<Candidate> candidates(wanted.size());
    std::ranges::transform(wanted, candidates.begin(), &Rated::candidate);
    const std::vector<const Binary*> binaries = build_(candidates);
    std::vector<Rated> sound;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (!binaries[i]->failure.empty()) continue;
      Rated& rated = sound.emplace_back(std::move(wanted[i]));
      if (space_.limits().kind == DeviceKind::gpu)
        rated.figures = stage_figures(binaries[i]->bytes, space_.plan(rated.candidate));
      rate(rated);
    }
    return sound;
  }

  // One step along an axis, and on each axis only the better way, so that the race has a real choice.
  [[nodiscard]] std::vector<Rated> best_neighbours(const Rated& centre, std::size_t count) const {
    std::vector<Rated> steps;
    const std::vector<Axis>& axes = space_.families()[centre.candidate.family].axes;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      const std::vector<std::int64_t>& values = axes[axis].values;
      const std::ptrdiff_t place = std::ranges::find(values, centre.candidate.point[axis]) - values.begin();
      for (const std::ptrdiff_t next : {place + 1, place - 1}) {
        if (next < 0 || next >= std::ssize(values)) continue;
        Rated step = centre;
        step.candidate.point[axis] = values[next];
        step.changed_axis = axis;
        if (!space_.fits(step.candidate)) continue;
        rate(step);
        steps.push_back(std::move(step));
      }
    }
    rank(steps);
    std::set<std::size_t> changed;
    std::vector<Rated> best;
    for (Rated& step : steps) {
      if (best.size() < count && changed.insert(step.changed_axis).second) best.push_back(std::move(step));
    }
    return best;
  }

  const Task& task_;
  const Space& space_;
  Cost cost_;
  const BuildAll& build_;
};

}  // namespace

std::vector<Candidate> shortlist(const Task& task, const Space& space, const BuildAll& build) {
  return Lister(task, space, build).run();
}

}  // namespace kiln::detail
