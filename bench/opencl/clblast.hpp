// CLBlast's F32 products, through its C interface, in a context of their own on one device.
#pragma once

#include <dlfcn.h>

#include <memory>
#include <string>
#include <vector>

#include "bench/ops/case.hpp"
#include "jit/device/opencl/context.hpp"

namespace kiln::bench::opencl {

namespace cl = detail::opencl;

// y[m, n] = x[m, k] times the transpose of weights[n, k]
struct Product {
  cl::Size m;
  cl::Size n;
  cl::Size k;
};

class ClBlast {
 public:
  explicit ClBlast(const cl::Detected& device) : context_(device) {}

  // It must not outlive this.
  ops::Entrant entrant(Product size, const ops::Floats& x, const ops::Floats& weights, bool as_gemv) {
    const Memory y = copy_of(ops::Floats::random(static_cast<std::int64_t>(size.m * size.n), 3));
    const auto run = [=, this, a = copy_of(x), b = copy_of(weights)] {
      const auto [m, n, k] = size;
      _cl_command_queue* queue = context_.callers().handle.get();
      cl::check(as_gemv ? gemv_(row_major, as_it_is, n, k, 1, b.get(), 0, k, a.get(), 0, 1, 0, y.get(), 0, 1,
                                &queue, nullptr)
                        : gemm_(row_major, as_it_is, transposed, m, n, k, 1, a.get(), 0, k, b.get(), 0, k, 0,
                                y.get(), 0, n, &queue, nullptr),
                "run CLBlast");
      cl::check(context_.api().finish(queue), "wait for CLBlast");
    };
    const auto output = [=, this] {
      std::vector<float> values(size.m * size.n);
      cl::check(read_(context_.callers().handle.get(), y.get(), 1, 0, values.size() * sizeof(float),
                      values.data(), 0, nullptr, nullptr),
                "read CLBlast's result");
      return values;
    };
    return {as_gemv ? "CLBlast sgemv" : "CLBlast sgemm", run, output};
  }

 private:
  using Size = cl::Size;
  using Memory = std::shared_ptr<void>;  // a cl_mem

  static constexpr int row_major = 101;
  static constexpr int as_it_is = 111;
  static constexpr int transposed = 112;
  static constexpr cl::Bits copy_from_host = 32;

  // Of CLBlast, or of the loader that it is linked with.
  template <class Function>
  static Function* symbol(const char* name) {
    static void* const library = dlopen("libclblast.so.1", RTLD_NOW | RTLD_LOCAL);
    void* found = library != nullptr ? dlsym(library, name) : nullptr;
    if (found == nullptr)
      throw Error(ErrorKind::unavailable,
                  std::string("no libclblast.so.1 has ") + name + "; install CLBlast");
    return reinterpret_cast<Function*>(found);
  }

  Memory copy_of(const ops::Floats& values) {
    int status = 0;
    void* memory =
        create_(context_.handle(), copy_from_host, values.span().size_bytes(), values.data(), &status);
    cl::check(status, "allocate a buffer for CLBlast");
    return {memory, release_};
  }

  using Gemm = int(int, int, int, Size, Size, Size, float, void*, Size, Size, void*, Size, Size, float, void*,
                   Size, Size, _cl_command_queue**, _cl_event**);
  using Gemv = int(int, int, Size, Size, float, void*, Size, Size, void*, Size, Size, float, void*, Size,
                   Size, _cl_command_queue**, _cl_event**);
  using Create = void*(_cl_context*, cl::Bits, Size, void*, int*);
  using Read = int(_cl_command_queue*, void*, unsigned, Size, Size, void*, KILN_CL_EVENTS);
  using Release = int(void*);

  Gemm* gemm_ = symbol<Gemm>("CLBlastSgemm");
  Gemv* gemv_ = symbol<Gemv>("CLBlastSgemv");
  Create* create_ = symbol<Create>("clCreateBuffer");
  Read* read_ = symbol<Read>("clEnqueueReadBuffer");
  Release* release_ = symbol<Release>("clReleaseMemObject");
  cl::Context context_;
};

}  // namespace kiln::bench::opencl
