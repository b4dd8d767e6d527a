#include "recorder/diagnosis/facts/parallel_wrappers.h"

#include <algorithm>

#include "recorder/diagnosis/wording.h"

namespace unspool {
namespace {

ParallelWrapper wrapperOwning(std::string_view path) {
    if (containsAny(path, {"/torch/nn/parallel/distributed.py", "/torch/distributed/_composable/replicate.py"}))
        return ParallelWrapper::ddp;
    return containsAny(path, {"/torch/distributed/fsdp/", "/torch/distributed/_composable/fsdp/"})
               ? ParallelWrapper::fsdp
               : ParallelWrapper::none;
}

}  // namespace

ParallelWrapper parallelWrapperAt(const Recording& recording, const Obstacle& obstacle) {
    if (given(obstacle.row.verdict)) {
        const auto file = recording.code(recording.get<VerdictRow>(obstacle.row.verdict).code).file;
        if (const auto called = wrapperOwning(recording.line(file, 0).path); called != ParallelWrapper::none)
            return called;
    }
    const auto innermost = std::ranges::find_if(obstacle.path, [](const Site& each) {
        return each.owner != Owner::python && !containsAny(each.at.path, {"/torch/_dynamo/", "/torch/_compile.py"});
    });
    return innermost == obstacle.path.end() ? ParallelWrapper::none : wrapperOwning(innermost->at.path);
}

}  // namespace unspool
