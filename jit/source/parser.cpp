// Recursive descent, with Python's precedence.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "jit/formats/text.hpp"
#include "jit/source/expression.hpp"
#include "jit/source/tokens.hpp"
#include "kiln/error.hpp"
#include "kiln/names.hpp"

namespace kiln::detail {
namespace {

using Is = Node::Is;
using enum Operator;

struct Infix {
  std::string_view text;
  Operator op;
  int level;  // a higher one binds more tightly; comparisons have 0
};

constexpr int tightest = 6;
constexpr auto infixes = std::to_array<Infix>({{"==", equal, 0},
                                               {"!=", unequal, 0},
                                               {"<", less, 0},
                                               {"<=", at_most, 0},
                                               {">", greater, 0},
                                               {">=", at_least, 0},
                                               {"in", in, 0},
                                               {"not", not_in, 0},
                                               {"|", bit_or, 1},
                                               {"^", bit_xor, 2},
                                               {"&", bit_and, 3},
                                               {"<<", shift_left, 4},
                                               {">>", shift_right, 4},
                                               {"+", add, 5},
                                               {"-", subtract, 5},
                                               {"*", multiply, 6},
                                               {"/", divide, 6},
                                               {"//", floor_divide, 6},
                                               {"%", modulo, 6}});

template <class... Parts>
Node node_of(Is is, Parts... parts) {
  Node node{is};
  (node.parts.push_back(std::move(parts)), ...);
  return node;
}

Node binary(Node a, Operator op, Node b) {
  Node node = node_of(Is::chain, std::move(a), std::move(b));
  node.links.push_back(op);
  return node;
}

class Parser {
 public:
  Parser(Expression::Tree& tree, std::span<const std::string> names)
      : tree_(tree), names_(names), tokens_(tokens_of(tree.text, tree.constants)) {}

  void run() {
    if (tokens_.size() == 1) throw Undefined{"it is empty"};
    Node root = sequence({}, true);
    bind(root);
    tree_.root = std::move(root);
  }

 private:
  // One more level of the tree, for as long as it lives.
  class Deeper {
   public:
    explicit Deeper(int& depth) : depth_(depth), before_(depth) { again(); }
    Deeper(const Deeper&) = delete;
    Deeper& operator=(const Deeper&) = delete;
    ~Deeper() { depth_ = before_; }

    void again() {
      if (++depth_ > Expression::deepest)
        throw Undefined{fmt::format("it nests deeper than the limit of {}", Expression::deepest)};
    }

   private:
    int& depth_;
    int before_;
  };

  [[nodiscard]] bool sees(std::string_view text) const { return tokens_[at_].text == text; }

  bool takes(std::string_view text) {
    if (!sees(text)) return false;
    if (!text.empty()) ++at_;
    return true;
  }

  [[noreturn]] void unexpected() const {
    throw Undefined{sees({}) ? "it ends too early"
                             : quoted_text(tokens_[at_].text) + " is not expected there"};
  }

  void expect(std::string_view text) {
    if (!takes(text)) unexpected();
  }

  Node expression() {
    const Deeper deeper(depth_);
    Node value = logic(Is::any_of);
    if (!takes("if")) return value;
    Node condition = logic(Is::any_of);
    expect("else");
    return node_of(Is::choice, std::move(value), std::move(condition), expression());
  }

  Node logic(Is is) {
    Node node{is};
    do {
      node.parts.push_back(is == Is::any_of ? logic(Is::all_of) : negation());
    } while (takes(is == Is::any_of ? "or" : "and"));
    return node.parts.size() == 1 ? std::move(node.parts[0]) : std::move(node);
  }

  Node negation() {
    if (!takes("not")) return operation(0);
    const Deeper deeper(depth_);
    return node_of(Is::negation, negation());
  }

  Node operation(int level) {
    Node node{level == 0 ? Is::comparison : Is::chain};
    for (;;) {
      node.parts.push_back(level == tightest ? factor() : operation(level + 1));
      const auto* infix = std::ranges::find(infixes, tokens_[at_].text, &Infix::text);
      if (infix == infixes.end() || infix->level != level) break;
      ++at_;
      if (infix->op == not_in) expect("in");
      node.links.push_back(infix->op);
    }
    return node.links.empty() ? std::move(node.parts[0]) : std::move(node);
  }

  Node factor() {
    if (sees("-") || sees("+") || sees("~")) {
      const Deeper deeper(depth_);
      const char sign = tokens_[at_++].text[0];
      return binary({.value = whole(sign == '~' ? -1 : 0)},
                    sign == '~'   ? bit_xor
                    : sign == '-' ? subtract
                                  : add,
                    factor());
    }
    Node base = indexed(atom());
    if (!takes("**")) return base;
    const Deeper deeper(depth_);
    return binary(std::move(base), power, factor());
  }

