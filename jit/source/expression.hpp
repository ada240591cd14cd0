// An expression in a subset of Python. It is parsed into a tree, and can reach nothing but the values given.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/source/functions.hpp"

namespace kiln::detail {

struct Node {
  enum class Is : std::uint8_t {
    constant,
    variable,  // of the caller's
    local,     // of a comprehension
    list,
    call,
    index,
    slice,  // the list, the start, the stop; an end that is left out is an empty list node
    chain,  // operands, with `links` between them
    comparison,
    all_of,
    any_of,
    negation,
    choice,         // the value, the condition, the other value
    comprehension,  // the element, then loops and conditions
    loop,           // sets a local to each element of its one part
  };

  Is is = Is::constant;
  std::vector<Node> parts = {};
  std::vector<Operator> links = {};
  Datum value = {};
  std::size_t slot = 0;
  const Function* function = nullptr;
};

class Expression {
 public:
  static constexpr std::size_t longest = 1 << 20;
  static constexpr int deepest = 64;

  // `names` are those of the values that it will be given. Throws invalid_input, quoting the text.
  Expression(std::string_view text, std::span<const std::string> names);

  // Throws Undefined.
  [[nodiscard]] Datum value(std::span<const Datum> values, Arena& arena) const;
  // Throws invalid_input, with the text and the values that it uses.
  [[noreturn]] void refuse(const Undefined& undefined, std::span<const std::string> names = {},
                           std::span<const Datum> values = {}) const;

  // The places of the names that it uses, sorted.
  [[nodiscard]] std::vector<std::size_t> variables() const;
  // Those of which it is the `and`, or else itself.
  [[nodiscard]] std::vector<Expression> terms() const;

  struct Tree {
    std::string text;
    Node root = {};
    Arena constants = {};
    std::size_t locals = 0;
  };

 private:
  std::shared_ptr<const Tree> tree_;
  const Node* root_;
};

// Fills in a tree that has its text. Throws Undefined.
void parse(Expression::Tree& tree, std::span<const std::string> names);

}  // namespace kiln::detail
