// Works out which declared sizes fail a trace's guards, by trying them.
#pragma once

#include <string>
#include <vector>

#include "recorder/replay/sizes.h"

namespace unspool {

struct Violation {
    enum class Kind : std::uint8_t {
        fixed,     // only the example's size passes
        narrowed,  // an unbroken range passes
        multiple,  // every `stride`th size passes
        equal,     // it must equal `other`
        relation,  // any other pattern
        unproven,  // every size that was tried passes, but PyTorch cannot prove that
    };

    Kind kind{};
    const Size* size = nullptr;
    std::string dim;  // the Dim's name; for a derived one, its root's
    const Size* other = nullptr;
    std::vector<const SizeEvent*> guards;  // that it fails, in the order added. Never empty
    std::vector<std::int64_t> failing;     // the first few
    SizeRange allowed{{}, {}};
    std::int64_t stride = 1;
    const SizeEvent* tightest = nullptr;  // of a narrowed size: the guard that ends its range
};

/// For a compile that ended in violated constraints. `message` is PyTorch's. The earliest comes first.
std::vector<Violation> violationsOf(const Recording& recording, CompileId compile, std::string_view message);
/// PyTorch's last words on them, which have its suggested fixes, and the names of the model's inputs.
const SizeEvent* refusalOf(const Recording& recording, CompileId compile);

}  // namespace unspool
