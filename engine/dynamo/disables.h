// Remembers where the program applied `torch.compiler.disable`, which the disabled function does not.
#pragma once

#include <map>

#include "engine/python/object.h"

namespace unspool::dynamo {

class Disables {
public:
    struct Application {
        python::Object path;
        int line = 0;
        bool recursive = true;
    };

    /// Call while `disable` is being applied to `function`. PyTorch's own uses are left out.
    void applied(python::Handle function, bool recursive);
    /// For a function or its code.
    const Application* find(python::Handle function) const;

private:
    std::map<std::string, Application> applications_;
};

}  // namespace unspool::dynamo
