#include "tools/kiln/flags.hpp"
#include "kiln/strategy.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "tools/kiln/console.hpp"
#include "tools/kiln/values.hpp"

namespace kiln::cli {
namespace {

using enum FlagGroup;
using Text = const std::string&;

constexpr std::uint64_t max_int = std::numeric_limits<int>::max();
constexpr std::uint64_t max_seeds = 100'000;
constexpr std::uint64_t max_threads = 4096;

template <class T>
void append(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

// An empty value is most often a shell variable that was not set.
std::string filled(const std::string& flag, Text value) {
  if (value.empty()) refuse(flag + " has an empty value");
  return value;
}

void add_batches(Arguments& arguments, Text value) {
  for (const std::string& batch : parse_list("--batch", value)) {
    arguments.batches.push_back(static_cast<std::int64_t>(parse_count("--batch", batch, 1, max_int)));
  }
}

constexpr auto all_flags = std::to_array<Flag>({
    {"--json", "", common, "Print one JSON value in place of tables",
     [](Arguments& a, Text) { a.json = true; }},
    {"--device", "D", common, "cpu, cuda:N, rocm:N, opencl:N or emulator. Default: the first GPU, else cpu",
     [](Arguments& a, Text v) { a.options.device = filled("--device", v); }},
    {"--cache", "DIR", common, "Default: $KILN_CACHE, else $XDG_CACHE_HOME/kiln, else ~/.cache/kiln",
     [](Arguments& a, Text v) { a.options.cache = v; }},
    {"--cache-limit", "SIZE", common, "Such as 500M; 0 for none. Default: 4G",
     [](Arguments& a, Text v) { a.options.cache_limit_bytes = parse_bytes("--cache-limit", v); }},
    {"--allow-shared-cache", "", common, "Run code from a cache that other users can write",
     [](Arguments& a, Text) { a.options.allow_shared_cache = true; }},
    {"--wait", "SECONDS", common, "For another process that tunes the same problem. Default: 60",
     [](Arguments& a, Text v) { a.options.wait_s = parse_seconds("--wait", v); }},
    {"--manifest", "FILE", common, "Add the problems that are prepared to this file",
     [](Arguments& a, Text v) { a.options.manifest = filled("--manifest", v); }},
    {"--verbose", "", common, "Say why each problem is tuned, and which variants fail",
     [](Arguments& a, Text) { a.options.log = [](LogLevel, const std::string& message) { note(message); }; }},
    {"--bundle", "FILE", common, "Read a bundle before the cache; may be repeated",
     [](Arguments& a, Text v) { a.options.bundles.push_back(filled("--bundle", v)); }},
    {"--no-compile", "", common, "Never start a compiler",
     [](Arguments& a, Text) { a.options.compile = false; }},
    {"--no-tune", "", common, "Time nothing: use a stored winner, else the nearest shape's, else the default",
     [](Arguments& a, Text) { a.options.tune = false; }},
    {"--budget", "SECONDS", common, "Limit for each problem. Default: a cached winner, else 10",
     [](Arguments& a, Text v) { a.options.budget_s = parse_seconds("--budget", v); }},
    {"--trials", "N", common, "The most variants to try for each problem",
     [](Arguments& a, Text v) {
       a.options.trials = static_cast<int>(parse_count("--trials", v, 1, max_int));
     }},
    {"--threads", "N", common, "CPU threads for kernels. Default: all that are allowed",
     [](Arguments& a, Text v) {
       a.options.threads = static_cast<int>(parse_count("--threads", v, 1, max_threads));
     }},
    {"--seed", "N", common, "For the search and its data. Default: 1",
     [](Arguments& a, Text v) { a.options.seed = parse_count("--seed", v, 0, UINT64_MAX); }},
    {"--strategy", "NAME", common, "Of the search: bayesian (default), genetic, random or exhaustive",
     [](Arguments& a, Text v) {
       a.options.strategy = strategy_names()[match_name(v, strategy_names(), "strategy")];
     }},
    {"--objective", "NAME", common, "What to optimize: time (default), error or energy",
     [](Arguments& a, Text v) { a.options.objective = filled("--objective", v); }},
    {"--maximize", "", common, "Seek the objective's largest value",
     [](Arguments& a, Text) { a.options.maximize = true; }},
    {"--deterministic", "", common, "One variant that gives a row the same bits at any batch size",
     [](Arguments& a, Text) { a.options.deterministic = true; }},

    {"--model", "NAME", work, "A built-in preset, such as qwen2.5-1.5b",
     [](Arguments& a, Text v) { a.model = v; }},
    {"--op", "NAME", work, "One operation, such as matmul; with a model, only its problems",
     [](Arguments& a, Text v) { a.op = v; }},
    {"--quant", "TYPE", work, "A type (q4_k), or for a preset a mix (q4_k_m)",
     [](Arguments& a, Text v) { a.quant = v; }},
    {"--shape", "m=1,n=..,k=..", work, "The operation's sizes",
     [](Arguments& a, Text v) { append(a.shape, parse_sizes("--shape", v)); }},
    {"--batch", "1,4,128", work, "Batch sizes. Default: 1", add_batches},
    {"--tensor-parallel", "P", work, "A model's shapes for one rank of P",
     [](Arguments& a,
        Text v) { a.tensor_parallel = static_cast<int>(parse_count("--tensor-parallel", v, 1, max_int)); }},
    {"--context", "N", work, "Tokens in a model's KV cache. Default: 4096, and at most the model's own",
     [](Arguments& a, Text v) {
       a.context = static_cast<std::int64_t>(parse_count("--context", v, 1, max_int));
     }},
    {"--kv-type", "TYPE", work, "Of a model's KV cache: f16 (default), bf16 or q8_0",
     [](Arguments& a, Text v) { a.kv_type = v; }},
    {"--layout", "NAME", work, "Of the weights: gguf (default), rows16, or the device's preferred",
     [](Arguments& a, Text v) { a.settings.push_back({"layout", v}); }},
    {"--precision", "NAME", work, "How coarsely activations may be rounded: exact, f16 or int8 (default)",
     [](Arguments& a, Text v) { a.settings.push_back({"precision", v}); }},
    {"--set", "NAME=VALUE", work, "Another field of the problem, such as bias=true",
     [](Arguments& a, Text v) { append(a.settings, parse_settings("--set", v)); }},
    {"--kernel", "NAME", work, "Only this kernel; may be a list",
     [](Arguments& a, Text v) { append(a.kernels, parse_list("--kernel", v)); }},

    {"--arch", "LIST", own, "Such as sm_90, gfx942, spirv64 or avx2; native is this CPU",
     [](Arguments& a, Text v) { append(a.archs, parse_list("--arch", v)); }},
    {"--no-mpi", "", own, "Under mpirun, let each rank work on its own",
     [](Arguments& a, Text) { a.no_mpi = true; }},
    {"--out", "PATH", own, "Where to write", [](Arguments& a, Text v) { a.out = filled("--out", v); }},
    {"--format", "NAME", own, "header: the winners as C++ types; t4: the Open Autotuning Results Schema",
     [](Arguments& a, Text v) { a.format = v; }},
    {"--namespace", "NAME", own, "Of an exported header. Default: tuned",
     [](Arguments& a, Text v) { a.name_space = v; }},
    {"--seeds", "S", own, "How many searches to run, with the seeds from --seed on. Default: 1",
     [](Arguments& a, Text v) { a.seeds = static_cast<int>(parse_count("--seeds", v, 1, max_seeds)); }},
    {"--prior", "FILE", own, "A recording of the same kernel on another device or shape; may be repeated",
     [](Arguments& a, Text v) { a.priors.push_back(filled("--prior", v)); }},
    {"--tensor", "NAME", own, "The weights: a matrix in the file",
     [](Arguments& a, Text v) { a.tensor = v; }},
    {"--input", "X", own, "The activations", [](Arguments& a, Text v) { a.input = filled("--input", v); }},
    {"--output", "Y", own, "Where to write the product",
     [](Arguments& a, Text v) { a.output = filled("--output", v); }},

    {"--gpu", "NAME", own, "A GPU that need not be present, such as \"RTX 4090\"",
     [](Arguments& a, Text v) { a.gpu = v; }},
    {"--bandwidth", "GBS", own, "A GPU's memory bandwidth, in GB/s",
     [](Arguments& a, Text v) { a.gpu_figures.bandwidth_gbs = parse_figure("--bandwidth", v, 1e6); }},
    {"--tflops", "FP32", own, "Its F32 peak",
     [](Arguments& a, Text v) { a.gpu_figures.tflops = parse_figure("--tflops", v, 1e6); }},
    {"--sms", "N", own, "Its multiprocessors",
     [](Arguments& a,
        Text v) { a.gpu_figures.sms = static_cast<int>(parse_count("--sms", v, 1, 1'000'000)); }},
    {"--cc", "X.Y", own, "Its compute capability, such as 8.9",
     [](Arguments& a,
        Text v) { a.gpu_figures.arch = static_cast<int>(std::lround(10 * parse_figure("--cc", v, 29))); }},
    {"--memory", "GIB", own, "Its memory",
     [](Arguments& a, Text v) { a.gpu_figures.memory_gb = parse_figure("--memory", v, 1e6); }},
    {"--cuda-graphs", "", own, "The engine replays its step as a CUDA graph",
     [](Arguments& a, Text) { a.cuda_graphs = true; }},
    {"--advisor", "FILE", own, "From `kiln train`. Default: the cache's, else the pretrained one",
     [](Arguments& a, Text v) { a.advisor = filled("--advisor", v); }},
    {"--calibrate", "", own, "Time a dozen kernels on the device, in place of reading files",
     [](Arguments& a, Text) { a.calibrate = true; }},
    {"--trace", "FILE", own, "Write the step's launches as JSON for Perfetto",
     [](Arguments& a, Text v) { a.trace = filled("--trace", v); }},
});

}  // namespace

std::span<const Flag> flags() { return all_flags; }

}  // namespace kiln::cli
