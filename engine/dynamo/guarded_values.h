// Remembers what a compile's guarded values looked like. PyTorch names only the first guard that fails, and seldom
// says what the value was or is, so a later call is compared with these.
#pragma once

#include <memory>
#include <optional>

#include "engine/capture/tensor.h"
#include "engine/dynamo/source_paths.h"
#include "recorder/format/differences.h"

namespace unspool::dynamo {

class GuardedValues {
public:
    /// `kind` is the guard's, such as "TENSOR_MATCH".
    void watch(python::Handle source, std::string name, std::string_view kind, StepId step);
    /// After the last `watch`. `output` is the compile's OutputGraph.
    void remember(python::Handle output);

    /// Nothing is listed under a value that is of another class, or is another object.
    std::vector<Difference> differencesAt(python::Handle frame) const;

    /// Which object it is, without keeping it alive. An address alone may pass to a new object once this one is freed.
    struct Identity {
        const PyObject* address = nullptr;  // compared, and never followed
        std::optional<python::WeakIdentity> weak;
        bool isStill(const Identity& now) const { return weak ? weak->watches(now.address) : address == now.address; }
    };
    struct Look {
        bool exists = false;
        std::string type, text;
        Identity identity, type_identity;
        std::int64_t length = -1;
        std::vector<std::string> keys;
        std::shared_ptr<capture::TensorFacts> tensor;
    };
    struct Watched {
        int path = 0;
        std::string name;
        StepId step{};
        unsigned checks = 0;
        Look look;
        std::vector<bool> dynamic;  // for each size
    };

private:
    SourcePaths paths_;
    std::vector<Watched> watched_;
    // These two last only until `remember`.
    std::unordered_map<std::string, std::size_t> by_name_;
    std::vector<std::pair<std::size_t, python::Handle>> tensor_sources_;
};

}  // namespace unspool::dynamo
