// The built-in operations, instantiated once for every built-in quant type.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "jit/operations/from_fields.hpp"
#include "kiln/quants.hpp"
#include "kiln/request.hpp"

namespace kiln::detail {

struct RegisteredOperation {
  OperationInfo info;
  std::map<std::string_view, Task (*)(const Fields&)> by_quant;
};

template <template <class> class Op, class Quants = decltype(built_in_quants)>
RegisteredOperation register_operation(OperationInfo info, const Quants& quants = built_in_quants) {
  RegisteredOperation operation{std::move(info), {}};
  hana::for_each(quants, [&](auto type) {
    using Quant = typename decltype(type)::type;
    operation.by_quant[Quant::name] = [](const Fields& fields) {
      return make_task<Op<Quant>>(problem_from<typename Op<Quant>::Signature>(fields));
    };
  });
  return operation;
}

// Each is in a file of its own under registered/, so that they compile in parallel.
RegisteredOperation registered_matmul();
RegisteredOperation registered_attention();
RegisteredOperation registered_rope_append();
RegisteredOperation registered_rmsnorm();
RegisteredOperation registered_rmsnorm_matmul();
RegisteredOperation registered_qkv();
RegisteredOperation registered_swiglu();
RegisteredOperation registered_matmul_id();
RegisteredOperation registered_convolution();
RegisteredOperation registered_prefill_attention();
RegisteredOperation registered_softmax();
RegisteredOperation registered_layernorm();
RegisteredOperation registered_elementwise();
RegisteredOperation registered_reduction();
RegisteredOperation registered_transpose();

}  // namespace kiln::detail
