#include "recorder/diagnosis/facts/backend_signs.h"

#include <algorithm>
#include <array>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

constexpr std::array signs{
    BackendSign{
        "device-side assert|cuda driver error: 710|cudaerrorassert", Topic::device_assert, {}, {}, true, "inductor"},
    BackendSign{"invalidcxxcompiler|compiler: cl is not found", Topic::compiler,
                "Inductor builds its kernels for the CPU with a C++ compiler, and finds none that runs.",
                "Install g++, or name a compiler that works in the variable CXX."},
    BackendSign{"failed to find c compiler", Topic::compiler,
                "Triton builds a small launcher with a C compiler, and finds none.",
                "Install gcc, or name a compiler that works in the variable CC.", true},
    BackendSign{"python.h: no such file|'python.h' file not found", Topic::compiler,
                "The compiler does not find Python's headers.",
                "Install the headers of this Python, such as the package python3-dev."},
    BackendSign{"omp.h: no such file|'omp.h' file not found|cannot find -lgomp", Topic::compiler,
                "The compiler does not find OpenMP.",
                "Install OpenMP for this compiler, or name g++ in the variable CXX."},
    BackendSign{"libcuda.so|cannot find -lcuda", Topic::compiler, "Triton does not find the CUDA driver's library.",
                "Name the folder that holds libcuda.so in the variable TRITON_LIBCUDA_PATH."},
    BackendSign{"gputoooldfortriton|too old to be supported by the triton", Topic::compiler,
                "Triton does not support this GPU.", "Use a newer GPU."},
    BackendSign{"tritonmissing|working triton installation|from 'triton|no module named 'triton|module 'triton",
                Topic::compiler, "Triton is missing, or is not the version that this PyTorch was made for.",
                "Install the version of Triton that this PyTorch requires."},
    BackendSign{
        "glibcxx_3|cxxabi_1", Topic::compiler,
        "The kernel was built against a newer C++ library than the one that Python has loaded.",
        "Update libstdc++ in Python's environment, or name that environment's own compiler in the variable CXX.", true},
    BackendSign{"failed to map segment|no space left on device|disk quota exceeded|read-only file system|"
                "permissionerror: [errno 13]|notadirectoryerror",
                Topic::compiler,
                "Inductor keeps its kernels in a folder, and must be able to write and to run them there.",
                "Name such a folder in the variable TORCHINDUCTOR_CACHE_DIR."},
    BackendSign{"file too short|invalid elf header|jsondecodeerror|pickle data was truncated", Topic::compiler,
                "A file in Inductor's cache seems to be damaged, as when two jobs share the folder.",
                "Name an empty folder in the variable TORCHINDUCTOR_CACHE_DIR.", true},
    BackendSign{"unrecognized command|unknown argument|bad value|killed signal terminated|internal compiler "
                "error|calledprocesserror",
                Topic::compiler},
    BackendSign{"modified by an inplace operation", Topic::saved_inplace, {}, {}, false, "aot"},
    BackendSign{"no autograd formula|derivative for |is not differentiable", Topic::no_derivative},
    BackendSign{"leaf variable that requires grad", Topic::autograd_rule,
                "Autograd lets no operation write into a tensor that it collects gradients for.",
                "Do the write under torch.no_grad(), or into a clone()."},
    BackendSign{"is being modified inplace|has been modified inplace", Topic::autograd_rule,
                "Autograd cannot follow a write into this kind of view.",
                "Write into a clone() of the view, or use the operation's form that makes a new tensor."},
    BackendSign{"inference tensor", Topic::autograd_rule,
                "A tensor that was made under inference_mode is used outside it.",
                "Use torch.no_grad() in place of inference_mode, or clone() the tensor first."},
    BackendSign{"incorrect number of gradients|returned an invalid gradient|expected the return from backward",
                Topic::autograd_rule,
                "A backward function must give one gradient for each input of its forward, and of that input's shape.",
                "Mend what that backward function returns."},
    BackendSign{"output of cudagraphs", Topic::overwritten_output, {}, {}, true, "inductor"},
    BackendSign{"could not guard on data-dependent|could not extract specialized "
                "integer|datadependentoutputexception|dynamicoutputshapeexception",
                Topic::backend_limit, "The backend needs to know a size that depends on a tensor's data.",
                "State what the message asks with torch._check, or move the operation into a function under "
                "torch.compiler.disable."},
    BackendSign{"with symbolic sizes|expected to contain only concrete integers|unhashable type: non-nested symint",
                Topic::backend_limit, "This operation cannot be compiled with dynamic sizes.",
                "Compile with dynamic=False, or move the operation into a function under torch.compiler.disable."},
    BackendSign{"input mutations on views|aliased inputs that are mutated|synthetic base|mutation on a view",
                Topic::backend_limit,
                "The graph writes into an input that shares its memory with another input.",
                "Give each of them its own memory where it is made, as by clone(), or make the views inside the "
                "compiled function.",
                false,
                {},
                true,
                "A write into one then no longer shows in the other, so a clone() at the call would lose it."},
    BackendSign{"whose output has alias annotations|whose outputs have alias annotations", Topic::backend_limit,
                "A custom operator may write into its inputs, but must not return one, or a view of one.",
                "Make the operator return nothing, or a new tensor."},
    BackendSign{"cannot access data pointer", Topic::backend_limit,
                "The backend traces with tensors that have no data, and this code asks for their memory.",
                "Wrap the code in torch.library.custom_op, and give that a fake kernel."},
    BackendSign{"convert all tensors to faketensors", Topic::backend_limit,
                "Code that the tracer did not look into uses a tensor that is not among its arguments.",
                "Pass that tensor as an argument, or keep the call out of the graph with torch.compiler.disable."},
    BackendSign{"recursionerror", Topic::backend_limit, "The graph is deeper than Python's limit on recursion.",
                "Raise the limit with sys.setrecursionlimit, or compile a smaller part."},
    BackendSign{"outofresources|out of resource", Topic::backend_limit,
                "The kernel needs more shared memory than this GPU has.",
                "Give the kernel smaller blocks, or move the operation into a function under torch.compiler.disable.",
                true},
    BackendSign{"outofmemoryerror|memoryerror", Topic::backend_limit, "There is too little memory.",
                "Use smaller inputs, or a mode without max-autotune and CUDA graphs, which both need more.", true},
    // Python's own words for a slip in the backend only sound like a limit.
    BackendSign{"unsupported operand|not supported between|object does not support", Topic::backend},
    BackendSign{"notimplementederror|missingoperator|not supported|not yet supported|unsupported|does not support|not "
                "currently support|not yet handle|not implemented",
                Topic::backend_limit},
};

