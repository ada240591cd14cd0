// What was typed on the command line. A flag that was not given is empty.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kiln/fields.hpp"
#include "kiln/options.hpp"

namespace kiln::cli {

struct GpuFigures {
  std::optional<double> bandwidth_gbs;
  std::optional<double> tflops;
  std::optional<int> sms;
  std::optional<int> arch;  // compute capability times ten
  std::optional<double> memory_gb;
};

struct Arguments {
  std::vector<std::string> operands;  // the words after the command's name that are no flags
  bool json = false;
  bool no_mpi = false;
  Options options;

  std::optional<std::string> model;
  std::optional<std::string> op;
  std::optional<std::string> quant;
  Fields shape;
  std::vector<std::int64_t> batches;
  std::optional<int> tensor_parallel;
  std::optional<std::int64_t> context;
  std::optional<std::string> kv_type;
  Fields settings;  // from --set, --layout and --precision
  std::vector<std::string> kernels;

  std::vector<std::string> archs;
  std::optional<std::string> out;
  std::optional<std::string> tensor;
  std::optional<std::string> input;
  std::optional<std::string> output;
  std::optional<std::string> format;
  std::optional<std::string> name_space;
  int seeds = 1;
  std::vector<std::string> priors;

  std::optional<std::string> gpu;
  GpuFigures gpu_figures;
  std::optional<std::string> advisor;
  std::optional<std::string> trace;
  bool cuda_graphs = false;
  bool calibrate = false;

  [[nodiscard]] bool names_a_model() const { return model || !operands.empty(); }
};

}  // namespace kiln::cli
