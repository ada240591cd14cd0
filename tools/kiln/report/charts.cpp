#include "tools/kiln/report/charts.hpp"

#include <algorithm>
#include <cmath>

#include "tools/kiln/report/plot.hpp"
#include "tools/kiln/table.hpp"

namespace kiln::cli::report {
namespace {

constexpr std::ptrdiff_t colours = 8;  // as in the style sheet
constexpr std::size_t most_dots = 200;
constexpr std::size_t most_effects = 8;

Html remark(std::string_view text) { return html(R"(<p class="note">{}</p>)", text); }

std::ptrdiff_t number_of(const Chapter& chapter, const Entry& entry) {
  return &entry - chapter.entries.data() + 1;
}

std::vector<std::string> operations_of(const Chapter& chapter) {
  std::vector<std::string> names;
  for (const Entry& entry : chapter.entries) {
    if (std::ranges::count(names, entry.record.op) == 0) names.push_back(entry.record.op);
  }
  return names;
}

std::string colour_of(const Chapter& chapter, const std::string& op) {
  const std::vector<std::string> names = operations_of(chapter);
  return fmt::format("c{}", (std::ranges::find(names, op) - names.begin()) % colours);
}

Html legend(const Chapter& chapter) {
  Html keys;
  for (const std::string& op : operations_of(chapter))
    keys += html(R"(<span><i class="{}"></i>{}</span>)", colour_of(chapter, op), op);
  return html(R"(<p class="legend">{}</p>)", keys);
}

std::string tip_of(const Chapter& chapter, const Entry& entry) {
  return fmt::format("{}. {} {} {}", number_of(chapter, entry), entry.record.op, entry.record.quant,
                     entry.sizes);
}

struct Spot {
  const Entry* entry;
  double intensity;  // operations for each byte
  double gflops;
};

std::vector<Spot> spots_of(const Chapter& chapter) {
  std::vector<Spot> spots;
  for (const Entry& entry : chapter.entries) {
    if (!entry.task || !entry.task->cost || !entry.record.time_us) continue;
    const Cost cost = entry.task->cost(entry.task->extent.max);
    if (cost.bytes > 0 && cost.flops > 0)
      spots.push_back({&entry, cost.flops / cost.bytes, cost.flops / *entry.record.time_us / 1e3});
  }
  return spots;
}

// A number is left out where it would cover another.
void draw_spots(Plot& plot, const Chapter& chapter, const std::vector<Spot>& spots) {
  for (const Spot& spot : spots) {
    plot.dot(spot.intensity, spot.gflops, "spot " + colour_of(chapter, spot.entry->record.op),
             fmt::format("{}: {:.1f} GFLOP/s, {:.1f} GB/s", tip_of(chapter, *spot.entry), spot.gflops,
                         spot.gflops / spot.intensity),
             5);
  }
  for (const Spot& spot : spots) {
    const auto is_in_the_way = [&](const Spot& other) {
      const double below = plot.top(other.gflops) - plot.top(spot.gflops);
      return &other != &spot && std::abs(plot.left(other.intensity) - plot.left(spot.intensity)) < 5 &&
             (below > 0 || (below == 0 && &other < &spot)) && below < 10;
    };
    if (std::ranges::none_of(spots, is_in_the_way))
      plot.label(spot.intensity, spot.gflops, 18, "middle", std::to_string(number_of(chapter, *spot.entry)));
  }
}

struct Step {
  double trial;  // from 1
  double time_us;
};

// The trials that beat all before them.
std::vector<Step> steps_of(const CacheRecord& record) {
  std::vector<Step> steps;
  for (std::size_t i = 0; i < record.trials.size(); ++i) {
    const std::optional<double> time_us = record.trials[i].time_us;
    if (time_us && (steps.empty() || *time_us < steps.back().time_us))
      steps.push_back({static_cast<double>(i + 1), *time_us});
  }
  return steps;
}

void draw_steps(Plot& plot, const CacheRecord& record, double unit_us, const std::string& style) {
  const std::vector<Step> steps = steps_of(record);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const bool is_last = i + 1 == steps.size();
    const double until = is_last ? static_cast<double>(record.trials.size()) : steps[i + 1].trial;
    const double height = steps[i].time_us / unit_us;
    plot.line(steps[i].trial, height, until, height, style);
    if (!is_last) plot.line(until, height, until, steps[i + 1].time_us / unit_us, style);
  }
}

Scale trials_scale(std::size_t trials) { return {"Trials", 0.5, static_cast<double>(trials) + 0.5}; }

}  // namespace

