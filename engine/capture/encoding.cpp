#include "engine/capture/encoding.h"

#include <cmath>

#include "engine/capture/literal.h"
#include "engine/capture/targets.h"
#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::capture {

using namespace python;

namespace {

/// Appends JSON as it walks: nodes are encoded on the traced thread, where building a tree first would show.
class Encoder {
public:
    std::string out;
    const NodeLookup* node = nullptr;
    std::vector<std::string>* symbols = nullptr;  // set when tensors and symbols are to be described
    std::string brief;                            // of the last one

    void string(std::string_view text) {
        out += '"';
        const auto is_special = [](char letter) {
            return letter == '"' || letter == '\\' || static_cast<unsigned char>(letter) < 0x20;
        };
        for (const auto* at = text.begin(); at != text.end();) {
            const auto* special = std::find_if(at, text.end(), is_special);
            out.append(at, special);
            at = special;
            if (at != text.end()) out += formatted("\\u{:04x}", static_cast<int>(*at++));
        }
        out += '"';
    }

    /// Starts a member of an object, or the object itself with its first member.
    void key(std::string_view name, bool first = false) {
        out += first ? '{' : ',';
        string(name);
        out += ':';
    }

    void name(Handle object) {
        // Dynamo runs NumPy through objects that each wrap one function, method name or operator.
        Object wrapped;
        for (const Handle field : {"f"_py, "method"_py, "op"_py}) {
            if (!wrapped && typeName(object).starts_with("numpy_") && typeName(object).ends_with("_wrapper"))
                wrapped = peek(object, field);
        }
        const auto found = publicName(wrapped ? reinterpret_cast<PyObject*>(Py_TYPE(object.ptr())) : object);
        key("name", true);
        string(found.name);
        if (!found.module.empty()) {
            key("import");
            string(found.module);
        }
        if (wrapped) {
            key("of");
            value(wrapped, 0);
        }
        out += '}';
    }

    void list(Handle sequence, int depth) {
        out += '[';
        for (std::size_t index = 0; index < items(sequence).size(); ++index) {
            if (index > 0) out += ',';
            value(hold(items(sequence)[index]), depth + 1);
        }
        out += ']';
    }

    /// A dict's entries with str keys that `encode` takes, as an object.
    template <class Encode>
    void members(Handle dict, const Encode& encode) {
        const auto start = out.size();
        const auto entries = dict && PyDict_Check(dict.ptr()) ? attempt(PyDict_Items(dict.ptr())) : Object();
        for (PyObject* pair : items(entries)) {
            const auto before = out.size();
            const auto label = text(items(pair)[0]);
            key(label, before == start);
            if (!encode(label, items(pair)[1])) out.resize(before);
        }
        out += out.size() == start ? "{}" : "}";
    }

    void tensor(Handle object) {
        constexpr std::size_t usual_length = 160;
        const auto facts = readTensor(object, true);
        if (out.empty()) out.reserve(usual_length);
        key("tensor", true);
        string(facts.dtype);
        key("brief");
        const auto whole = facts.brief();
        string(whole);
        if (facts.shape) {
            key("device");
            string(facts.device);
            key("shape");
            numbers(*facts.shape);
            key(facts.layout == "strided" ? "stride" : "layout");
            if (facts.layout == "strided") {
                numbers(facts.stride);
            } else {
                string(facts.layout);
            }
        }
        if (facts.requires_grad) out += R"(,"requires_grad":true)";
        brief = whole;
        out += '}';
    }

    void value(Handle object, int depth) {
        PyObject* raw = object.ptr();
        if (raw == nullptr || depth > limits::argument_depth) return opaque(object);
        if (scalar(object) || container(object, depth)) return;
        if (const auto id = node != nullptr && inherits(object, "Node") ? (*node)(object) : NodeId{}; given(id)) {
            out.append(R"({"node":)").append(std::to_string(unspool::raw(id))) += '}';
        } else if (symbols != nullptr && isTensor(object)) {
            tensor(object);
        } else if (symbols != nullptr && isSymbolic(object)) {
            number(readNumber(object));
        } else if (isLiteral(object) || PyCallable_Check(raw) != 0 || inherits(object, "Enum") ||
                   typeName(reinterpret_cast<PyObject*>(Py_TYPE(raw))) == "pybind11_type") {
            name(object);
        } else {
            opaque(object);
        }
    }

private:
    void tagged(std::string_view tag, std::string_view text) {
        key(tag, true);
        string(text);
        out += '}';
    }

    void taggedList(std::string_view tag, Handle sequence, int depth) {
        key(tag, true);
        list(sequence, depth);
        out += '}';
    }

    void opaque(Handle object) { tagged("opaque", describe(object)); }

    void real(double number) {
        // JSON has no infinity, and does not tell 1.0 from 1.
        tagged("float", std::isnan(number) ? "nan" : formatted("{}", number));
    }

    bool scalar(Handle object) {
        PyObject* raw = object.ptr();
        if (raw == Py_None || PyBool_Check(raw)) {
            out += raw == Py_None ? "null" : raw == Py_True ? "true" : "false";
        } else if (PyLong_Check(raw) && !inherits(object, "Enum")) {
            if (const auto small = integer(object)) {
                out += std::to_string(*small);
            } else {
                tagged("int", text(attempt(PyLong_Type.tp_repr(raw))));
            }
        } else if (PyFloat_Check(raw)) {
            real(PyFloat_AS_DOUBLE(raw));
        } else if (PyUnicode_Check(raw)) {
            string(text(object));
        } else if (raw == Py_Ellipsis) {
            tagged("ellipsis", "");
        } else if (typeName(object) == "torch.device") {
            tagged("device", text(attempt(PyObject_Str(raw))));
        } else {
            return false;
        }
        return true;
    }

