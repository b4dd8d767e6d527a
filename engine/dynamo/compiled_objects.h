// Follows what torch.compile returns to tell why one is never traced, or is gone round.
#pragma once

#include <list>

#include "engine/dynamo/context.h"
#include "engine/python/call_watch.h"
#include "engine/python/hook.h"

namespace unspool::dynamo {

/// It needs no recording until `store`, so a process that only defines compiled functions leaves no file.
class CompiledObjects {
public:
    explicit CompiledObjects(std::shared_ptr<CompileCalls> calls) : calls_(std::move(calls)) {}

    /// Around a context's wrapping of a function or module: (context, callable).
    void wrapping(python::Call& call);
    /// Around the same by the context that does nothing, which torch.compile uses when it is switched off.
    void notWrapping(python::Call& call);
    /// Around a compiled module's fetching of an attribute from the original: (compiled, name).
    void forwarding(python::Call& call);

    bool hasNews() const;
    /// Stores a problem for each object that is not being traced. Any that is still uncalled never will be.
    void store(Context& context);

private:
    struct Compiled {
        python::WeakIdentity code, module;
        capture::CallStack stack;  // where it was made, or where a method was fetched past it
        std::string name;
        Cause cause = Cause::never_called;  // `traced` once it has been called as usual
        std::string detail;
        python::WeakIdentity method = {};  // the code of the method that was last fetched past it
        std::string method_name = {};
        int looks_left = 0;  // at calls of `forward`, for that method on the stack
        std::unique_ptr<python::CallWatch> forward_calls = {};
        std::optional<capture::CallStack> bypass = {};  // the call of a method that then ran `forward` uncompiled
    };

    std::shared_ptr<Compiled> add(python::Handle callable);

    static void watchForward(const std::shared_ptr<Compiled>& compiled, python::Handle method, std::string name);
    static void forwardCalled(Compiled& compiled, python::Handle self);

    std::shared_ptr<CompileCalls> calls_;
    std::list<std::shared_ptr<Compiled>> all_;
    int depth_ = 0;
};

}  // namespace unspool::dynamo
