#include "engine/backend/cuda_graphs.h"

#include "engine/python/frame.h"
#include "recorder/format/text.h"

namespace unspool::backend {

using namespace python;

CaptureEntry readCapture(const Call& call) {
    constexpr std::size_t longest = 2000;
    CaptureEntry capture;
    capture.backward = text(peek(call.argument(0), "mode"_py, "_name_"_py)) == "BACKWARD";
    for (PyObject* each : items(call.argument(1, "new_inputs"_py))) {
        if (const auto size = PyLong_CheckExact(each) ? integer(each) : std::nullopt)
            capture.sizes += (capture.sizes.empty() ? "" : ", ") + std::to_string(*size);
    }
    // The caller has just asked each recording whether it fits. To hook that question would slow every replay.
    if (const auto frame = currentFrame()) {
        const auto words = hold(variableNamed(frame, "status_logger"_py));
        capture.reason = cut(trimmed(text(python::call(words))), longest, "…");
    }
    return capture;
}

}  // namespace unspool::backend
