// Finds a name for a callable or constant that leads back to the same object in another process.
#pragma once

#include "engine/python/object.h"

namespace unspool::capture {

struct PublicName {
    std::string name;    // "torch.Tensor.split"; without a module, only good for display
    std::string module;  // to import first. Empty if no import makes the object reachable
};

/// An object's own `__module__` and `__name__` often lead nowhere, so each candidate is looked up and compared.
PublicName publicName(python::Handle object);

}  // namespace unspool::capture
