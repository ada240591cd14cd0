// Chosen variants as the text of a C++ header.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace kiln::detail {

struct ExportedVariant {
  std::string arguments;  // of kiln::Variant, up to the shape
  std::string remark;
};

struct ExportedProblem {
  std::string label;  // "matmul q4_k n=4096 k=4096"
  std::string value;  // as C++ source
  std::string extent_name;
  std::map<std::string, std::map<std::int64_t, ExportedVariant>> variants = {};  // by target, then extent
};

struct ExportedTarget {
  std::string name;
  int arch = 0;                         // of a GPU; 0 for the CPU
  std::vector<std::string> flags = {};  // of the CPU
};

struct Exported {
  std::vector<ExportedTarget> targets;  // the most capable first
  std::vector<ExportedProblem> problems;
  std::set<std::string> headers;
};

// Throws invalid_input for a namespace or a header's name that source text cannot hold.
std::string header_text(const Exported& exported, const std::string& name_space,
                        const std::vector<std::string>& includes);

}  // namespace kiln::detail
