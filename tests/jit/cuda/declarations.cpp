// Compiles only if what kiln declares of the driver and NVRTC agrees with the toolkit's headers.
#include <cuda.h>
#include <nvrtc.h>

#include <string_view>
#include <type_traits>

#include "jit/compile/nvrtc_library.hpp"
#include "jit/device/cuda/driver.hpp"

namespace {

using kiln::detail::Nvrtc;
using kiln::detail::cuda::Driver;

// kiln writes an int for each enumeration.
template <class T>
struct Plain {
  using Type = std::conditional_t<std::is_enum_v<T>, int, T>;
};

template <class T>
  requires std::is_enum_v<T> && (sizeof(T) == sizeof(int))
struct Plain<T*> {
  using Type = int*;
};

template <class Result, class... Parameters>
struct Plain<Result(Parameters...)> {
  using Type = typename Plain<Result>::Type (*)(typename Plain<Parameters>::Type...);
};

template <class Ours, class Theirs>
constexpr bool agrees = std::is_same_v<Ours, typename Plain<Theirs>::Type>;

// A name that the header redefines stands for a newer symbol, and dlsym would find an older function.
#define EXPANDED(symbol) #symbol
#define CHECK_DRIVER(member, symbol, ...)                             \
  static_assert(agrees<decltype(Driver::member), decltype(symbol)> && \
                std::string_view(#symbol) == EXPANDED(symbol));
#define CHECK_NVRTC(member, symbol, ...) static_assert(agrees<decltype(Nvrtc::member), decltype(symbol)>);
#define CHECK_CONSTANT(ours, theirs, value) static_assert(kiln::detail::cuda::ours == (theirs));

KILN_DRIVER_FUNCTIONS(CHECK_DRIVER)
KILN_DRIVER_CONSTANTS(CHECK_CONSTANT)
KILN_RTC_FUNCTIONS(CHECK_NVRTC)
CHECK_NVRTC(count_archs, nvrtcGetNumSupportedArchs)
CHECK_NVRTC(get_archs, nvrtcGetSupportedArchs)
static_assert(agrees<decltype(Driver::event_elapsed), decltype(cuEventElapsedTime)>);
#if CUDA_VERSION >= 12080
static_assert(agrees<decltype(Driver::function_load), decltype(cuFuncLoad)>);
static_assert(agrees<decltype(Nvrtc::set_flow_callback), decltype(nvrtcSetFlowCallback)>);
#endif
static_assert(Nvrtc::out_of_memory == NVRTC_ERROR_OUT_OF_MEMORY);
static_assert(Nvrtc::invalid_option == NVRTC_ERROR_INVALID_OPTION);
static_assert(Nvrtc::compilation_failed == NVRTC_ERROR_COMPILATION);
static_assert(Nvrtc::builtins_failed == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE);
static_assert(Nvrtc::internal_error == NVRTC_ERROR_INTERNAL_ERROR);

}  // namespace
