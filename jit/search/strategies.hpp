// The built-in strategies. Each is what Strategy::start would be.
#pragma once

#include <string>

#include "kiln/strategy.hpp"

namespace kiln::detail {

Strategy::Proposer start_bayesian(SearchState& search);
Strategy::Proposer start_genetic(SearchState& search);
Strategy::Proposer start_named(const std::string& name, SearchState& search);

}  // namespace kiln::detail
