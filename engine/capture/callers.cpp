#include "engine/capture/callers.h"

#include <cstdlib>
#include "engine/python/frame.h"
#include "engine/python/traceback.h"
#include "recorder/format/text.h"

namespace unspool::capture {

using namespace python;

namespace {

constexpr std::size_t most_frames = 300;

/// Paths within the outermost modules that it has been asked about. A model is walked only if a part of it is.
class ModulePaths {
public:
    std::string of(Handle module) {
        if (!inherits(module, "Module")) return {};
        for (; !paths_.contains(module.ptr()) && walked_ < roots_.size(); ++walked_) walk(hold(roots_[walked_]), {}, 0);
        if (const auto found = paths_.find(module.ptr()); found != paths_.end()) return found->second;
        paths_[module.ptr()];
        roots_.push_back(hold(module));
        return {};
    }

private:
    void walk(Handle module, const std::string& path, int depth) {
        constexpr int deepest = 100;
        const auto children = peek(module, "_modules"_py);
        if (!children || !PyDict_Check(children.ptr()) || depth > deepest) return;
        PyObject* name = nullptr;
        PyObject* child = nullptr;
        for (Py_ssize_t at = 0; PyDict_Next(children.ptr(), &at, &name, &child) != 0;) {
            const auto own = text(name);
            const auto whole = own == "_orig_mod" ? path : path.empty() ? own : path + "." + own;
            if (paths_.emplace(child, whole).second) walk(child, whole, depth + 1);
        }
    }

    std::vector<Object> roots_;
    std::size_t walked_ = 0;
    std::unordered_map<PyObject*, std::string> paths_;
};

/// The rest of a function after a break runs under a name of Dynamo's.
std::string functionName(Handle code) {
    constexpr std::string_view resume = "torch_dynamo_resume_in_";
    auto name = text(peek(code, "co_qualname"_py));
    if (name.empty()) name = text(peek(code, "co_name"_py));
    for (auto at = name.find(resume); at != std::string::npos; at = name.find(resume)) {
        name.erase(at, resume.size());
        name.resize(std::min(name.rfind("_at_"), name.size()));
    }
    return withoutLocals(name);
}

/// From `innermost` outwards, and then turned round.
std::vector<FrameAndLine> framesDownTo(Object innermost) {
    std::vector<FrameAndLine> frames;
    for (auto frame = std::move(innermost); frame && frames.size() < most_frames; frame = callerOf(frame))
        frames.push_back({frame, lineOf(frame)});
    std::ranges::reverse(frames);
    return frames;
}

/// pytest sets this to "tests/test_model.py::test_step (call)", and the test's child processes inherit it.
std::string runningTest() {
    const char* variable = std::getenv("PYTEST_CURRENT_TEST");
    const std::string_view value = variable == nullptr ? "" : variable;
    return std::string(value.substr(0, value.rfind(" (")));
}

/// On a GPU, autograd runs a backward on a thread of its own. What called it is the thread that waits in `backward()`,
/// which is known if only one does.
void addThreadThatWaits(std::vector<FrameAndLine>& frames) {
    const auto about = [](const FrameAndLine& each, Handle what) { return text(peek(codeOf(each.frame), what)); };
    if (frames.empty() || !about(frames.front(), "co_filename"_py).ends_with("/torch/autograd/function.py")) return;
    const auto threads = call(PySys_GetObject("_current_frames"));
    const auto innermost = threads ? attempt(PyDict_Values(threads.ptr())) : Object();
    const auto waits = [&](const FrameAndLine& each) { return about(each, "co_name"_py) == "_engine_run_backward"; };
    std::vector<FrameAndLine> found;
    for (PyObject* each : items(innermost)) {
        auto stack = framesDownTo(hold(each));
        const auto wait = std::ranges::find_if(stack, waits);
        if (wait == stack.end() || stack.front().frame.is(frames.front().frame)) continue;
        if (!found.empty()) return;
        found.assign(stack.begin(), wait + 1);
    }
    frames.insert(frames.begin(), found.begin(), found.end());
}

CallStack stackOf(std::vector<FrameAndLine> frames, Handle self) {
    addThreadThatWaits(frames);
    ModulePaths paths;
    CallStack stack;
    for (const auto& [frame, line] : frames)
        stack.entries.push_back({codeOf(frame), line, paths.of(variableNamed(frame, "self"_py))});
    stack.module = paths.of(self);
    stack.test = runningTest();
    return stack;
}

std::string pathOf(const CallStack::Entry& entry) {
    return text(peek(entry.code, "co_filename"_py));
}

}  // namespace

CallStack CallStack::here(Handle self) {
    return stackOf(framesDownTo(currentFrame()), self);
}

CallStack CallStack::of(Handle exception) {
    auto frames = framesDownTo(currentFrame());
    const auto passed = framesPassedBy(exception);
    if (!passed.empty()) {
        const auto is_first = [&](const FrameAndLine& each) { return each.frame.is(passed.front().frame); };
        frames.erase(std::ranges::find_if(frames, is_first), frames.end());
    }
    frames.insert(frames.end(), passed.begin(), passed.end());
    if (frames.size() > 2 * most_frames) frames.resize(2 * most_frames);
    return stackOf(std::move(frames), {});
}

CallerId Callers::store(const CallStack& stack) {
    // A test is stored as an outermost frame that has no function.
    auto outer = stack.test.empty() ? CallerId{} : add({.module = stack.test});
    for (const auto& each : stack.entries) {
        const auto path = pathOf(each);
        if ((codes_.files().isInTorch(path) && contains(path, "/_dynamo/")) || contains(path, "/unspool/_") ||
            path.starts_with("<frozen"))
            continue;
        outer = add({{}, outer, functionName(each.code), codes_.files().of(each.code).row.id, each.line, each.module});
    }
    return outer;
}

CallerId Callers::add(CallerRow row) {
    auto& id = known_[{row.outer, row.function, row.file, row.line, row.module}];
    if (!given(id)) {
        id = row.id = writer_.next<CallerId>();
        writer_.append(row);
    }
    return id;
}

const CallStack::Entry* Callers::blamed(const CallStack& stack) {
    const auto rank = [&](const CallStack::Entry& each) {
        const auto path = pathOf(each);
        return codes_.files().of(each.code).row.user                     ? 2
               : codes_.files().isInTorch(path) || path.starts_with('<') ? 0
                                                                         : 1;
    };
    const auto best = std::ranges::max_element(stack.entries.rbegin(), stack.entries.rend(), {}, rank);
    return best == stack.entries.rend() ? nullptr : &*best;
}

void Callers::keepSources(const CallStack& stack) {
    int wanted = 3;
    for (auto each = stack.entries.rbegin(); each != stack.entries.rend() && wanted > 0; ++each) {
        const bool in_torch = codes_.files().isInTorch(pathOf(*each));
        if (in_torch && each != stack.entries.rbegin()) continue;
        codes_.files().keepText(codes_.files().of(each->code));
        --wanted;
    }
}

}  // namespace unspool::capture
