#include "bindings/ggml/kernels.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "bindings/ggml/report.hpp"
#include "kiln/cache.hpp"
#include "kiln/request.hpp"
#include "kiln/tuner.hpp"

namespace kiln::ggml {
namespace {

using Key = std::tuple<Product, std::int64_t, int>;  // with the top of m's bucket, and the threads

thread_local const Team* this_team = nullptr;

// Each of ggml's threads makes the whole launch, and here runs its own share of the stages. As they are all
// awake anyway, even a small product uses every one; a stage is right for any count.
class TeamExecutor final : public Executor {
 public:
  void run(std::span<const CpuStage> stages, const void* call, int /*threads*/) override {
    const Team& team = *this_team;
    for (const CpuStage& stage : stages) {
      if (&stage != stages.data()) team.wait_for_all();
      stage(call, team.thread, team.threads);
    }
  }
};

std::int64_t top_of_bucket(std::int64_t m) {
  for (const std::int64_t top : {1, 2, 4, 8, 32, 128}) {
    if (m <= top) return top;
  }
  return most_rows;
}

Task task_for(const Product& product, std::int64_t top) {
  Request request{product.experts == 0 ? "matmul" : "matmul_id",
                  std::string(format_of_gguf_type(product.type)->name),
                  {{"m", top}, {"n", product.n}, {"k", product.k}, {"layout", "rows16"}}};
  if (product.experts != 0) {
    request.fields.insert(request.fields.end(), {{"experts", product.experts},
                                                 {"used", product.used},
                                                 {"x_per_expert", std::int64_t{product.x_per_expert}}});
  }
  // The kernels that keep x exact are never faster, and would take half of a short search's time.
  request.kernels = {product.experts == 0 ? "int8_tile" : "grouped_int8_tile"};
  return make_task(request);
}

std::string manifest_file() {
  if (const char* file = std::getenv("KILN_GGML_MANIFEST")) return file;
  const std::string folder = default_cache_folder();
  return folder.empty() ? "" : folder + "/llama.manifest";
}

std::string shell_word(const std::string& text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + "'";
}

Options options_for(int threads) {
  return {.device = "cpu",
          .compile = false,
          .tune = false,
          .threads = threads,
          .executor = std::make_shared<TeamExecutor>(),
          .worker = ""};
}

Options with_no_cache(Options options) {
  options.cache = "";
  return options;
}

// The numbers of threads that the cache has records for.
std::set<int> tuned_thread_counts() {
  std::set<int> found;
  const std::string folder = default_cache_folder();
  if (folder.empty()) return found;
  try {
    for (const CacheRecord& record : list_cache(folder)) {
      const std::size_t count = record.device.rfind(" x ");
      if (record.backend == "cpu" && count != std::string::npos)
        found.insert(std::stoi(record.device.substr(count + 3)));
    }
  } catch (const std::exception& error) {
    say(std::string("cannot use the cache: ") + error.what());
  }
  return found;
}

class Kernels {
 public:
  const Kernel& find(const Key& key, bool of_a_model) {
    const std::scoped_lock lock(mutex_);
    if (const auto known = kernels_.find(key); known != kernels_.end()) return known->second;
    const auto& [product, top, threads] = key;
    Task task = task_for(product, top);
    task.extent.min = top > 8 ? top / 4 + 1 : top / 2 + 1;
    std::optional<AnyPrepared> tuned = stored(task, threads);
    if (!tuned && of_a_model) record(product, threads);
    const AnyPrepared any = tuned ? *tuned : defaults_.prepare(task);
    const TunedOperation typed{any, task.problem};
    Kernel kernel{product.experts == 0 ? decltype(Kernel::prepared)(typed.as<MatMulSignature>())
                                       : typed.as<MatMulIdSignature>(),
                  any.workspace_bytes(), tuned.has_value()};
    return kernels_.emplace(key, std::move(kernel)).first->second;
  }

 private:
  std::optional<AnyPrepared> stored(const Task& task, int threads) {
    std::vector<int> nearest(thread_counts_.begin(), thread_counts_.end());
    std::ranges::stable_sort(nearest, {},
                             [&](int count) { return std::abs(std::log(1.0 * count / threads)); });
    for (const int count : nearest) {
      try {
        Tuner& tuner = tuners_.try_emplace(count, options_for(count)).first->second;
        if (tuner.explain(task).front().served) return tuner.prepare(task);
      } catch (const Error& error) {
        say(std::string("cannot use a stored variant: ") + error.what());
      }
    }
    return std::nullopt;
  }

  // Every bucket is listed, since the next prompt may have any length.
  void record(const Product& product, int threads) {
    if (!recorded_.insert(product).second) return;
    const std::string file = manifest_file();
    if (!recorder_) {
      std::error_code ignored;
      if (!file.empty() &&
          std::filesystem::create_directories(std::filesystem::path(file).parent_path(), ignored))
        std::filesystem::permissions(std::filesystem::path(file).parent_path(),
                                     std::filesystem::perms::owner_all, ignored);
      Options options = with_no_cache(options_for(1));
      options.manifest = file;
      options.log = [warned = false](LogLevel /*level*/, const std::string& message) mutable {
        if (message.find("manifest") != std::string::npos && !std::exchange(warned, true)) say(message);
      };
      recorder_.emplace(options);
      say("some products are not tuned, and run slower default variants. To tune them, run kiln's "
          "tools/llama-setup" +
          (file.empty() ? ""
                        : ", or: kiln tune " + shell_word(file) + " --device cpu --threads " +
                              std::to_string(threads)));
    }
    Task task = task_for(product, most_rows);
    task.extent.min = 1;
    recorder_->prepare(task);
  }

  std::mutex mutex_;
  std::map<Key, Kernel> kernels_;
  std::set<int> thread_counts_ = tuned_thread_counts();
  std::map<int, Tuner> tuners_;
  Tuner defaults_{with_no_cache(options_for(1))};
  std::optional<Tuner> recorder_;
  std::set<Product> recorded_;
};

template <class Signature>
void launch_on(const Kernel& kernel, const typename Signature::Args& args, const Team& team) {
  this_team = &team;
  std::get<Prepared<Signature>>(kernel.prepared)(args, nullptr, {team.workspace, kernel.workspace_bytes});
}

}  // namespace

void Kernel::launch(const MatMulArgs& args, const Team& team) const {
  launch_on<MatMulSignature>(*this, args, team);
}

void Kernel::launch(const MatMulIdArgs& args, const Team& team) const {
  launch_on<MatMulIdSignature>(*this, args, team);
}

const Kernel& kernel_for(const Product& product, std::int64_t m, int threads, bool of_a_model) {
  // It is never destroyed: a program may still be computing on another thread when it exits.
  static Kernels& kernels = *new Kernels;
  thread_local std::map<Key, const Kernel*> met;
  const Key key{product, top_of_bucket(m), threads};
  const Kernel*& kernel = met[key];
  if (kernel == nullptr) kernel = &kernels.find(key, of_a_model);
  return *kernel;
}

}  // namespace kiln::ggml
