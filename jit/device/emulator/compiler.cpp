#include "jit/device/emulator/compiler.hpp"

#include "jit/compile/directions.hpp"
#include "jit/compile/host_compiler.hpp"
#include "jit/compile/nvrtc_library.hpp"
#include "jit/compile/plain.hpp"

namespace kiln::detail {
namespace {

class EmulatorCompiler final : public Compiler {
 public:
  explicit EmulatorCompiler(const std::vector<std::string>& flags) : host_(make_host_compiler(flags)) {}

  [[nodiscard]] std::string identity() const override { return host_->identity(); }

  Bytes compile(const std::string& source) override { return compile_as(source, {}); }

  Bytes compile_as(const std::string& source, const Directions& directions) override {
    if (directions.language.value_or(Language::cuda) != Language::cuda)
      return Compiler::compile_as(source, directions);
    Directions own;
    for (const std::string& folder : toolkit_) own.options.push_back("-idirafter" + folder);
    return host_->compile_as(directions.language ? emulated_source(source) : source, own);
  }

 private:
  std::unique_ptr<Compiler> host_;
  std::vector<std::string> toolkit_ = toolkit_includes();
};

}  // namespace

std::unique_ptr<Compiler> make_emulator_compiler(const std::vector<std::string>& flags) {
  return std::make_unique<EmulatorCompiler>(flags);
}

}  // namespace kiln::detail
