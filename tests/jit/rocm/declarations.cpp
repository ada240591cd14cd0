// Compiles only if what kiln declares of HIP and hipRTC agrees with AMD's headers.
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <cstddef>
#include <tuple>
#include <type_traits>

#include "jit/compile/rtc.hpp"
#include "jit/device/rocm/runtime.hpp"

namespace {

namespace cuda = kiln::detail::cuda;
namespace rocm = kiln::detail::rocm;
using kiln::detail::Rtc;

// What a type is to a call: kiln writes an int for each enumeration, and CUDA's types for handles and
// addresses.
template <class T>
struct Plain {
  using Type = T;
};

template <class T>
  requires std::is_enum_v<T> && (sizeof(T) == sizeof(int))
struct Plain<T> {
  using Type = int;
};

template <class T>
using PlainOf = typename Plain<std::remove_const_t<T>>::Type;

template <class T>
struct Plain<T*> {
  using Type = PlainOf<T>*;
};

template <class Result, class... Parameters>
struct Plain<Result(Parameters...)> {
  using Type = std::tuple<PlainOf<Result>, PlainOf<Parameters>...>;
};

#define SAME_AS(theirs, ours)                                   \
  template <>                                                   \
  struct Plain<theirs> {                                        \
    using Type = ours; /* NOLINT(bugprone-macro-parentheses) */ \
  };

SAME_AS(void*, cuda::Address)
SAME_AS(const void*, cuda::Address)
SAME_AS(hipStream_t, CUstream_st*)
SAME_AS(hipEvent_t, CUevent_st*)
SAME_AS(hipModule_t, CUmod_st*)
SAME_AS(hipFunction_t, CUfunc_st*)
SAME_AS(hiprtcProgram, _nvrtcProgram*)
SAME_AS(hipDeviceProp_t, rocm::Properties)

template <class Ours, class Theirs>
constexpr bool agrees = std::is_same_v<PlainOf<Ours>, PlainOf<Theirs>>;

#if HIP_VERSION_MAJOR >= 6
static_assert(sizeof(rocm::Properties) == sizeof(hipDeviceProp_tR0600));
static_assert(alignof(rocm::Properties) == alignof(hipDeviceProp_tR0600));
static_assert(offsetof(rocm::Properties, architecture) == offsetof(hipDeviceProp_tR0600, gcnArchName));
#else
// Debian 12's headers are older than these two.
#define hipGetDevicePropertiesR0600 hipGetDeviceProperties
#define hipLaunchHostFunc (*cuda::Driver{}.call_on_host)
#endif

// The cast picks the C function from among its C++ overloads.
#define hipMalloc static_cast<hipError_t (&)(void**, std::size_t)>(hipMalloc)

#define CHECK_FUNCTION(member, symbol) \
  static_assert(agrees<decltype(cuda::Driver::member), decltype(&(symbol))>);
#define CHECK_OWN(member, symbol, ...) \
  static_assert(agrees<std::add_pointer_t<__VA_ARGS__>, decltype(&(symbol))>);
#define CHECK_RTC(member, nvrtc, symbol, ...) \
  static_assert(agrees<decltype(Rtc::member), decltype(&(symbol))>);
#define CHECK_STATUS(ours, theirs) static_assert(cuda::ours == (theirs));
#define CHECK_CONSTANT(ours, theirs, value) static_assert(rocm::ours == (theirs));

KILN_HIP_FUNCTIONS(CHECK_FUNCTION)
KILN_HIP_OWN_FUNCTIONS(CHECK_OWN)
KILN_RTC_FUNCTIONS(CHECK_RTC)
CHECK_RTC(add_name, none, hiprtcAddNameExpression)
CHECK_RTC(lowered_name, none, hiprtcGetLoweredName)
KILN_HIP_STATUSES(CHECK_STATUS)
KILN_HIP_CONSTANTS(CHECK_CONSTANT)
static_assert(cuda::stream_non_blocking == hipStreamNonBlocking);
static_assert(cuda::capture_relaxed == hipStreamCaptureModeRelaxed);
static_assert(Rtc::out_of_memory == HIPRTC_ERROR_OUT_OF_MEMORY);
static_assert(Rtc::invalid_option == HIPRTC_ERROR_INVALID_OPTION);
static_assert(Rtc::compilation_failed == HIPRTC_ERROR_COMPILATION);
static_assert(Rtc::builtins_failed == HIPRTC_ERROR_BUILTIN_OPERATION_FAILURE);
static_assert(Rtc::internal_error == HIPRTC_ERROR_INTERNAL_ERROR);

}  // namespace
