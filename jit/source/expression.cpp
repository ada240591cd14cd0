#include "jit/source/expression.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "jit/formats/text.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

using Is = Node::Is;

class Evaluation {
 public:
  Evaluation(std::span<const Datum> values, std::size_t locals, Arena& arena)
      : values_(values), locals_(locals), arena_(arena) {}

  Datum of(const Node& node) {
    arena_.spend(1);
    if (node.is == Is::variable) return values_[node.slot];
    return node.is == Is::constant ? node.value : of_compound(node);
  }

 private:
  Datum of_compound(const Node& node) {
    const std::vector<Node>& parts = node.parts;
    switch (node.is) {
      case Is::local:
        return locals_[node.slot];
      case Is::list:
        return arena_.keep(each(parts));
      case Is::call:
        return node.function->call(each(parts), arena_);
      case Is::index:
        return element(node);
      case Is::slice:
        return slice(node);
      case Is::chain:
        return chain(node);
      case Is::comparison:
        return truth(comparison(node));
      case Is::all_of:
        return first_that_is(false, parts);
      case Is::any_of:
        return first_that_is(true, parts);
      case Is::negation:
        return truth(!of(parts[0]).is_true());
      case Is::choice:
        return of(parts[of(parts[1]).is_true() ? 0 : 2]);
      default: {
        Datum::List made;
        collect(parts, 1, made);
        return arena_.keep(std::move(made));
      }
    }
  }

  Datum::List each(const std::vector<Node>& parts) {
    Datum::List list;
    list.reserve(parts.size());
    for (const Node& part : parts) list.push_back(of(part));
    return list;
  }

  Datum element(const Node& node) {
    const Datum::List& list = of(node.parts[0]).as_list();
    const std::int64_t index = of(node.parts[1]).as_whole();
    if (index < -std::ssize(list) || index >= std::ssize(list))
      throw Undefined{fmt::format("a list of {} has no element {}", list.size(), index)};
    return list[index < 0 ? index + std::ssize(list) : index];
  }

  Datum slice(const Node& node) {
    const Datum::List& list = of(node.parts[0]).as_list();
    const auto end = [&](const Node& part, std::int64_t otherwise) {
      const std::int64_t given = part.is == Is::list && part.parts.empty() ? otherwise : of(part).as_whole();
      return std::clamp<std::int64_t>(given < 0 ? given + std::ssize(list) : given, 0, std::ssize(list));
    };
    const std::int64_t start = end(node.parts[1], 0);
    const std::int64_t stop = std::max(start, end(node.parts[2], std::ssize(list)));
    arena_.spend(stop - start);
    return arena_.keep(Datum::List(list.begin() + start, list.begin() + stop));
  }

  Datum chain(const Node& node) {
    Datum result = of(node.parts[0]);
    for (std::size_t i = 0; i < node.links.size(); ++i)
      result = calculate(node.links[i], result, of(node.parts[i + 1]), arena_);
    return result;
  }

  bool comparison(const Node& node) {
    Datum left = of(node.parts[0]);
    for (std::size_t i = 0; i < node.links.size(); ++i) {
      const Datum right = of(node.parts[i + 1]);
      if (!holds(node.links[i], left, right, arena_)) return false;
      left = right;
    }
    return true;
  }

  // Or else the last.
  Datum first_that_is(bool wanted, const std::vector<Node>& parts) {
    Datum result;
    for (const Node& part : parts) {
      result = of(part);
      if (result.is_true() == wanted) break;
    }
    return result;
  }

  void collect(const std::vector<Node>& parts, std::size_t clause, Datum::List& made) {
    if (clause == parts.size()) {
      made.push_back(of(parts[0]));
    } else if (parts[clause].is != Is::loop) {
      if (of(parts[clause]).is_true()) collect(parts, clause + 1, made);
    } else {
      for (const Datum item : of(parts[clause].parts[0]).as_list()) {
        arena_.spend(1);
        locals_[parts[clause].slot] = item;
        collect(parts, clause + 1, made);
      }
    }
  }

  std::span<const Datum> values_;
  Datum::List locals_;
  Arena& arena_;
};

void add_variables(const Node& node, std::set<std::size_t>& found) {
  if (node.is == Is::variable) found.insert(node.slot);
  for (const Node& part : node.parts) add_variables(part, found);
}

}  // namespace

Expression::Expression(std::string_view text, std::span<const std::string> names) {
  const auto tree = std::make_shared<Tree>(Tree{std::string(text)});
  tree_ = tree;
  root_ = &tree->root;
  try {
    parse(*tree, names);
  } catch (const Undefined& undefined) {
    refuse(undefined);
  }
}

Datum Expression::value(std::span<const Datum> values, Arena& arena) const {
  return Evaluation(values, tree_->locals, arena).of(*root_);
}

void Expression::refuse(const Undefined& undefined, std::span<const std::string> names,
                        std::span<const Datum> values) const {
  std::string with;
  for (const std::size_t i : variables()) {
    if (i < values.size() && values[i].kind != Datum::Kind::list)
      with += fmt::format("{} {}={}", with.empty() ? " with" : "", names[i], text_of(values[i]));
  }
  throw Error(ErrorKind::invalid_input,
              fmt::format("the expression {}{}: {}", quoted_text(tree_->text), with, undefined.why));
}

std::vector<std::size_t> Expression::variables() const {
  std::set<std::size_t> found;
  add_variables(*root_, found);
  return {found.begin(), found.end()};
}

std::vector<Expression> Expression::terms() const {
  if (root_->is != Is::all_of) return {*this};
  std::vector<Expression> found(root_->parts.size(), *this);
  for (std::size_t i = 0; i < found.size(); ++i) found[i].root_ = &root_->parts[i];
  return found;
}

}  // namespace kiln::detail