  Node indexed(Node list) {
    if (!takes("[")) return list;
    const Deeper deeper(depth_);
    Node node = node_of(Is::index, std::move(list), sees(":") ? Node{Is::list} : expression());
    if (takes(":")) {
      node.is = Is::slice;
      node.parts.push_back(sees("]") ? Node{Is::list} : expression());
    }
    expect("]");
    return indexed(std::move(node));
  }

  Node atom() {
    if (takes("(")) return sequence(")", true);
    if (takes("[")) return sequence("]", false);
    if (takes("{")) return call("set", node_of(Is::list, sequence("}", false)));
    if (takes("True") || takes("true")) return {.value = truth(true)};
    if (takes("False") || takes("false")) return {.value = truth(false)};
    const Token& token = tokens_[at_];
    if (token.kind != Token::Kind::literal && token.kind != Token::Kind::word) unexpected();
    ++at_;
    if (token.kind == Token::Kind::literal) return {.value = token.value};
    if (!takes("(")) return {.is = Is::variable, .slot = at_ - 1};
    Node arguments = sequence(")", false);
    return call(token.text,
                arguments.is == Is::list ? std::move(arguments) : node_of(Is::list, std::move(arguments)));
  }

  static Node call(std::string_view name, Node arguments) {
    const std::string_view bare = name.substr(name.starts_with("math.") ? 5 : 0);
    const auto function = std::ranges::find(functions(), bare, &Function::name);
    if (function == functions().end()) {
      std::string known;
      for (const Function& other : functions()) known += fmt::format(" {}", other.name);
      throw Undefined{
          fmt::format("{} is none of the functions that it may call:{}", quoted_text(name), known)};
    }
    const std::size_t count = arguments.parts.size();
    if (count < function->least_arguments || count > function->most_arguments)
      throw Undefined{fmt::format("{} does not take {} arguments", bare, count)};
    return {.is = Is::call, .parts = std::move(arguments.parts), .function = &*function};
  }

  // A list or a comprehension, up to `closing`. With `groups`, one item with no comma is itself.
  Node sequence(std::string_view closing, bool groups) {
    Node node{Is::list};
    while (!sees(closing)) {
      node.parts.push_back(expression());
      if (node.parts.size() == 1 && sees("for")) add_clauses(node);
      if (node.is == Is::list && takes(",")) {
        groups = false;
      } else {
        break;
      }
    }
    expect(closing);
    return groups && node.parts.size() == 1 ? std::move(node.parts[0]) : std::move(node);
  }

  void add_clauses(Node& node) {
    node.is = Is::comprehension;
    for (Deeper deeper(depth_); sees("for") || sees("if"); deeper.again()) {
      if (takes("if")) {
        node.parts.push_back(logic(Is::any_of));
        continue;
      }
      const std::size_t name = ++at_;
      if (tokens_[name].kind != Token::Kind::word) unexpected();
      ++at_;
      expect("in");
      node.parts.push_back(node_of(Is::loop, logic(Is::any_of)));
      node.parts.back().slot = name;
    }
  }

  // Until now a slot has held the place of its name's token: an element comes before its loops.
  void bind(Node& node) {
    const std::size_t outer = locals_.size();
    if (node.is == Is::variable) look_up(node);
    const bool element_first = node.is == Is::comprehension;
    for (Node& part : std::span(node.parts).subspan(element_first ? 1 : 0)) {
      bind(part);
      if (part.is != Is::loop) continue;
      locals_.push_back(tokens_[part.slot].text);
      part.slot = locals_.size() - 1;
      tree_.locals = std::max(tree_.locals, locals_.size());
    }
    if (element_first) bind(node.parts[0]);
    locals_.resize(outer);
  }

  void look_up(Node& node) const {
    const std::string_view name = tokens_[node.slot].text;
    if (const auto local = std::find(locals_.rbegin(), locals_.rend(), name); local != locals_.rend()) {
      node = {.is = Is::local, .slot = static_cast<std::size_t>(locals_.rend() - local - 1)};
      return;
    }
    node.slot = std::ranges::find(names_, name) - names_.begin();
    if (node.slot < names_.size()) return;
    std::string hint;
    try {
      if (!names_.empty() && name.size() < 100)
        hint = fmt::format("; did you mean '{}'?",
                           names_[match_name(name, {names_.begin(), names_.end()}, "name")]);
    } catch (const Error& error) {
      throw Undefined{error.what()};
    }
    throw Undefined{"unknown name " + quoted_text(name) + hint};
  }

  Expression::Tree& tree_;
  std::span<const std::string> names_;
  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  int depth_ = 0;
  std::vector<std::string_view> locals_;
};

}  // namespace

void parse(Expression::Tree& tree, std::span<const std::string> names) {
  if (tree.text.size() > Expression::longest) throw Undefined{"it is longer than the limit of 1 MiB"};
  Parser(tree, names).run();
}

}  // namespace kiln::detail
