#include <utility>

#include "jit/model/mapped_file.hpp"
#include "kiln/model.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace kiln {
namespace {

std::string_view gguf_input;

}  // namespace

// In place of the library's: AddressSanitizer sees a read past the end of the input, but not of a mapped
// file.
detail::MappedFile::MappedFile(std::string path) : path_(std::move(path)), bytes_(gguf_input) {}

void detail::MappedFile::refuse(const std::string& why) const {
  throw Error(ErrorKind::invalid_input, path_ + ": " + why);
}

void fuzz::gguf(std::string_view input) {
  gguf_input = input;
  allowing_refusal([&] {
    const GgufFile file("input.gguf");
    const auto whole = std::as_bytes(std::span(input));
    for (const GgufTensor& tensor : file.tensors()) {
      const auto data = tensor.data;
      require(data.empty() || (data.data() >= whole.data() && data.size() <= whole.size() &&
                               data.data() + data.size() <= whole.data() + whole.size()));
    }
    for (const int ranks : {1, 2}) describe_model(file, {.batches = {1, 8}, .tensor_parallel = ranks});
  });
}

}  // namespace kiln
