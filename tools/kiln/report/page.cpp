// The report's words and their order.
#include <algorithm>
#include <cmath>

#include "tools/kiln/report/charts.hpp"
#include "tools/kiln/report/style.hpp"
#include "tools/kiln/table.hpp"

namespace kiln::cli::report {
namespace {

constexpr std::size_t most_tensors = 4;
constexpr std::size_t most_skipped = 50;
constexpr std::size_t longest_failure = 300;

Html card(std::string_view title, const Html& body) {
  return html("<section class=\"card\"><h3>{}</h3>{}</section>\n", title, body);
}

Html pair(const Html& left, const Html& right) {
  return html(R"(<div class="pair">{}{}</div>)", left, right);
}

Html fact(std::string_view name, std::string_view text) { return html("<dt>{}</dt><dd>{}</dd>", name, text); }

Html tile(std::string_view figure, std::string_view meaning) {
  return html("<div><b>{}</b><small>{}</small></div>", figure, meaning);
}

Html warning(std::string_view text) { return html(R"(<p class="warning">{}</p>)", text); }

Html tiles_of(const Chapter& chapter) {
  std::size_t trials = 0;
  double seconds = 0;
  int gains = 0;
  double log_sum = 0;
  double best = 0;
  for (const Entry& entry : chapter.entries) {
    trials += entry.record.trials.size();
    seconds += entry.record.seconds_spent;
    if (!entry.gain()) continue;
    ++gains;
    log_sum += std::log(*entry.gain());
    best = std::max(best, *entry.gain());
  }
  Html tiles;
  if (gains > 0)
    tiles += tile(fmt::format("{:.2f}×", std::exp(log_sum / gains)),
                  gains > 1 ? "gain, as a geometric mean" : "gain");
  if (gains > 1) tiles += tile(fmt::format("{:.2f}×", best), "the largest gain");
  if (chapter.token_us) {
    tiles += tile(duration_text(chapter.token_us), fmt::format("a token, at batch {}", chapter.batch));
  }
  tiles += tile(std::to_string(chapter.entries.size()), chapter.entries.size() == 1 ? "problem" : "problems");
  tiles +=
      tile(std::to_string(trials), fmt::format("{} in {:.0f} s", trials == 1 ? "trial" : "trials", seconds));
  return html(R"(<div class="tiles">{}</div>)", tiles);
}

std::string confidence_text(advisor::Confidence confidence) {
  return fmt::format("confidence {:.0f}%{}", 100 * confidence.value,
                     confidence.measured ? "" : ", unmeasured");
}

std::string rate_text(double rate) {
  return rate < 1e6 ? fmt::format("{:.1f}", rate) : fmt::format("{:.2f} million", rate / 1e6);
}

Html verdict_of(const Chapter& chapter) {
  if (!chapter.verdict) {
    return html(R"(<p class="note">{}</p>)",
                chapter.hardware
                    ? "The advisor knows only the built-in operations and types."
                    : "There is none without the device's bandwidth. Make the report on its machine.");
  }
  const advisor::Recommendation& advice = chapter.verdict->advice;
  const char* unit = chapter.verdict->of_model ? "tokens/s" : "rows/s";
  Html text;
  if (const auto& speed = advice.throughput) {
    text += html(R"(<p class="verdict"><b>{} {}</b> predicted, from {} to {}<br><small>{}; {}</small></p>)",
                 rate_text(speed->tokens_per_s), unit, rate_text(speed->low), rate_text(speed->high),
                 chapter.verdict->subject, confidence_text(speed->confidence));
  }
  Html facts;
  if (advice.measured_tokens_per_s)
    facts += fact("Profiled", fmt::format("{:.1f} {}", *advice.measured_tokens_per_s, unit));
  facts += html("<dt>Bottleneck</dt><dd><b>{}</b>, by {}. {} {}</dd>", to_string(advice.diagnosis.bottleneck),
                to_string(advice.diagnosis.basis), advice.diagnosis.reason, advice.diagnosis.action);
  if (!advice.kernel.kernel.empty()) {
    facts += html("<dt>Kernel</dt><dd><b>{}</b> for {}, by {}</dd>", advice.kernel.kernel, advice.kernel.op,
                  to_string(advice.kernel_basis));
  }
  for (const advisor::Experiment& experiment : advice.experiments) {
    std::string words = experiment.text();
    std::erase(words, '`');
    facts += html("<dt>{}</dt><dd>{} <small>{}</small></dd>",
                  &experiment == advice.experiments.data() ? "Experiments" : "", words,
                  experiment.gain ? fmt::format("predicted {:.2f}×", *experiment.gain) : "");
  }
  text += html("<dl>{}</dl>", facts);
  for (const std::string& caveat : advice.caveats()) text += html(R"(<p class="note">{}</p>)", caveat);
  return text;
}

Html facts_of(const Entry& entry) {
  const CacheRecord& record = entry.record;
  Html facts;
  if (!record.kernel.empty())
    facts += fact(record.time_us ? "Winner" : "Variant", record.kernel + " " + to_string(record.params));
  facts += fact("Time", duration_text(record.time_us));
  if (record.objective != "time") facts += fact("Objective", record.objective);
  if (record.nmse) facts += fact("NMSE", error_text(record.nmse));
  if (!record.settings.empty()) facts += fact("Settings", to_string(record.settings));
  std::string tensors;
  for (std::size_t i = 0; i < std::min(entry.tensors.size(), most_tensors); ++i)
    tensors += (i == 0 ? "" : ", ") + entry.tensors[i];
  if (entry.tensors.size() > most_tensors)
    tensors += fmt::format(" and {} more", entry.tensors.size() - most_tensors);
  if (!tensors.empty()) facts += fact("Tensors", tensors);
  if (!record.trials.empty()) {
    facts += fact("Search", count_text(record.trials.size(), "trial") + (record.unfinished ? ", cut short"
                                                                         : record.exhausted && record.time_us
                                                                             ? ": the whole space"
                                                                             : ""));
  }
  const auto has_failed = [](const CacheTrial& trial) { return !trial.failure.empty(); };
  if (const auto first = std::ranges::find_if(record.trials, has_failed); first != record.trials.end()) {
    facts +=
        fact("Failed",
             fmt::format("{}. The first: {}", std::ranges::count_if(record.trials, has_failed),
                         first->failure.substr(0, std::min(first->failure.find('\n'), longest_failure))));
  }
  for (const std::string& note : record.notes) facts += fact("Note", note);
  return html("<dl>{}</dl>", facts);
}

Html problems_of(const Chapter& chapter, bool is_timed) {
  Html list;
  for (const Entry& entry : chapter.entries) {
    Html body = facts_of(entry);
    if (is_timed && chapter.entries.size() > 1)
      body += pair(html("<div>{}</div>", search_chart(entry.record)),
                   html("<div>{}</div>", effects_chart(effects_of(entry.record))));
    list += html("<details{}><summary>{}</summary>{}</details>\n",
                 chapter.entries.size() == 1 || !is_timed ? " open" : "", name_of(chapter, entry), body);
  }
  return card("Each problem", list);
}

Html chapter_of(const Chapter& chapter) {
  Html text =
      html("<h2>{} <small>{}</small></h2>\n", chapter.device.empty() ? "Prebuilt candidates" : chapter.device,
           chapter.backend == "emulator" ? "" : chapter.target);
  if (chapter.left_out != 0) {
    text += warning(fmt::format(
        "This shows the {} slowest problems, and leaves out {}. Name a model or --op to see others.",
        chapter.entries.size(), chapter.left_out));
  }
  const auto has_times = [](const Entry& entry) {
    return entry.record.time_us || std::ranges::any_of(entry.record.trials, [](const CacheTrial& trial) {
             return trial.time_us.has_value();
           });
  };
  if (std::ranges::none_of(chapter.entries, has_times)) {
    text += warning(chapter.backend == "emulator"
                        ? "The emulator checks results and measures no time, so there is nothing to plot."
                        : "No device has timed these, so there is nothing to plot.");
    return text += problems_of(chapter, false);
  }
  if (const auto disturbed =
          std::ranges::count_if(chapter.entries, [](const Entry& entry) { return entry.record.disturbed; }))
    text += warning(fmt::format("The device was busy while it timed {}, so those times are too long.",
                                count_text(disturbed, "problem")));
  text += tiles_of(chapter);
  text += card("Gains by shape", gains_chart(chapter));
  text += pair(card("Roofline", roofline_chart(chapter)),
               card("Best time against trials", searches_chart(chapter)));
  text += pair(card("Which axes mattered", effects_chart(mean_effects(chapter.entries))),
               card("The advisor's verdict", verdict_of(chapter)));
  return text += problems_of(chapter, true);
}

Html skipped_of(const std::vector<Skipped>& skipped) {
  Html list;
  for (std::size_t i = 0; i < std::min(skipped.size(), most_skipped); ++i)
    list += html("<div>{} <small>{}</small></div>", skipped[i].what, skipped[i].why);
  if (skipped.size() > most_skipped) list += html("<div>And {} more.</div>", skipped.size() - most_skipped);
  return card("Not tuned", list);
}

}  // namespace

std::string page_of(const Report& report) {
  Html body;
  if (report.chapters.empty()) body += html("<h2>No results are stored. Run kiln tune first.</h2>");
  for (const Chapter& chapter : report.chapters) body += chapter_of(chapter);
  if (!report.skipped.empty()) body += skipped_of(report.skipped);
  return html(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="generator" content="kiln {3}">
<title>{0}: kiln report</title>
<style>{1}</style>
</head>
<body>
<header><p class="brand">kiln report</p><h1>{0}</h1></header>
<main>
{2}</main>
</body>
</html>
)",
              report.title, Html{style_sheet}, body, KILN_VERSION)
      .text;
}

}  // namespace kiln::cli::report