/// An operator that is not one of PyTorch's own, and so has a fake kernel that its author wrote.
bool isCustom(std::string_view kernel) {
    return kernel.starts_with("torch.ops.") &&
           !containsAny(kernel, {".aten.", ".prims.", ".mkldnn.", ".mkl.", ".onednn.", ".inductor.", "_c10d_",
                                 ".higher_order."});
}

}  // namespace

const BackendSign* signIn(std::string_view exception, std::string_view message) {
    const auto words = lowered(formatted("{}: {}", exception, message));
    const auto* found = std::ranges::find_if(signs, [&](const BackendSign& sign) {
        return std::ranges::any_of(split(sign.words, '|'),
                                   [&](std::string_view each) { return contains(words, each); });
    });
    return found == signs.end() ? nullptr : found;
}

Topic topicWhileRunning(const BackendFailure& failure) {
    const auto& entry = failure.entry;
    if (failure.checks_result) return isCustom(failure.kernel) ? Topic::wrong_fake : Topic::backend;
    // The wrapper is Python, and these are the errors of Python that was written wrongly.
    if (containsAny(entry.exception, {"NameError", "UnboundLocalError", "AttributeError", "TypeError"}) ||
        containsAny(entry.message, {"unknown exception", "unhandled error", "Unknown error"}))
        return Topic::backend;
    // Beside its kernels and the program's own assertions, all that the wrapper does is Inductor's idea.
    const bool is_programs = !failure.kernel.empty() || failure.wrapper_line.empty() ||
                             failure.wrapper_line.starts_with("raise ") || contains(failure.wrapper_line, ".item()") ||
                             contains(entry.message, "CUDA error");
    return is_programs ? Topic::kernel_error : Topic::backend;
}

bool pointsAtKernel(const FailureEntry& entry) {
    return contains(entry.message, ".cpp:");
}

}  // namespace unspool