Html name_of(const Chapter& chapter, const Entry& entry) {
  return html(
      R"(<span class="name"><span class="number">{}</span><span><b>{}</b> {} <small>{}</small></span></span>)",
      number_of(chapter, entry), entry.record.op, entry.record.quant, entry.sizes);
}

std::string duration_text(std::optional<double> microseconds) {
  std::string text = time_text(microseconds);
  return text.ends_with(" us") ? text.replace(text.size() - 2, 1, "µ") : text;
}

Html gains_chart(const Chapter& chapter) {
  double widest = 1.25;
  for (const Entry& entry : chapter.entries) widest = std::max(widest, entry.gain().value_or(1));
  Html rows;
  for (const Entry& entry : chapter.entries) {
    Html bar;
    if (entry.gain()) {
      bar = html(R"(<rect class="{0}" width="{1:.2f}%" height="100%" rx="3"/>)"
                 R"(<rect class="veil" width="{2:.2f}%" height="100%"/>)"
                 R"(<line class="one" x1="{2:.2f}%" x2="{2:.2f}%" y1="-3" y2="17"/>)",
                 colour_of(chapter, entry.record.op), 100 * *entry.gain() / widest, 100 / widest);
    }
    const std::string before =
        entry.gain().value_or(1) != 1 ? duration_text(entry.record.default_us) + " → " : "";
    rows += html(
        R"(<div class="gain">{}<svg class="bar" aria-hidden="true">{}</svg><b>{}</b><small>{}{}</small></div>)",
        name_of(chapter, entry), bar, entry.gain() ? fmt::format("{:.2f}×", *entry.gain()) : "", before,
        duration_text(entry.record.time_us));
  }
  return rows += remark(
             "The default variant's time over the winner's, both from the final race. At 1× the default "
             "stayed.");
}

Html roofline_chart(const Chapter& chapter) {
  const std::vector<Spot> spots = spots_of(chapter);
  if (spots.empty()) return remark("None of these problems has both a time and a known count of arithmetic.");
  const double gbs = chapter.hardware ? chapter.hardware->bandwidth_gbs.value_or(0) : 0;
  const double peak = chapter.hardware ? 1e3 * chapter.hardware->tflops.value_or(0) : 0;
  const bool has_roof = gbs > 0 && peak > 0;
  Scale x{"Operations for each byte moved", INFINITY, 0, true};
  Scale y{"GFLOP/s", INFINITY, 0, true};
  const auto include = [&](double intensity, double gflops) {
    x.low = std::min(x.low, intensity / 2);
    x.high = std::max(x.high, intensity * 3);
    y.low = std::min(y.low, gflops / 2);
    y.high = std::max(y.high, gflops * 2);
  };
  for (const Spot& spot : spots) include(spot.intensity, spot.gflops);
  if (has_roof) {
    include(peak / gbs, peak);
    y.low = std::min(y.low, gbs * x.low);
  }
  Plot plot(x, y);
  std::string text = "This device is not here, and its limits are not known, so there is no roof.";
  if (has_roof) {
    plot.line(x.low, gbs * x.low, peak / gbs, peak, "roof");
    plot.line(peak / gbs, peak, x.high, peak, "roof");
    text = fmt::format(
        "The roof is {:.1f} GB/s and {:.0f} GFLOP/s in F32, {}. Caches, tensor cores and 8-bit "
        "arithmetic can pass it.",
        gbs, peak, chapter.hardware_source);
  }
  draw_spots(plot, chapter, spots);
  if (spots.size() < chapter.entries.size()) {
    text += fmt::format(" Left out, for want of a time or a count of arithmetic: {}.",
                        count_text(chapter.entries.size() - spots.size(), "problem"));
  }
  return html("{}{}{}", plot.figure(), legend(chapter), remark(text));
}

