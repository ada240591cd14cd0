#include "jit/operations/built_in/variants/entry.hpp"

namespace kiln::detail {

constinit const BuiltInLists KILN_BUILT_IN = {&built_in_products, &built_in_decoding, &built_in_general};

}  // namespace kiln::detail
