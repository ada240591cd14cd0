// Holds a plain kernel's parameters against the arguments given for it, and on the host passes those on.
// It is C++11, since a kernel's options may ask for that.
#pragma once

// NOLINTBEGIN(modernize-*)
namespace kiln_source {

enum Kind { pointer, integer, real, other_value };

// Functions, since NVRTC would keep a constant in the binary.
template <class T>
struct KindOf {
  static constexpr Kind get() { return __is_class(T) || __is_union(T) ? other_value : integer; }
};
template <class T>
struct KindOf<T*> {
  static constexpr Kind get() { return pointer; }
};
template <>
struct KindOf<float> {
  static constexpr Kind get() { return real; }
};
template <>
struct KindOf<double> {
  static constexpr Kind get() { return real; }
};

template <int Number, Kind Given, unsigned long Offset, unsigned long Bytes>
struct Argument {
  template <class Parameter>
  struct For {
    static constexpr Kind taken() { return KindOf<Parameter>::get(); }
    static_assert(taken() != pointer || Given == pointer,
                  "the kernel takes a pointer, but is given a scalar");
    static_assert(taken() == pointer || Given != pointer, "the kernel takes a scalar, but is given an array");
    static_assert(taken() != real || Given != integer, "the kernel takes a float, but is given an integer");
    static_assert(taken() != integer || Given != real, "the kernel takes an integer, but is given a float");
    static_assert(sizeof(Parameter) == Bytes, "an argument and the kernel's parameter differ in size");

#if !defined(__CUDACC_RTC__)
    static Parameter from(const void* call) {
      Parameter value;
      __builtin_memcpy(static_cast<void*>(&value), static_cast<const char*>(call) + Offset, sizeof value);
      return value;
    }
#endif
  };
};

template <class... T>
struct List {};

// Pairs each parameter with its argument. Arguments that are left over go unused.
template <class Parameters, class Arguments, class... Pairs>
struct Paired {
  static_assert(sizeof(Parameters) == 0, "the kernel takes more arguments than it is given");
};

template <class P, class... Ps, class A, class... As, class... Pairs>
struct Paired<List<P, Ps...>, List<A, As...>, Pairs...>
    : Paired<List<Ps...>, List<As...>, Pairs..., typename A::template For<P>> {
  static_assert(sizeof(typename A::template For<P>) != 0, "");
};

template <class... As, class... Pairs>
struct Paired<List<>, List<As...>, Pairs...> {
#if !defined(__CUDACC_RTC__)
  template <class Function>
  static void call(Function function, const void* arguments) {
    function(Pairs::from(arguments)...);
  }
#endif
};

template <unsigned long Least, class Parameters, class Arguments>
struct Checked;

template <unsigned long Least, class... Ps, class Arguments>
struct Checked<Least, List<Ps...>, Arguments> : Paired<List<Ps...>, Arguments> {
  static_assert(sizeof...(Ps) >= Least, "the kernel takes fewer arguments than it is given");
};

}  // namespace kiln_source

// For the text after the kernel, where any other name may be a macro.
template <int Number, int Given, unsigned long Offset, unsigned long Bytes>
using KilnArgument = kiln_source::Argument<Number, static_cast<kiln_source::Kind>(Given), Offset, Bytes>;
template <class... T>
using KilnList = kiln_source::List<T...>;
template <unsigned long Least, class Parameters, class Arguments>
using KilnChecked = kiln_source::Checked<Least, Parameters, Arguments>;

template <class Result, class... Ps>
KilnList<Ps...> kiln_parameters_of(Result (*)(Ps...));

#if !defined(__CUDACC_RTC__)
template <class Arguments, class Function>
void kiln_call_with(Function function, const void* call) {
  Arguments::call(function, call);
}
#endif
// NOLINTEND(modernize-*)
