#include "kiln/kiln.h"

#include <algorithm>
#include <limits>
#include <new>
#include <span>

#include "bindings/common/operation.hpp"
#include "bindings/common/settings.hpp"
#include "kiln/pack.hpp"
#include "kiln/request.hpp"
#include "kiln/tuner.hpp"

struct kiln_tuner {
  kiln::Tuner tuner;
};

struct kiln_operation {
  kiln::bindings::Operation operation;
  kiln::Range extent;
};

struct kiln_buffer {
  kiln::Buffer buffer;
};

namespace {

using kiln::Error;
using kiln::ErrorKind;
namespace bindings = kiln::bindings;

thread_local std::string last_error;

kiln_status fail(kiln_status status, const char* message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error.clear();
  }
  return status;
}

kiln_status status_of(ErrorKind kind) {
  if (kind == ErrorKind::invalid_input) return KILN_INVALID_INPUT;
  if (kind == ErrorKind::unavailable) return KILN_UNAVAILABLE;
  if (kind == ErrorKind::bad_variant) return KILN_BAD_VARIANT;
  return kind == ErrorKind::out_of_memory ? KILN_OUT_OF_MEMORY : KILN_FAILED;
}

kiln_status attempt(const auto& work) {
  try {
    work();
    return KILN_OK;
  } catch (const Error& error) {
    return fail(status_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return fail(KILN_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return fail(KILN_FAILED, error.what());
  }
}

template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) throw Error(ErrorKind::invalid_input, std::string(name) + " is null");
  return pointer;
}

template <class T>
std::span<const T> given(const T* items, std::size_t count, const char* name) {
  return {count != 0 ? given(items, name) : items, count};
}

}  // namespace

const char* kiln_version() { return KILN_VERSION; }

const char* kiln_last_error() { return last_error.c_str(); }

kiln_status kiln_tuner_create(const kiln_option* options, size_t count, kiln_warning_handler warn,
                              void* context, kiln_tuner** tuner) {
  return attempt([&] {
    *given(tuner, "tuner") = nullptr;
    bindings::Settings settings;
    for (const kiln_option& option : given(options, count, "options"))
      settings.emplace_back(given(option.name, "an option's name"), given(option.value, "an option's value"));
    kiln::Options parsed = bindings::options_of(settings);
    parsed.log = [warn, context](kiln::LogLevel level, const std::string& message) {
      if (warn != nullptr && level == kiln::LogLevel::warning) warn(message.c_str(), context);
    };
    *tuner = new kiln_tuner{kiln::Tuner(std::move(parsed))};
  });
}

void kiln_tuner_destroy(kiln_tuner* tuner) { delete tuner; }

const char* kiln_tuner_device(const kiln_tuner* tuner) {
  return tuner != nullptr ? tuner->tuner.device().id.c_str() : "";
}

kiln_status kiln_prepare(kiln_tuner* tuner, const char* name, const char* type, const char* fields,
                         kiln_operation** operation) {
  return attempt([&] {
    *given(operation, "operation") = nullptr;
    const kiln::Task task = bindings::task_of(given(name, "name"), given(type, "type"),
                                              bindings::split_settings(given(fields, "fields")));
    const kiln::TunedOperation tuned(given(tuner, "tuner")->tuner.prepare(task), task.problem);
    *operation = new kiln_operation{bindings::Operation(tuned), task.extent};
  });
}

void kiln_operation_destroy(kiln_operation* operation) { delete operation; }

kiln_status kiln_launch(const kiln_operation* operation, int64_t extent, const kiln_argument* arguments,
                        size_t count, void* stream) {
  return attempt([&] {
    const bindings::Operation& launched = given(operation, "operation")->operation;
    bindings::AnyCall call = launched.interface().call;
    for (const kiln_argument& each : given(arguments, count, "arguments")) {
      const bindings::Argument& argument = launched.argument(given(each.name, "an argument's name"));
      if (argument.kind == bindings::Argument::Kind::pointer) {
        if (each.number != 0) launched.refuse(argument.name + " takes a pointer, and was given a number");
        call.set(argument.offset, each.pointer);
      } else {
        if (each.pointer != nullptr)
          launched.refuse(argument.name + " takes a number, and was given a pointer");
        launched.set_number(call, argument, each.number);
      }
    }
    launched.launch(call, extent, stream);
  });
}

size_t kiln_workspace_bytes(const kiln_operation* operation) {
  return operation != nullptr ? operation->operation.prepared().workspace_bytes() : 0;
}

kiln_status kiln_winner_at(const kiln_operation* operation, int64_t extent, kiln_winner* winner) {
  return attempt([&] {
    const bindings::Operation& asked = given(operation, "operation")->operation;
    const std::string& name = asked.interface().extent_name;
    if (extent < operation->extent.min || extent > operation->extent.max)
      asked.refuse(name + "=" + std::to_string(extent) + " is outside the range that was prepared");
    const std::vector<kiln::Result>& results = asked.prepared().results();
    const auto serves = [&](const kiln::Result& result) {
      return std::get<std::int64_t>(std::ranges::find(result.shape, name, &kiln::Field::name)->value) >=
             extent;
    };
    const kiln::Result& result = *std::find_if(results.begin(), results.end() - 1, serves);
    thread_local std::array<std::string, 3> texts;
    texts = {result.kernel, kiln::to_string(result.params), std::string(to_string(result.source))};
    constexpr double none = std::numeric_limits<double>::quiet_NaN();
    *given(winner, "winner") = {texts[0].c_str(), texts[1].c_str(), texts[2].c_str(),
                                result.time_us.value_or(none), result.default_us.value_or(none)};
  });
}

kiln_status kiln_packed_bytes(const char* type, const char* layout, int64_t n, int64_t k, size_t* bytes) {
  return attempt([&] {
    *given(bytes, "bytes") = kiln::packed_bytes(kiln::find_format(given(type, "type")),
                                                bindings::layout_of(given(layout, "layout")), n, k);
  });
}

kiln_status kiln_pack(const char* type, const char* layout, int64_t n, int64_t k, const void* rows,
                      void* packed) {
  return attempt([&] {
    kiln::pack(kiln::find_format(given(type, "type")), bindings::layout_of(given(layout, "layout")), n, k,
               given(rows, "rows"), given(packed, "packed"));
  });
}

kiln_status kiln_buffer_create(const kiln_tuner* tuner, size_t bytes, kiln_buffer** buffer) {
  return attempt([&] {
    *given(buffer, "buffer") = nullptr;
    *buffer = new kiln_buffer{given(tuner, "tuner")->tuner.allocate(bytes)};
  });
}

void kiln_buffer_destroy(kiln_buffer* buffer) { delete buffer; }

void* kiln_buffer_data(const kiln_buffer* buffer) {
  return buffer != nullptr ? buffer->buffer.data() : nullptr;
}

kiln_status kiln_buffer_write(kiln_buffer* buffer, const void* host, size_t bytes) {
  return attempt([&] { given(buffer, "buffer")->buffer.write(given(host, "host"), bytes); });
}

kiln_status kiln_buffer_read(const kiln_buffer* buffer, void* host, size_t bytes) {
  return attempt([&] { given(buffer, "buffer")->buffer.read(given(host, "host"), bytes); });
}
