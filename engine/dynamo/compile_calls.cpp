#include "engine/dynamo/compile_calls.h"

#include <algorithm>

#include "engine/capture/source_files.h"
#include "engine/python/frame.h"
#include "recorder/format/text.h"

namespace unspool::dynamo {

using namespace python;

void CompileCalls::made(Handle callback) {
    constexpr std::size_t most_calls = 1000;
    std::erase_if(all_, [](const Site& each) { return !each.callback.object(); });
    if (!present(callback) || all_.size() >= most_calls || find(callback) != nullptr) return;
    const auto torch = capture::folderOf("torch");
    for (auto frame = currentFrame(); frame; frame = callerOf(frame)) {
        auto code = codeOf(frame);
        const auto path = text(peek(code, "co_filename"_py));
        if (path.starts_with(torch) || contains(path, "/unspool/_")) continue;
        return all_.push_back({WeakIdentity(callback), std::move(code), python::lineOf(frame)});
    }
}

const CompileCalls::Site* CompileCalls::find(Handle callback) const {
    const auto found = std::ranges::find_if(all_, [&](const Site& each) { return each.callback.saw(callback); });
    return found == all_.end() ? nullptr : &*found;
}

}  // namespace unspool::dynamo
