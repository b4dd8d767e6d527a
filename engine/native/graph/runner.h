// Runs a finished graph as it stands. This is the "eager" backend, which then needs no generated code.
#pragma once

#include "engine/native/graph/graphs.h"

namespace unspool::native {

class Runner {
public:
    Runner(Graphs& graphs, GraphIndex graph);

    /// Gives the tuple of outputs.
    Object run(std::span<PyObject* const> inputs) const;

    template <class Visit>
    void eachObject(const Visit& visit) const {
        for (const auto& each : constants_) visit(each);
        for (const auto& each : steps_) visit(each.target);
    }

private:
    /// A slot holds an input or a step's result. A negative one is a constant: the complement of its position.
    using Slot = int;

    enum class Kind : std::uint8_t { function, method, tuple, list, dict, slice };

    struct Step {
        Kind kind{};
        Object target = {}, names = {}, test = {};
        std::vector<Slot> operands = {};
        std::vector<Slot> last_used = {};  // freed after this step, as they would be in the program
    };

    Slot slotOf(Handle argument);
    Slot constant(Object value);
    Slot add(Step step);
    static Object apply(const Step& step, std::span<PyObject* const> operands);

    std::size_t inputs_ = 0;
    std::vector<Object> constants_;
    std::vector<Step> steps_;
    std::unordered_map<NodeIndex, Slot> slots_;
    Slot output_ = 0;
};

}  // namespace unspool::native
