// kiln's C interface, for C99 and later. What is declared here keeps its meaning and layout in every release.
// Every function is safe from many threads, and none throws or prints.
#ifndef KILN_KILN_H
#define KILN_KILN_H

// NOLINTBEGIN(modernize-*)
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum kiln_status {
  KILN_OK = 0,
  KILN_INVALID_INPUT = 1,  // a wrong name, shape, argument or file
  KILN_UNAVAILABLE = 2,    // a device, driver or compiler is missing or too old
  KILN_BAD_VARIANT = 3,    // a variant failed to build, load, launch or match the reference
  KILN_OUT_OF_MEMORY = 4,
  KILN_FAILED = 5
} kiln_status;

const char* kiln_version(void);
// Why this thread's latest failed call failed. It is valid until the next one fails.
const char* kiln_last_error(void);

// Each object may outlive the tuner that made it. A function that fails to make one sets it to null, and
// destroying null does nothing.
typedef struct kiln_tuner kiln_tuner;
typedef struct kiln_operation kiln_operation;
typedef struct kiln_buffer kiln_buffer;

typedef struct kiln_option {
  const char* name;   // as in kiln::Options: "device", "trials"; "bundle" may be repeated
  const char* value;  // "cuda:0", "20", "true"
} kiln_option;

// It may be called from another thread, and must not call kiln.
typedef void (*kiln_warning_handler)(const char* message, void* context);

// `warn` may be null.
kiln_status kiln_tuner_create(const kiln_option* options, size_t count, kiln_warning_handler warn,
                              void* context, kiln_tuner** tuner);
void kiln_tuner_destroy(kiln_tuner* tuner);
// Such as "cpu" or "cuda:0". It lives as long as the tuner.
const char* kiln_tuner_device(const kiln_tuner* tuner);

// Tunes a built-in operation, or loads its winners: "matmul", "q4_k", "m=1..512,n=4096,k=4096".
kiln_status kiln_prepare(kiln_tuner* tuner, const char* name, const char* type, const char* fields,
                         kiln_operation** operation);
// Its launches must have finished.
void kiln_operation_destroy(kiln_operation* operation);

// One argument of a launch, which takes either a pointer or a number.
typedef struct kiln_argument {
  const char* name;
  const void* pointer;  // in the device's memory
  double number;
} kiln_argument;

// Launch only: no allocation, file or synchronization, and no lock except on OpenCL. `extent` is m, or what
// stands in its place. Arguments that are left out keep their defaults. `stream` is the GPU's, or null.
kiln_status kiln_launch(const kiln_operation* operation, int64_t extent, const kiln_argument* arguments,
                        size_t count, void* stream);
// What the argument "workspace" must hold, if you pass one.
size_t kiln_workspace_bytes(const kiln_operation* operation);

// The texts are valid until this thread's next call of kiln_winner_at.
typedef struct kiln_winner {
  const char* kernel;
  const char* params;  // "rows=4 unroll=2"
  const char* source;  // "tuned", "cache", "bundle" or "default"
  double time_us;      // NaN if it was not timed
  double default_us;   // that of the default variant
} kiln_winner;

// The variant that a launch of this extent uses.
kiln_status kiln_winner_at(const kiln_operation* operation, int64_t extent, kiln_winner* winner);

// Converts n x k weights from GGUF rows to a layout, "gguf" or "rows16". Both are in the host's memory.
kiln_status kiln_packed_bytes(const char* type, const char* layout, int64_t n, int64_t k, size_t* bytes);
kiln_status kiln_pack(const char* type, const char* layout, int64_t n, int64_t k, const void* rows,
                      void* packed);

// Memory on the tuner's device, for callers with no allocator of their own. Copies wait for the default
// stream.
kiln_status kiln_buffer_create(const kiln_tuner* tuner, size_t bytes, kiln_buffer** buffer);
void kiln_buffer_destroy(kiln_buffer* buffer);
void* kiln_buffer_data(const kiln_buffer* buffer);
kiln_status kiln_buffer_write(kiln_buffer* buffer, const void* host, size_t bytes);
kiln_status kiln_buffer_read(const kiln_buffer* buffer, void* host, size_t bytes);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)

#endif
