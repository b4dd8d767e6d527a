#include "engine/backend/settings.h"

#include "engine/capture/encoding.h"
#include "recorder/format/text.h"

namespace unspool::backend {

using namespace python;

namespace {

constexpr std::array modules{"torch._dynamo.config", "torch._functorch.config", "torch._inductor.config"};

/// Where a machine keeps its files is no part of a failure, and may be private.
bool isOfThisMachine(std::string_view name) {
    const auto words = lowered(name);
    return contains(words, "_dir") || contains(words, "_path") || contains(words, "repro_") ||
           contains(words, "remote") || contains(words, "redis") || words.starts_with("_save_config") ||
           words.starts_with("_cache_config");
}

std::string encoded(Handle value) {
    return capture::encodeAttribute(value, false, [](Handle) { return GraphId{}; });
}

void addChanged(const char* module, std::vector<SettingEntry>& all) {
    const auto config = imported(module);
    const auto known = peek(config, "_config"_py);
    if (!known || !PyDict_Check(known.ptr())) return;
    const auto names = attempt(PyDict_Keys(known.ptr()));
    const auto is_default = attribute(config, "_is_default"_py);
    const auto defaults = peek(config, "_default"_py);
    for (PyObject* name : items(names)) {
        const auto held = hold(entry(known, name));
        if (present(peek(held, "alias"_py)) || (is_default && isTrue(call(is_default, Handle(name))))) continue;
        const auto usual = is_default ? peek(held, "default"_py) : hold(entry(defaults, name));
        const auto value = is_default ? attribute(config, name) : held;
        if (!value || !usual || value.is(usual) || isOfThisMachine(text(name))) continue;
        if (auto json = encoded(value); json != encoded(usual)) all.push_back({module, text(name), std::move(json)});
    }
}

/// Whether products and convolutions may use TF32 decides which kernels are made. The older getters warn.
void addPrecisions(std::vector<SettingEntry>& all) {
    const auto core = imported("torch._C"_py);
    const auto allows = [&](Handle operation, Handle older) {
        const auto getter = peek(core, "_get_fp32_precision_getter"_py);
        return getter ? text(call(getter, "cuda"_py, operation)) == "tf32" : isTrue(call(peek(core, older)));
    };
    if (allows("matmul"_py, "_get_cublas_allow_tf32"_py))
        all.push_back({"torch.backends.cuda", "matmul.allow_tf32", "true"});
    if (!allows("conv"_py, "_get_cudnn_allow_tf32"_py)) all.push_back({"torch.backends.cudnn", "allow_tf32", "false"});
}

}  // namespace

std::vector<SettingEntry> changedSettings(Handle options) {
    std::vector<SettingEntry> all;
    for (char** each = environ; *each != nullptr; ++each) {
        const std::string_view variable = *each;
        const auto name = variable.substr(0, variable.find('='));
        const bool counts = name.starts_with("TORCHINDUCTOR_") || name.starts_with("TORCHDYNAMO_") || name == "CXX" ||
                            name == "CUDA_LAUNCH_BLOCKING";
        if (counts && name.size() < variable.size() && !isOfThisMachine(name))
            all.push_back({"environment", std::string(name),
                           encoded(attempt(PyUnicode_DecodeFSDefault(*each + name.size() + 1)))});
    }
    for (const auto* module : modules) addChanged(module, all);
    addPrecisions(all);
    const auto pairs = options && PyDict_Check(options.ptr()) ? attempt(PyDict_Items(options.ptr())) : Object();
    for (PyObject* pair : items(pairs)) all.push_back({"options", text(items(pair)[0]), encoded(items(pair)[1])});
    return all;
}

}  // namespace unspool::backend
