// The compiled function does a part of training that is not the forward pass.

#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"

namespace unspool {

std::string readTraining(FindingTeller& teller, const Obstacle& /*obstacle*/, Topic topic) {
    switch (topic) {
        case Topic::backward:
            teller.suggestEdit(manual(
                "Return the loss, and call backward() outside the compiled function, along with all that follows it."));
            teller.told.notes.emplace_back("The backward of what was compiled is compiled too, wherever it is called.");
            return "calls backward(), which is not traced";
        case Topic::autograd_grad:
            teller.suggest(
                bySetting(teller, "trace_autograd_ops", true, "which traces it if its inputs are the graph's own"));
            teller.suggestEdit(
                manual("Call it outside the compiled function, or take the gradient with torch.func.grad."));
            return "calls torch.autograd.grad, which is not traced here";
        case Topic::module_hook:
            teller.citeEach(usersCalls(teller.recording, teller.usersFile(),
                                       {"register_full_backward_hook", "register_full_backward_pre_hook",
                                        "register_backward_hook", "register_module_full_backward_hook"}),
                            "registers a backward hook");
            teller.suggest(
                unsafe(SuggestionKind::rewrite, "parameter_hook",
                       "Hook the module's parameter instead, with parameter.register_hook.",
                       "The hook then gets the parameter's gradient, and not those of the module's input and output."));
            return "calls a module that has a backward hook, which cannot be traced";
        case Topic::tensor_hook:
            teller.suggestEdit(
                unsafe(SuggestionKind::rewrite, "hook_outside",
                       "Return the tensor, and call register_hook or retain_grad on it outside the compiled function.",
                       "It then sees only the gradient from its uses outside that function."));
            return "asks for the gradient of a tensor that is made inside the graph";
        case Topic::optimizer:
            teller.suggest(manual(
                "Call the optimizer outside this function, and compile its step by itself, without fullgraph=True."));
            return "uses an optimizer, in which PyTorch breaks the graph on purpose";
        case Topic::scheduler:
            teller.suggestEdit(manual("Call the scheduler's step() outside the compiled function."));
            return "steps a learning-rate scheduler, which PyTorch does not trace";
        case Topic::new_parameter:
            teller.suggestEdit(unsafe(SuggestionKind::rewrite, "make_once",
                                      "Make it once, outside the compiled function, as in the module's __init__.",
                                      "Every call then uses the same weights."));
            return "makes an nn.Parameter, or a module that has some";
        default:
            teller.suggestEdit(manual("Set requires_grad outside the compiled function, and pass the tensor in."));
            return "makes a tensor require a gradient in the middle of the graph";
    }
}

std::optional<Topic> matchOptimizer(const Recording& recording, const Obstacle& obstacle) {
    const auto& callee = obstacle.callee;
    if (!obstacle.blamesCallee()) return std::nullopt;
    if (runsIn(recording, obstacle, "/torch/optim/lr_scheduler.py") &&
        containsAny(callee, {"Scheduler.", "LR.", "Plateau."}) && !contains(callee, "wrap_step"))
        return Topic::scheduler;
    if (runsIn(recording, obstacle, "/torch/optim/") || callee.starts_with("Optimizer.")) return Topic::optimizer;
    return std::nullopt;
}

std::optional<Topic> matchTensorHook(const Recording& /*recording*/, const Obstacle& obstacle) {
    const auto hooks = [](const Code& each) { return each->is(Syntax::call) && each->lastName() == "register_hook"; };
    const bool fits = obstacle.cause == Cause::unsupported && anyIn(obstacle.code.statement(), hooks);
    return fits ? std::optional(Topic::tensor_hook) : std::nullopt;
}

}  // namespace unspool
