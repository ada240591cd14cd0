// Writes small sound inputs for each fuzz target, into FOLDER/TARGET/.
#include <filesystem>

#include "jit/cache/archive.hpp"
#include "jit/cache/manifest_text.hpp"
#include "kiln/files.hpp"
#include "tests/jit/cache/samples.hpp"
#include "tests/support/gguf_writer.hpp"

namespace kiln::test {
namespace {

std::string tiny_model(const std::string& architecture, std::uint32_t version, bool experts) {
  GgufWriter writer;
  writer.version = version;
  writer.text("general.architecture", architecture).integer("general.alignment", 32);
  writer.integer(architecture + ".block_count", 1).integer(architecture + ".embedding_length", 32);
  writer.integer(architecture + ".attention.head_count", 2)
      .integer(architecture + ".attention.head_count_kv", 2);
  writer.integer(architecture + ".context_length", 64).integer("split.count", 1).integer("split.no", 0);
  writer.key("tokenizer.ggml.tokens", 9, writer.array(8, 2) + writer.string("a") + writer.string("bc"));
  writer.key(architecture + ".rope.freq_base", 6, writer.number(1e4F));
  if (experts)
    writer.integer(architecture + ".expert_count", 2).integer(architecture + ".expert_used_count", 1);
  writer.zeros("token_embd.weight", {32, 2}, "q8_0").zeros("blk.0.attn_norm.weight", {32});
  for (const std::string name : {"attn_q", "attn_k", "attn_v", "attn_output"})
    writer.zeros("blk.0." + name + ".weight", {32, 32}, "q4_0");
  for (const std::string name : {"ffn_gate", "ffn_up", "ffn_down"}) {
    if (experts) writer.zeros("blk.0." + name + "_exps.weight", {32, 32, 2}, "q4_0");
    if (!experts) writer.zeros("blk.0." + name + ".weight", {32, 32}, "q4_0");
  }
  return writer.bytes();
}

std::string manifest_of_every_operation() {
  std::string text = std::string(detail::manifest_header) + "\n# a comment\n";
  for (const OperationInfo& info : operations()) {
    Request request{info.name, info.typical_quant, info.small_shape};
    for (const Field& setting : make_task(request).settings) {
      if (std::ranges::count(request.fields, setting.name, &Field::name) == 0)
        request.fields.push_back(setting);
    }
    text += detail::manifest_line(request) + "\n";
  }
  return text + "matmul f32 m=1 n=8 k=8 @kernel=row%5Fdot\n";
}

constexpr auto recordings = std::to_array<std::string_view>({
    "block,unroll,mode,time\n32,1,a,1.5\n64,2,b,0.7\n128,4,a,\n256,1,\"b\",2e-1\n",
    "\xEF\xBB\xBFtitle\r\n\r\nblock;unroll;time (ms)\r\n32;1;1,5\r\n64;2;0,75\r\n",
    R"({"kernel_name": "k", "tune_params_keys": ["x", "y"], "tune_params": {"x": [1, 2], "y": [1]}, "objective": "time",
        "cache": {"1,1": {"x": 1, "y": 1, "time": 1.5, "times": [1.4, 1.6]},
                  "2,1": {"x": 2, "y": 1, "time": "RuntimeFailedConfig"},)",
    R"({"schema_version": "1.0.0", "metadata": {"timeunit": "milliseconds"}, "results": [
        {"configuration": {"x": 1}, "times": {"runtimes": [1.5]}, "invalidity": "correct", "correctness": 1,
         "measurements": [{"name": "time", "value": 1.5, "unit": "ms"}]},
        {"configuration": {"x": 2}, "invalidity": "compile", "correctness": 0, "measurements": []}]})",
    R"({"Metadata": {"TimeUnit": "Microseconds"}, "Results": [
        {"Configuration": [{"Name": "x", "Value": 1, "ValueType": "UnsignedInt"}], "Status": "Ok", "TotalDuration": 3.5,
         "ComputationResults": [{"Duration": 3.5}]},
        {"Configuration": [{"Name": "x", "Value": 2, "ValueType": "UnsignedInt"}], "Status": "CompilationFailed"}]})",
});

void write_seeds(const std::filesystem::path& folder) {
  int count = 0;
  const auto seed = [&](const char* target, const auto& contents) {
    std::filesystem::create_directories(folder / target);
    write_file_atomically(folder / target / ("seed" + std::to_string(++count)),
                          std::as_bytes(std::span(contents)));
  };
  seed("gguf", tiny_model("llama", 3, false));
  seed("gguf", tiny_model("qwen2", 2, false));
  seed("gguf", tiny_model("llama", 3, true));

  const detail::Record record = sample_record();
  seed("entry", detail::encode(record));
  seed("entry",
       detail::seal(detail::EntryKind::record, detail::digest_of(record.key), detail::encode(record)));
  seed("entry", detail::seal(detail::EntryKind::binary, record.binary, sample_binary(record.binary)));

  detail::Record candidate = sample_record(64);
  candidate.key.device.clear();
  const detail::Bundle bundle = bundle_of({record, candidate, candidate});
  seed("bundle", detail::encode(bundle));
  seed("bundle", detail::image_of(bundle));

  seed("manifest", manifest_of_every_operation());
  for (const std::string_view recording : recordings) seed("recording", recording);
}

}  // namespace
}  // namespace kiln::test

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a failure should end it
  if (argc != 2) return 2;
  kiln::test::write_seeds(argv[1]);
}
