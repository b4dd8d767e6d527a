// Remembers which line called torch.compile, for each callback that such a call made.
#pragma once

#include <vector>

#include "engine/python/object.h"

namespace unspool::dynamo {

class CompileCalls {
public:
    struct Site {
        python::WeakIdentity callback;
        python::Object code;  // of the innermost frame that is not PyTorch's
        int line = 0;
    };

    /// While torch.compile runs.
    void made(python::Handle callback);
    /// Null if the call came before the recording began.
    const Site* find(python::Handle callback) const;

private:
    std::vector<Site> all_;
};

}  // namespace unspool::dynamo
