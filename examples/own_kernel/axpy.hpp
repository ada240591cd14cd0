// What the host knows of axpy: the operation, and a policy for each kernel.
#pragma once

#include <kiln/operation.hpp>

#include "axpy_code.hpp"

struct Axpy : kiln::Operation<Axpy, AxpyProblem, AxpyArgs> {
  static constexpr auto name = "axpy";
  static constexpr auto shape = kiln::members<&Problem::n>;
  using Kernels = kiln::Kernels<struct OnGpu, struct OnCpu>;

  static void test_data(const Problem& problem, Data& data) {
    data.args.a = 1.5F;
    data.in<&Args::x>(data.args.m * problem.n);
    data.in_out<&Args::y>(data.args.m * problem.n);
  }
  static void reference(const Problem& problem, const Args& args) {
    for (kiln::i64 i = 0; i < args.m * problem.n; ++i) args.y[i] += args.a * args.x[i];
  }
};

struct OnGpu : kiln::GpuKernel<Axpy, GpuTuning, GpuAxpy> {
  static constexpr auto source = in_header("axpy_code.hpp");
  static constexpr auto axes =
      kiln::make_axes(kiln::axis<&Tuning::block>(64, 128, 256), kiln::axis<&Tuning::unroll>(1, 2, 4));
  template <class Type>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return t.unroll == 1 || t.block * t.unroll <= site.extent * site.problem.n;
  }
  template <class Type>
  static constexpr kiln::Plan plan(const Tuning& t, const Site& site) {
    return launch_of(kiln::ceil_div(site.extent * site.problem.n, t.block * t.unroll), t.block);
  }
};

struct OnCpu : kiln::CpuKernel<Axpy, CpuTuning, CpuAxpy> {
  static constexpr auto source = in_header("axpy_code.hpp");
  static constexpr auto axes = kiln::make_axes(kiln::axis<&Tuning::chunk>(256, 1024, 4096));
};