Html searches_chart(const Chapter& chapter) {
  if (chapter.entries.size() == 1) return search_chart(chapter.entries.front().record);
  std::size_t trials = 0;
  double lowest = 95;
  for (const Entry& entry : chapter.entries) {
    const std::vector<Step> steps = steps_of(entry.record);
    if (steps.empty()) continue;
    trials = std::max(trials, entry.record.trials.size());
    lowest = std::min(lowest, 100 * steps.back().time_us / steps.front().time_us);
  }
  if (trials == 0) return remark("No trial was timed.");
  const double margin = (100 - lowest) / 15;
  Plot plot(trials_scale(trials),
            {"Best time so far, in % of the first trial's", lowest - margin, 100 + margin});
  for (const Entry& entry : chapter.entries) {
    const std::vector<Step> steps = steps_of(entry.record);
    if (steps.empty()) continue;
    const std::string colour = colour_of(chapter, entry.record.op);
    const double unit_us = steps.front().time_us / 100;
    draw_steps(plot, entry.record, unit_us, "best " + colour);
    plot.dot(static_cast<double>(entry.record.trials.size()), steps.back().time_us / unit_us,
             "spot " + colour, tip_of(chapter, entry), 4);
  }
  return html(
      "{}{}{}", plot.figure(), legend(chapter),
      remark("A line for each problem. One that still falls near its end may gain from a larger budget. "
             "Trials are short, so their times are rougher than the race's."));
}

Html search_chart(const CacheRecord& record) {
  const std::vector<Step> steps = steps_of(record);
  if (steps.empty()) return remark("No trial was timed.");
  const double unit_us = steps.back().time_us < 1000 ? 1 : 1000;
  double slowest_us = 0;
  for (const CacheTrial& trial : record.trials) slowest_us = std::max(slowest_us, trial.time_us.value_or(0));
  Plot plot(trials_scale(record.trials.size()),
            {unit_us == 1 ? "Time in µs" : "Time in ms", steps.back().time_us / unit_us / 1.1,
             1.1 * slowest_us / unit_us, true});
  const std::size_t stride = (record.trials.size() - 1) / most_dots + 1;
  for (std::size_t i = 0; i < record.trials.size(); i += stride) {
    const CacheTrial& trial = record.trials[i];
    if (!trial.time_us) continue;
    plot.dot(static_cast<double>(i + 1), *trial.time_us / unit_us, "trial",
             fmt::format("{} {}: {}", trial.kernel, to_string(trial.params), duration_text(trial.time_us)),
             3);
  }
  draw_steps(plot, record, unit_us, "best c0");
  return plot.figure() +=
         remark(fmt::format("A dot for {}, and a line for the best so far.",
                            stride == 1 ? "each trial" : fmt::format("one trial in {}", stride)));
}

Html effects_chart(std::span<const Effect> effects) {
  if (effects.empty()) return remark("Too few trials were timed to tell. Tune with a larger budget.");
  const double widest = std::max(std::log(effects.front().ratio), std::log(1.5));
  Html rows;
  for (const Effect& effect : effects.first(std::min(effects.size(), most_effects))) {
    rows += html(
        R"(<div class="effect"><span><b>{}</b> <small>{}</small></span><svg class="bar" aria-hidden="true">)"
        R"(<rect class="c0" width="{:.2f}%" height="100%" rx="3"/></svg><b>{:.2f}×</b></div>)",
        effect.axis, effect.detail, 100 * std::log(effect.ratio) / widest, effect.ratio);
  }
  return rows += remark(
             "The time with an axis' worst value over that with its best, fitted to the winning "
             "kernel's trials. With few trials it is a rough guide.");
}

}  // namespace kiln::cli::report
