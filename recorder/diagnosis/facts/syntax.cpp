#include "recorder/diagnosis/facts/syntax.h"

#include <algorithm>

namespace unspool {
namespace {

std::vector<const SyntaxNode*> nodesUnder(const SyntaxNode& top, bool with_blocks) {
    std::vector<const SyntaxNode*> found;
    for (std::vector<const SyntaxNode*> left{&top}; !left.empty();) {
        const auto* node = found.emplace_back(left.back());
        left.pop_back();
        std::copy_if(node->parts.rbegin(), node->parts.rend(), back_inserter(left),
                     [&](const SyntaxNode* each) { return with_blocks || !each->isStatement(); });
    }
    return found;
}

bool isBoundHere(const SyntaxNode& name) {
    const auto* node = &name;
    while (node->parent->is(Syntax::collection) || node->parent->is(Syntax::starred)) node = node->parent;
    const auto& outer = *node->parent;
    if (outer.is(Syntax::assignment) || outer.is(Syntax::named, ":=")) return node != outer.parts.back();
    if (outer.is(Syntax::named)) return node == outer.parts.back();
    return (outer.is(Syntax::for_) || outer.is(Syntax::clause, "for")) && node == outer.part(0);
}

}  // namespace

const SyntaxNode* SyntaxNode::statement() const {
    const auto* node = this;
    while (node != nullptr && !node->isStatement()) node = node->parent;
    return node;
}

const SyntaxNode* SyntaxNode::inside(Syntax outer) const {
    const auto* node = parent;
    while (node != nullptr && !node->is(outer)) node = node->parent;
    return node;
}

std::vector<const SyntaxNode*> SyntaxNode::all() const {
    return nodesUnder(*this, true);
}

std::vector<const SyntaxNode*> SyntaxNode::header() const {
    return nodesUnder(*this, false);
}

std::string_view SyntaxNode::lastName() const {
    const auto& named = is(Syntax::call) ? *parts.front() : *this;
    return named.is(Syntax::name) || named.is(Syntax::attribute) ? std::string_view(named.text) : "";
}

const SyntaxNode* SyntaxNode::argument(std::string_view keyword, std::size_t position) const {
    if (!is(Syntax::call)) return nullptr;
    for (const auto* each : parts) {
        if (each->is(Syntax::keyword, keyword)) return each->part(0);
    }
    if (position >= parts.size() - 1) return nullptr;
    const auto is_plain = [](const SyntaxNode* each) {
        return !each->is(Syntax::keyword) && !each->is(Syntax::starred);
    };
    const auto* const* first = parts.data() + 1;
    return std::all_of(first, first + position + 1, is_plain) ? first[position] : nullptr;
}

SyntaxTree::SyntaxTree(std::vector<std::string> lines) : lines_(std::move(lines)) {
    std::string source;
    for (const auto& each : lines_) source.append(each).push_back('\n');
    parsePython(source, nodes_);
    for (const auto& each : nodes_) {
        const bool defines = each.is(Syntax::function) || each.is(Syntax::class_);
        const bool is_member = defines && each.parent->parent != nullptr && each.parent->parent->is(Syntax::class_);
        if ((defines && !is_member) || each.is(Syntax::binding) || each.is(Syntax::parameter) ||
            (each.is(Syntax::name) && isBoundHere(each)))
            binders_.emplace(each.text.substr(std::min(each.text.find_first_not_of('*'), each.text.size())), &each);
    }
}

const SyntaxNode& SyntaxTree::nodeAt(const Span& span) const {
    const auto* node = &root();
    while (true) {
        const auto inner = std::ranges::partition_point(
            node->parts, [&](const SyntaxNode* each) { return each->span.end() < span.end(); });
        if (inner == node->parts.end() || !(*inner)->span.holds(span)) return *node;
        node = *inner;
    }
}

const SyntaxNode* SyntaxTree::statementAt(int line) const {
    if (line < 1 || line > std::ssize(lines_)) return nullptr;
    const auto start = lines_[static_cast<std::size_t>(line) - 1].find_first_not_of(" \t");
    if (start == std::string::npos) return nullptr;
    return nodeAt({line, static_cast<int>(start), line, static_cast<int>(start) + 1}).statement();
}

std::string SyntaxTree::textOf(const Span& span) const {
    std::string text;
    for (int number = std::max(span.line, 1); number <= span.end_line && number <= std::ssize(lines_); ++number) {
        std::string_view line = lines_[static_cast<std::size_t>(number) - 1];
        if (number == span.end_line) line = line.substr(0, static_cast<std::size_t>(span.end_column));
        if (number == span.line) line.remove_prefix(std::min(static_cast<std::size_t>(span.column), line.size()));
        text.append(line).append(number == span.end_line ? "" : "\n");
    }
    return text;
}

std::string SyntaxTree::resolved(const SyntaxNode& node) const {
    constexpr int most_aliases = 4;
    std::string rest;
    const auto* first = node.is(Syntax::call) ? node.part(0) : &node;
    for (int aliases = 0; aliases < most_aliases; ++aliases) {
        for (; first->is(Syntax::attribute); first = first->part(0)) rest.insert(0, "." + first->text);
        if (!first->is(Syntax::name)) return {};
        const SyntaxNode* nearest = nullptr;
        for (auto [each, last] = binders_.equal_range(first->text); each != last; ++each) {
            const auto* scope = each->second->inside(Syntax::function);
            if (scope == nullptr ? nearest == nullptr : scope->span.holds(first->span)) nearest = each->second;
        }
        if (nearest == nullptr) return first->text + rest;
        if (nearest->is(Syntax::binding)) return nearest->part(0)->text + rest;
        // `compiled = functools.partial(torch.compile, …)` stands for what it wraps.
        const auto* value = nearest->parent->is(Syntax::assignment) ? nearest->parent->parts.back() : nearest;
        if (!value->is(Syntax::call) || value->lastName() != "partial" || value->part(1) == nullptr) return {};
        first = value->part(1);
    }
    return {};
}

bool SyntaxTree::imports(std::string_view module, int line) const {
    const auto [first, last] = binders_.equal_range(module);
    return std::any_of(first, last, [&](const auto& each) {
        const auto& node = *each.second;
        return node.is(Syntax::binding) && node.part(0)->text == module && node.span.line < line &&
               node.parent->parent == &root();
    });
}

const SyntaxNode* SyntaxTree::onlyBinderOf(std::string_view name) const {
    return binders_.count(name) == 1 ? binders_.find(name)->second : nullptr;
}

}  // namespace unspool
