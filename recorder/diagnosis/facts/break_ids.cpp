// What PyTorch's ids of graph breaks are about, and the phrases that say the same where there is no id.

#include <algorithm>
#include <array>
#include <charconv>

#include "recorder/diagnosis/facts/messages.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

/// Any other id is general: the cause, the function called or the syntax tells the topic, or else nothing does.
/// tests/diagnosis/general_breaks.txt lists those, so that a new id is looked at.
const auto& topicsOfIds() {
    static const std::vector<std::pair<Topic, std::vector<int>>> all{
        {Topic::rnn, {14}},
        {Topic::sparse, {15, 277, 374}},
        {Topic::tensor_hook, {29, 108}},
        {Topic::control_flow, {40,  41,  67,  73,  74,  301, 302, 303, 304, 306, 307,  308,  309,
                               310, 311, 312, 313, 314, 337, 339, 340, 345, 350, 1177, 4413, 8504}},
        {Topic::module_hook, {83}},
        {Topic::missing_fake, {90, 3069}},
        {Topic::numpy, {105, 106, 157, 158, 159, 185, 250, 290, 293, 294}},
        {Topic::random, {107, 298}},
        {Topic::backward, {123, 442, 1042, 7054}},
        {Topic::new_leaf, {125, 206, 225, 7324, 8985}},
        {Topic::context_manager, {142}},
        {Topic::new_parameter, {226, 244, 264}},
        {Topic::logging, {291}},
        {Topic::print, {296}},
        {Topic::autograd_grad, {371, 372, 373, 1381, 1724, 4927, 5748, 6663, 9186}},
    };
    return all;
}

using Phrase = std::pair<std::string_view, Topic>;

constexpr std::array break_phrases{
    Phrase{"forbidden callable", Topic::forbidden},
    Phrase{"no fake impl", Topic::missing_fake},
    Phrase{"missing fake impl", Topic::missing_fake},
    Phrase{"does not support running with fake tensors", Topic::missing_fake},
    Phrase{"there was no fake impl or meta kernel", Topic::missing_fake},
    Phrase{"unsupported operator: ", Topic::missing_fake},
    Phrase{"cannot access data pointer", Topic::extension},
    Phrase{"backwards hooks", Topic::module_hook},
    Phrase{"intermediate hooks", Topic::tensor_hook},
    Phrase{"retain_grad", Topic::tensor_hook},
    Phrase{"tensor.backward", Topic::backward},
    Phrase{"backward() with", Topic::backward},
    Phrase{"autograd.grad", Topic::autograd_grad},
    Phrase{"rnn, gru", Topic::rnn},
    Phrase{"sparse tensor", Topic::sparse},
    Phrase{"nn.parameter()", Topic::new_parameter},
    Phrase{"creation function with requires_grad", Topic::new_leaf},
    Phrase{"requires_grad_", Topic::new_leaf},
    Phrase{"on tensor.requires_grad", Topic::new_leaf},
    Phrase{"unsupported context manager", Topic::context_manager},
    Phrase{"logging.logger", Topic::logging},
    Phrase{"logger not supported", Topic::logging},
    Phrase{"can't actually be reordered", Topic::print},
    Phrase{"numpy.random", Topic::random},
    Phrase{"tensor.random_", Topic::random},
    Phrase{"trace numpy", Topic::numpy},
    Phrase{"ndarray", Topic::numpy},
    Phrase{"<ufunc ", Topic::numpy},
    Phrase{"tensor.numpy()", Topic::numpy},
    Phrase{"higher order op", Topic::control_flow},
    Phrase{"higherorderop", Topic::control_flow},
    Phrase{"hop: ", Topic::control_flow},
    Phrase{"torch.cond", Topic::control_flow},
    Phrase{"torch.while_loop", Topic::control_flow},
};

}  // namespace

std::optional<int> breakIdOf(const ProblemRow& problem) {
    const auto digits = between(baseName(problem.link), "gb", ".");
    int id = 0;
    return std::from_chars(digits.data(), digits.data() + digits.size(), id).ec == std::errc() ? std::optional(id)
                                                                                               : std::nullopt;
}

std::optional<Topic> topicNamedBy(const ProblemRow& problem) {
    const auto id = breakIdOf(problem);
    for (const auto& [topic, ids] : topicsOfIds()) {
        if (id && std::ranges::count(ids, *id) > 0) return topic;
    }
    const std::string_view message = problem.message.text;
    const auto words =
        lowered(message.substr(0, std::min(message.find("Hint:"), std::size_t{2000}))) + " " + lowered(problem.context);
    const auto* found =
        std::ranges::find_if(break_phrases, [&](const Phrase& each) { return contains(words, each.first); });
    return found == break_phrases.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace unspool
