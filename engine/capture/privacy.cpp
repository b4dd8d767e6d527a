#include "engine/capture/privacy.h"

#include <map>

#include "engine/capture/literal.h"
#include "recorder/format/formatted.h"

namespace unspool::capture {

using namespace python;

namespace {

class DataSearch {
public:
    DataSearch(privacy::Screen& screen, bool with_strings) : screen_(screen), with_strings_(with_strings) {}

    void search(Handle value, bool is_data, int depth = 0) {
        constexpr int deepest = 8;
        constexpr std::size_t longest_setting = 8;
        PyObject* raw = value.ptr();
        if (raw == nullptr || depth > deepest || --budget_ < 0) return;
        if (isNumpyNumber(value)) return search(attempt(PyNumber_Float(raw)), true, depth);
        if (is_data && PyFloat_Check(raw)) screen_.noteData(formatted("{}", PyFloat_AS_DOUBLE(raw)));
        if (is_data && (PyLong_CheckExact(raw) || (with_strings_ && lengthOfText(value) > 0)))
            screen_.noteData(describe(value));
        const bool holds_data = is_data || PyList_Check(raw) || items(value).size() > longest_setting;
        for (std::size_t index = 0; index < items(value).size() && budget_ > 0; ++index)
            search(items(value)[index], holds_data, depth + 1);
        PyObject* item = nullptr;
        for (Py_ssize_t at = 0; PyDict_Check(raw) && budget_ > 0 && PyDict_Next(raw, &at, nullptr, &item) != 0;)
            search(item, is_data, depth + 1);
    }

private:
    privacy::Screen& screen_;
    bool with_strings_;
    int budget_ = 20'000;
};

}  // namespace

// Python keeps one copy of each name. Asking for that copy makes one, which from Python 3.12 on may never be freed, so
// the first answer is kept.
bool isNameInCode(std::string_view word) {
    static auto& answers = *new std::map<std::string, bool, std::less<>>;
    if (const auto known = answers.find(word); known != answers.end() && (known->second || PY_MINOR_VERSION == 12))
        return known->second;
    PyObject* name = PyUnicode_FromStringAndSize(word.data(), std::ssize(word));
    if (name == nullptr) return static_cast<bool>(attempt(nullptr));
    const auto made = hold(name);
    PyUnicode_InternInPlace(&name);
    const bool is_name = word.size() == 1 || !own(name).is(made);
    if (is_name || PY_MINOR_VERSION == 12) answers.emplace(word, is_name);
    return is_name;
}

std::int64_t lengthOfText(Handle object) {
    if (!object) return 0;
    return PyUnicode_CheckExact(object.ptr()) ? PyUnicode_GET_LENGTH(object.ptr())
           : PyBytes_CheckExact(object.ptr()) ? PyBytes_GET_SIZE(object.ptr())
                                              : 0;
}

bool isNumpyNumber(Handle object) {
    return typeName(object).starts_with("numpy.") &&
           (inherits(object, "numpy.floating") || inherits(object, "numpy.integer"));
}

void noteData(privacy::Screen& screen, Handle value) {
    DataSearch(screen, true).search(value, true);
}

void noteArgument(privacy::Screen& screen, Handle value) {
    DataSearch(screen, false).search(value, false);
}

}  // namespace unspool::capture
