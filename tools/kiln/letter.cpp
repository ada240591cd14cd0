#include "tools/kiln/letter.hpp"

#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

namespace kiln {

// cereal finds these by their argument's namespace.
// NOLINTBEGIN(misc-use-anonymous-namespace)
template <class Archive>
static void serialize(Archive& archive, Field& field) {
  archive(field.name, field.value);
}

template <class Archive>
static void serialize(Archive& archive, Measurement& measurement) {
  archive(measurement.name, measurement.value);
}

template <class Archive>
static void serialize(Archive& archive, Request& request) {
  archive(request.op, request.quant, request.fields, request.kernels);
}

template <class Archive>
static void serialize(Archive& archive, Result& result) {
  archive(result.op, result.quant, result.shape, result.settings, result.kernel, result.params,
          result.time_us, result.default_us, result.nmse, result.trials, result.source, result.bytes,
          result.flops, result.measurements, result.notes, result.block_size, result.threads_per_block,
          result.uses_shared_memory, result.unroll_factor, result.vector_width, result.grid_size);
}

namespace cli {

template <class Archive>
static void serialize(Archive& archive, Order& order) {
  archive(order.request, order.arch, order.known);
}

template <class Archive>
static void serialize(Archive& archive, Letter& letter) {
  RankInfo& member = letter.member;
  archive(member.command, member.host, member.device, member.seat, member.model, member.kind, letter.order,
          letter.outcome.bundle, letter.outcome.results, letter.outcome.compiled, letter.notes,
          letter.error_kind, letter.error);
}
// NOLINTEND(misc-use-anonymous-namespace)

constexpr std::string_view letterhead = "kiln " KILN_VERSION "\n";

std::string write_letter(const Letter& letter) {
  std::ostringstream text;
  text << letterhead;
  cereal::PortableBinaryOutputArchive archive(text);
  archive(letter);
  return text.str();
}

Letter read_letter(const std::string& text) {
  if (!text.starts_with(letterhead))
    throw Error(ErrorKind::failed, "the ranks run different versions of kiln; this one is " KILN_VERSION);
  std::istringstream stream(text.substr(letterhead.size()));
  cereal::PortableBinaryInputArchive archive(stream);
  Letter letter;
  archive(letter);
  return letter;
}

}  // namespace cli
}  // namespace kiln
