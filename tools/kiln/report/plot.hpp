// A plot in SVG. Positions are percentages, so it fills any width while its text keeps its size.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/kiln/report/html.hpp"

namespace kiln::cli::report {

struct Scale {
  std::string title;
  double low = 0;
  double high = 1;
  bool logarithmic = false;

  [[nodiscard]] double percent(double value) const {
    return 100 * (logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low));
  }

  // A few round values. `least_step` is for linear scales.
  [[nodiscard]] std::vector<double> ticks(double least_step = 0) const {
    std::vector<double> values;
    if (logarithmic && high > 4 * low) {
      const auto first = static_cast<int>(std::floor(std::log10(low)));
      const auto last = static_cast<int>(std::floor(std::log10(high)));
      const bool is_short = high <= 300 * low;
      for (int power = first; power <= last; power += (last - first) / 7 + 1) {
        for (const double digit : {1, 2, 5}) {
          if (digit == 1 || is_short) values.push_back(digit * std::pow(10, power));
        }
      }
    } else {
      const double rough = std::max((high - low) / 6, least_step);
      const double unit = std::pow(10, std::floor(std::log10(rough)));
      const double step = unit * (rough <= unit ? 1 : rough <= 2 * unit ? 2 : rough <= 5 * unit ? 5 : 10);
      for (int i = 0; i < 8; ++i) values.push_back((std::floor(low / step) + i) * step);
    }
    std::erase_if(values, [&](double value) { return value < low || value > high; });
    return values;
  }
};

class Plot {
 public:
  // A linear x counts whole things.
  Plot(Scale x, Scale y) : x_(std::move(x)), y_(std::move(y)) {
    for (const double tick : x_.ticks(1)) {
      line(tick, y_.low, tick, y_.high, "grid");
      marks_ += html(R"(<text class="tick" x="{:.2f}%" y="100%" dy="16" text-anchor="middle">{:g}</text>)",
                     left(tick), tick);
    }
    for (const double tick : y_.ticks()) {
      line(x_.low, tick, x_.high, tick, "grid");
      marks_ += html(R"(<text class="tick" x="-6" y="{:.2f}%" dy="4" text-anchor="end">{:g}</text>)",
                     top(tick), tick);
    }
  }

  [[nodiscard]] double left(double x) const { return x_.percent(x); }
  [[nodiscard]] double top(double y) const { return 100 - y_.percent(y); }

  void line(double x1, double y1, double x2, double y2, std::string_view style) {
    marks_ += html(R"(<line class="{}" x1="{:.2f}%" y1="{:.2f}%" x2="{:.2f}%" y2="{:.2f}%"/>)", style,
                   left(x1), top(y1), left(x2), top(y2));
  }

  void dot(double x, double y, std::string_view style, std::string_view tip, int radius) {
    marks_ += html(R"(<circle class="{}" cx="{:.2f}%" cy="{:.2f}%" r="{}"><title>{}</title></circle>)", style,
                   left(x), top(y), radius, tip);
  }

  // `anchor` is "start", "middle" or "end".
  void label(double x, double y, int pixels_down, std::string_view anchor, std::string_view text) {
    marks_ += html(R"(<text class="label" x="{:.2f}%" y="{:.2f}%" dy="{}" text-anchor="{}">{}</text>)",
                   left(x), top(y), pixels_down, anchor, text);
  }

  [[nodiscard]] Html figure() const {
    return html(
        R"(<figure><div class="tick">{1}</div><svg class="plot" role="img" aria-label="{1} against {0}">{2}</svg>)"
        R"(<div class="tick across">{0}</div></figure>)",
        x_.title, y_.title, marks_);
  }

 private:
  Scale x_;
  Scale y_;
  Html marks_;
};

}  // namespace kiln::cli::report
