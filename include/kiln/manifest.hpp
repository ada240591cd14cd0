// Manifests: text files of the problems that programs prepared. Options::manifest writes one.
#pragma once

#include <string>
#include <vector>

#include "kiln/model.hpp"

namespace kiln {

// Whether the file starts like a manifest, of any version.
bool is_manifest(const std::string& file);

// Its distinct problems, as a model without layers. Those that need a program's own operation, type or kernel
// are in `skipped`. Throws invalid_input, naming the file and the line.
Model read_manifest(const std::string& file);

// What a manifest holds of a task: one request for each of its buckets.
std::vector<Request> requests_of(const Task& task);

}  // namespace kiln
