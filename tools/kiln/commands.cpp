#include "tools/kiln/commands.hpp"

#include <array>

namespace kiln::cli {
namespace {

constexpr std::string_view cache_help =
    R"(PATH is a cache folder or a bundle. Default: the one --bundle, else the cache.
  list [PATH]               The winners; --op, --quant, --shape and --kernel pick some
  explain [PATH]            The same, with each one's key, build, trials and why it was tuned
  explain WORK              What would serve each problem here, or what has changed
  stats [PATH]              Counts and size
  verify [PATH]             Checks every byte; exit status 1 if an entry is damaged
  prune [PATH]              Removes damaged entries, leftovers, unused binaries and what passes --cache-limit
  clear [PATH]              Removes records, binaries and the journal
  merge PATH... [--out TO]  Adds to the cache, or to TO: a folder that exists, else a bundle
  extract [PATH] --out DIR  Writes the binaries as .cubin, .hsaco, .spv or .so files

Example:
  kiln cache explain model.gguf --threads 4)";

constexpr std::string_view advise_help =
    R"(The hardware is --gpu, or --bandwidth with the other figures, or --device.
The context is 128 unless it is given.

Example:
  kiln advise --model llama-3.1-8b --quant q4_k_m --gpu "RTX 4090" --batch 4)";

constexpr std::string_view train_help =
    R"(A FILE is CSV (gpu, model, quant, tokens_per_s), llama-bench's JSON or CSV, or a cache folder.
With none, the samples are those that `kiln profile` left in the cache.
With no --out, the result becomes the cache's advisor.
--bandwidth and the other figures describe a GPU that kiln does not know.

Example:
  kiln train llama-bench.json --out my.advisor)";

constexpr std::string_view export_help =
    R"(With no --out, the file goes to standard output. With no --device, it holds every device's results.
For a header, --budget or --trials tunes first, and --arch takes the default variant where no winner is stored.

Example:
  kiln export --op matmul --quant q4_k --format header --out tuned.hpp)";

constexpr std::string_view report_help =
    R"(With no WORK it shows all that the --bundle holds, or else the cache.
With WORK it first tunes the problems that have no winner; --no-tune leaves them out.

Example:
  kiln report --model qwen2.5-1.5b --quant q4_k_m --out report.html)";

constexpr auto all = std::to_array<Command>({
    {"devices", "", "List the devices that were detected", "", "Example:\n  kiln devices --json",
     devices_command},
    {"space", "WORK", "Show each kernel's axes, and how many of its points fit", "WORK --arch",
     "Example:\n  kiln space --op matmul --quant q4_k --shape m=1,n=4096,k=4096 --arch sm_90", space_command},
    {"tune", "WORK", "Find the fastest correct variant of each problem, and cache it", "WORK --no-mpi",
     "Example:\n  kiln tune --model qwen2.5-1.5b --quant q4_k_m --budget 5", tune_command},
    {"verify", "WORK", "Check variants against the reference", "WORK",
     "--trials N checks N variants of each kernel (default 4).\n\n"
     "Example:\n  kiln verify --op matmul --quant q6_k --device emulator --trials 8",
     verify_command},
    {"run", "FILE.gguf --tensor NAME --input X --output Y", "Multiply your own data by one tensor",
     "--tensor --input --output --layout --precision --kernel",
     "X (m rows of k) and Y (m rows of n) are raw little-endian float32; m follows from X's size.\n\n"
     "Example:\n  kiln run model.gguf --tensor blk.0.attn_q.weight --input x.f32 --output y.f32",
     run_command},
    {"prebuild", "WORK --arch LIST --out FILE", "Write a bundle, for machines with no compiler",
     "WORK --arch --out --no-mpi",
     "It needs no GPU. It packs the cache's winners, or else the best few by a static model.\nUnder mpirun, "
     "the ranks share the problems.\n\n"
     "Example:\n  kiln prebuild model.gguf --arch sm_80,sm_90 --out model.kiln",
     prebuild_command},
    {"advise", "WORK", "Predict tokens per second, and say what to try",
     "WORK --gpu --bandwidth --tflops --sms --cc --memory --cuda-graphs --advisor", advise_help,
     advise_command},
    {"train", "[FILE...] [--out FILE]", "Fit the advisor to measurements",
     "--out --calibrate --advisor --bandwidth --tflops --sms --cc", train_help, train_command},
    {"profile", "WORK", "Time one decoding step, kernel by kernel", "WORK --trace --advisor",
     "The context is 128 unless it is given. It tunes only if --budget or --trials asks.\n\n"
     "Example:\n  kiln profile --model qwen2.5-0.5b --quant q4_k_m --trace step.json",
     profile_command},
    {"export", "WORK --format header|t4", "Write the winners as a C++ header, or the trials for other tools",
     "WORK --format --out --arch --namespace", export_help, export_command},
    {"report", "[WORK] --out FILE.html", "Write one page of results, with plots", "WORK --out --advisor",
     report_help, report_command},
    {"replay", "FILE", "Run the search on a recorded space", "--seeds --prior",
     "FILE is CSV, a Kernel Tuner cache, T4 or KTT's JSON, plain or gzipped. --trials is 100 unless given,\n"
     "and --objective may name any measurement in the file.\n\n"
     "Example:\n  kiln replay convolution-a100.csv.gz --trials 50 --seeds 10",
     replay_command},
    {"cache", "ACTION [PATH...]", "Look after a cache or a bundle", "WORK --out", cache_help, cache_command},
});

}  // namespace

std::span<const Command> commands() { return all; }

}  // namespace kiln::cli