    bool container(Handle object, int depth) {
        PyObject* raw = object.ptr();
        const auto three = [&](const char* tag) {
            taggedList(tag,
                       own(Py_BuildValue("(OOO)", peek(object, "start"_py).ptr(), peek(object, "stop"_py).ptr(),
                                         peek(object, "step"_py).ptr())),
                       depth);
        };
        if (PyList_Check(raw)) {
            list(object, depth);
        } else if (PyTuple_Check(raw)) {
            taggedList(typeName(object) == "torch.Size" ? "size" : "tuple", object, depth);
        } else if (PyDict_Check(raw)) {
            taggedList("dict", attempt(PyDict_Items(raw)), depth);
        } else if (PySlice_Check(raw) || PyRange_Check(raw)) {
            three(PySlice_Check(raw) ? "slice" : "range");
        } else if (PyComplex_Check(raw)) {
            taggedList("complex", own(Py_BuildValue("(dd)", PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw))),
                       depth);
        } else {
            return false;
        }
        return true;
    }

    void number(const Number& read) {
        if (!read.symbolic) {
            out += read.text;
            return;
        }
        brief = read.text;
        if (read.is_symbol && symbols != nullptr) symbols->push_back(read.text);
        key("symbol", true);
        string(read.text);
        key("hint");
        string(read.hint);
        out += '}';
    }

    void numbers(const std::vector<Number>& all) {
        out += '[';
        for (const auto& each : all) {
            if (out.back() != '[') out += ',';
            number(each);
        }
        out += ']';
    }
};

void encodeHeld(Encoder& json, Handle value, bool constant, const GraphLookup& graph, int depth);

/// A module as its class and state, which an export can rebuild without a pickle and without the weights.
void encodeModule(Encoder& json, Handle module, const GraphLookup& graph, int depth) {
    const auto state = attempt(PyObject_GenericGetDict(module.ptr(), nullptr));
    const auto held = [&](const std::string&, Handle each) {
        encodeHeld(json, each, false, graph, depth + 1);
        return true;
    };
    json.key("module", true);
    json.name(reinterpret_cast<PyObject*>(Py_TYPE(module.ptr())));
    json.key("state");
    json.members(state, [&](const std::string& label, Handle each) {
        const bool plumbing = contains(label, "_hook") || label == "_parameters" || label == "_buffers" ||
                              label == "_modules" || label == "_non_persistent_buffers_set" ||
                              label == "_flat_weights" || label == "_flat_weight_refs";
        return !plumbing && held(label, each);
    });
    for (const Handle part : {"_parameters"_py, "_buffers"_py, "_modules"_py}) {
        json.key(text(part).substr(1));
        json.members(entry(state, part), held);
    }
    json.out += '}';
}

void encodeHeld(Encoder& json, Handle value, bool constant, const GraphLookup& graph, int depth) {
    if (inherits(value, "GraphModule") && depth < limits::argument_depth) {
        json.out += formatted(R"({{"graph":{}}})", raw(graph(value)));
    } else if (inherits(value, "Module") && depth < limits::argument_depth) {
        encodeModule(json, value, graph, depth);
    } else if (isTensor(value)) {
        json.key(constant ? "constant" : inherits(value, "Parameter") ? "parameter" : "buffer", true);
        json.tensor(value);
        if (const auto data = constant ? tensorData(value) : Object()) {
            json.key("data");
            json.value(data, 0);
        }
        json.out += '}';
    } else {
        json.value(value, 0);
    }
}

constexpr std::string_view too_large = R"({"opaque":"a value past the size limit"})";

/// One row must fit the ring. What would not is replaced whole, since cut JSON could not be read.
std::string bounded(std::string json, bool is_arguments = false) {
    if (json.size() <= limits::source_file) return json;
    return is_arguments ? formatted("[[{}]]", too_large) : std::string(too_large);
}

}  // namespace

std::string encodeTarget(Handle target) {
    Encoder json;
    if (PyUnicode_Check(target.ptr())) {
        json.key("name", true);
        json.string(text(target));
        return json.out + '}';
    }
    json.name(target);
    return json.out;
}

std::string encodeArguments(Handle arguments, Handle keywords, const NodeLookup& node) {
    Encoder json{"[", &node};
    json.list(arguments, 0);
    if (keywords && PyDict_Check(keywords.ptr()) && PyDict_Size(keywords.ptr()) > 0) {
        json.out += ',';
        json.members(keywords, [&](const std::string&, Handle each) {
            json.value(each, 1);
            return true;
        });
    }
    return bounded(std::move(json.out) + ']', /*is_arguments=*/true);
}

EncodedResult encodeResult(Handle example) {
    std::vector<std::string> symbols;
    Encoder json{{}, nullptr, &symbols};
    json.value(example, 0);
    auto brief = isTensor(example) || isSymbolic(example) ? std::move(json.brief) : describe(example);
    return {bounded(std::move(json.out)), std::move(brief), std::move(symbols)};
}

std::string encodeAttribute(Handle value, bool constant, const GraphLookup& graph) {
    Encoder json;
    encodeHeld(json, value, constant, graph, 0);
    return bounded(std::move(json.out));
}

}  // namespace unspool::capture
