#include "engine/capture/tensor.h"

#include <map>

#include "engine/capture/literal.h"
#include "recorder/format/flat_map.h"
#include "recorder/format/limits.h"

namespace unspool::capture {

using namespace python;

namespace {

/// Enters one of torch._C's guards, so that the user's modes never see unspool's questions.
class ScopedTorchGuard {
public:
    explicit ScopedTorchGuard(Handle name) : guard_(call(peek(imported("torch._C"_py), name))) {
        if (guard_) attempt(PyObject_CallMethodNoArgs(guard_.ptr(), ("__enter__"_py).ptr()));
    }
    ScopedTorchGuard(const ScopedTorchGuard&) = delete;
    ScopedTorchGuard& operator=(const ScopedTorchGuard&) = delete;
    ~ScopedTorchGuard() {
        if (!guard_) return;
        own(PyObject_CallMethodObjArgs(guard_.ptr(), ("__exit__"_py).ptr(), Py_None, Py_None, Py_None, nullptr));
        PyErr_Clear();
    }

private:
    Object guard_;
};

PyTypeObject* tensorBase() {
    static PyObject* base = nullptr;
    if (base == nullptr) base = peek(imported("torch._C"_py), "TensorBase"_py).release().ptr();
    return reinterpret_cast<PyTypeObject*>(base);
}

/// A property or bound method as the C base class defines it, whatever a subclass puts in its place.
template <Spelling Name>
Object baseAttribute(Handle tensor) {
    static PyObject* const descriptor = Py_XNewRef(_PyType_Lookup(tensorBase(), operator""_py<Name>().ptr()));
    if (descriptor == nullptr) return {};
    return attempt(Py_TYPE(descriptor)->tp_descr_get(descriptor, tensor.ptr(), nullptr));
}

bool isPlain(Handle tensor) {
    const auto type = typeName(tensor);
    return type == "FakeTensor" || type == "Tensor" || type == "Parameter";
}

std::vector<Number> readNumbers(Handle tuple) {
    std::vector<Number> numbers;
    numbers.reserve(items(tuple).size());
    for (PyObject* each : items(tuple)) numbers.push_back(readNumber(each));
    return numbers;
}

/// Of a dtype or a layout. There is one object for each, which is never freed.
std::string withoutTorch(Handle constant) {
    static auto& names = *new FlatMap<PyObject*, std::string>;
    if (const auto* known = names.find(constant.ptr())) return *known;
    const auto name = describe(constant);
    return name.starts_with("torch.") ? names[constant.inc_ref().ptr()] = name.substr(name.find('.') + 1) : name;
}

/// PyTorch prints one slowly, and most tensors are on the same device as the one before.
std::string nameOfDevice(Handle device) {
    static auto& latest = *new std::pair<Object, std::string>;
    if (!latest.first || !isTrue(attempt(PyObject_RichCompare(device.ptr(), latest.first.ptr(), Py_EQ))))
        latest = {hold(device), text(attempt(PyObject_Str(device.ptr())))};
    return latest.second;
}

std::string shortDtype(const std::string& dtype) {
    static const std::map<std::string_view, std::string_view> stems{
        {"float", "f"}, {"bfloat", "bf"}, {"int", "i"}, {"uint", "u"}, {"complex", "c"}};
    const auto digits = std::min(dtype.find_first_of("0123456789"), dtype.size());
    const auto stem = stems.find(std::string_view(dtype).substr(0, digits));
    return stem == stems.end() ? dtype : std::string(stem->second) + dtype.substr(digits);
}

}  // namespace

std::string TensorFacts::brief() const {
    if (!shape) return (type.empty() ? shortDtype(dtype) + " tensor" : type) + ", shape unknown";
    std::string out = shortDtype(dtype) + "[";
    for (const auto& size : *shape) out.append(out.back() == '[' ? "" : ", ").append(size.text);
    return std::move(out.append("] ").append(device));
}

bool isTensor(Handle object) {
    return object && tensorBase() != nullptr && PyObject_TypeCheck(object.ptr(), tensorBase());
}

bool isSymbolic(Handle object) {
    const auto type = typeName(object);
    return type == "SymInt" || type == "SymFloat" || type == "SymBool";
}

// Printing is slow, and a trace has few distinct expressions.
std::string printed(Handle expression) {
    constexpr Py_ssize_t most_kept = 4096;
    static const Handle known = PyDict_New();
    if (!expression) return {};
    if (!inherits(expression, "Basic") || inherits(expression, "Number"))
        return text(attempt(PyObject_Str(expression.ptr())));
    if (const auto found = entry(known, expression)) return text(found);
    const auto made = attempt(PyObject_Str(expression.ptr()));
    if (PyDict_Size(known.ptr()) >= most_kept) PyDict_Clear(known.ptr());
    if (made && PyDict_SetItem(known.ptr(), expression.ptr(), made.ptr()) != 0) attempt(nullptr);
    return text(made);
}

Number readNumber(Handle number) {
    if (!isSymbolic(number)) return {describe(number), false, false, {}};
    const auto node = peek(number, "node"_py);
    const auto expression = peek(node, "_expr"_py);
    const auto hint = peek(node, "_hint"_py);
    Number read{text(peek(expression, "name"_py)), true, inherits(expression, "Symbol"), {}};
    if (!read.is_symbol) read.text = expression ? printed(expression) : "?";
    if (present(hint) && isLiteral(hint)) read.hint = describe(hint);
    return read;
}

TensorFacts readTensor(Handle tensor, bool with_stride) {
    TensorFacts facts;
    const ScopedTorchGuard shield("DisableTorchFunction"_py);
    facts.dtype = withoutTorch(baseAttribute<"dtype">(tensor));
    if (!isPlain(tensor)) {
        facts.type = typeName(tensor);
        return facts;
    }
    auto device = peek(tensor, "_fake_device"_py);
    if (!device) device = peek(tensor, "fake_device"_py);
    if (!device) device = baseAttribute<"device">(tensor);
    if (typeName(device) == "torch.device") facts.device = nameOfDevice(device);
    if (const auto shape = baseAttribute<"shape">(tensor)) facts.shape = readNumbers(shape);
    if (with_stride) {
        facts.layout = withoutTorch(baseAttribute<"layout">(tensor));
        facts.requires_grad = isTrue(baseAttribute<"requires_grad">(tensor));
        if (facts.layout == "strided") facts.stride = readNumbers(call(baseAttribute<"stride">(tensor)));
    }
    return facts;
}

Object gradFnOf(Handle tensor) {
    const ScopedTorchGuard shield("DisableTorchFunction"_py);
    return baseAttribute<"grad_fn">(tensor);
}

bool gradEnabled() {
    return isTrue(call(peek(imported("torch"_py), "is_grad_enabled"_py)));
}

std::string autocastState() {
    const auto torch = imported("torch"_py);
    std::string state;
    for (const Handle device : {"cpu"_py, "cuda"_py}) {
        if (!isTrue(call(peek(torch, "is_autocast_enabled"_py), device))) continue;
        const auto dtype = describe(call(peek(torch, "get_autocast_dtype"_py), device));
        state += (state.empty() ? "" : ",") + text(device) + ":" + dtype.substr(dtype.find('.') + 1);
    }
    return state;
}

Object tensorData(Handle tensor) {
    if (typeName(tensor) != "Tensor") return {};
    const ScopedTorchGuard functions("DisableTorchFunction"_py);
    const ScopedTorchGuard dispatch("_DisableTorchDispatch"_py);
    const auto count = integer(call(baseAttribute<"numel">(tensor)));
    if (!count || static_cast<std::size_t>(*count) > limits::constant_items) return {};
    return call(baseAttribute<"tolist">(tensor));
}

}  // namespace unspool::capture
