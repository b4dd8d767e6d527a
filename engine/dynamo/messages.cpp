#include "engine/dynamo/messages.h"

#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::dynamo {

using namespace python;

void Messages::worded(const Call& call) {
    constexpr std::size_t most_kept = 64;
    constexpr std::size_t compared_bytes = 4000;
    if (!call.result()) return;
    const auto bounded = [](const std::string& part) { return cut(trimmed(part), limits::message, limits::cut_mark); };
    Parts parts{cut(trimmed(text(call.result())), compared_bytes, ""),
                bounded(text(call.argument(2, "explanation"_py))), bounded(text(call.argument(1, "context"_py)))};
    for (PyObject* hint : items(call.argument(3, "hints"_py))) {
        if (!parts.hints.empty()) parts.hints += hint_separator;
        parts.hints += bounded(text(hint));
    }
    const auto link_of = peek(imported("torch._dynamo.exc"_py), "get_gbid_documentation_link"_py);
    parts.link = text(python::call(link_of, call.argument(0, "gb_type"_py)));
    if (recent_.size() == most_kept) recent_.pop_back();
    recent_.push_front(std::move(parts));
}

void Messages::fill(ProblemRow& problem) const {
    const auto start = [&](const Parts& parts) { return problem.message.text.find(parts.message); };
    const auto first = std::ranges::min_element(recent_, {}, start);
    if (first == recent_.end() || start(*first) == std::string::npos) return;
    problem.explanation = first->explanation;
    problem.context = first->context;
    problem.hints = first->hints;
    problem.link = first->link;
}

}  // namespace unspool::dynamo
