#include "engine/native/guards/replay_plan.h"

#include "engine/capture/literal.h"
#include "engine/native/cpython/python_half.h"
#include "engine/native/values/contents.h"

namespace unspool::native {
namespace {

/// Whether every equal constant of its type is this very object.
bool isOneOfAKind(Handle constant) {
    const auto number = python::integer(constant).value_or(INT64_MAX);
    return constant.is_none() || PyBool_Check(constant.ptr()) || (number >= -5 && number <= 256);
}

/// The slots of a set that hold a member, in the order of iteration.
std::vector<setentry*> slotsOfSet(Handle set) {
    const auto& raw = *reinterpret_cast<PySetObject*>(set.ptr());
    std::vector<setentry*> entries;
    for (auto& each : std::span(raw.table, static_cast<std::size_t>(raw.mask) + 1)) {
        if (each.key != nullptr && each.hash != -1) entries.push_back(&each);
    }
    return entries;
}

bool hasHash(PyObject* key, const setentry* entry) {
    const auto hash = PyObject_Hash(key);
    if (hash == -1) forgive(PyExc_Exception);
    return hash == entry->hash;
}

/// Puts `members` in the slots that `pattern` has filled. One that is hashed by its address belongs elsewhere.
void fillLike(Handle pattern, Handle set, std::span<PyObject* const> members) {
    if (!members.empty() && !std::ranges::equal(members, slotsOfSet(pattern), hasHash))
        return addContents(set, members);
    copySetLayout(pattern, set);
    const auto entries = slotsOfSet(set);
    for (std::size_t at = 0; at < members.size(); ++at) Py_SETREF(entries[at]->key, Py_NewRef(members[at]));
}

}  // namespace

/// Walks objects as they are at the trace's end. A mutable one is made empty and then filled, so cycles come back.
class ReplayPlan::Writer {
public:
    Writer(std::vector<Line>& lines, OutsideObjects& outside, const OutputOf& output, bool dry_run)
        : lines_(lines), outside_(outside), output_(output), dry_run_(dry_run) {
        for (auto& each : outside.guards().checks) {
            const auto access = outside.guards().sources[static_cast<std::size_t>(each.source)].access;
            if (each.check == Check::equal && access != Access::probe && !isOneOfAKind(each.expected))
                guarded_by_value_.emplace(each.expected.ptr(), &each);
        }
    }

    int part(Handle object) {
        if (const auto found = made_.find(object.ptr()); found != made_.end()) {
            has_cycle_ |= unfinished_.contains(object.ptr());
            return found->second;
        }
        constexpr int deepest = 2000;
        const Scoped deeper(depth_, depth_ + 1);
        if (depth_ > deepest) throw Unrepeatable{"a structure nested more than 2,000 deep"};
        if (const auto* known = outside_.find(object))
            return keep(object, add({.action = Action::source, .index = known->source}));
        if (const auto position = output_(object)) {
            const int line = keep(object, add({.action = Action::output, .index = *position}));
            // A dry run's results have attributes that real ones lack, and its plan is never followed.
            return dry_run_ ? line : withDict(object, line);
        }
        if (const auto source = sourceOfConstant(object); source != no_source)
            return keep(object, add({.action = Action::source, .index = source}));
        unfinished_.insert(object.ptr());
        const int line = build(object);
        unfinished_.erase(object.ptr());
        return line;
    }

    void replay(const OutsideObjects::Known& known) {
        const int target = part(known.object);
        const auto contents = known.replaced || !known.written ? contentsOf(known.object) : Object();
        if (known.replaced) {
            add({Action::clear, {target}});
            fill(known.object, target);
        } else if (!known.written) {
            add({Action::add, parts(items(contents).subspan(items(known.before).size()), {target})});
        } else {
            const auto written = contentsOf(known.written);
            for (std::size_t at = 0; at < items(written).size(); at += 2) {
                const Handle key = items(written)[at];
                if (python::isTrue(items(written)[at + 1])) add({Action::remove, {target, part(key)}});
                if (const auto value = python::entry(known.object, key))
                    add({Action::add, {target, part(key), part(value)}});
            }
        }
    }

    void copyPlace(Handle object, Handle place) {
        std::vector all{part(object)};
        if (const auto value = readPlace(object, place)) all.push_back(part(value));
        add({Action::place, std::move(all), hold(place)});
    }

    void copyClassEntry(Handle type, Handle name) {
        std::vector all{part(type)};
        if (const auto value = python::entry(asType(type)->tp_dict, name)) all.push_back(part(value));
        add({Action::classEntry, std::move(all), hold(name)});
    }

    template <class... Operands>
    int call(Handle function, const Operands&... operands) {
        return add({Action::call, {constant(function), part(operands)...}});
    }

private:
    int add(Line line) {
        lines_.push_back(std::move(line));
        return static_cast<int>(lines_.size()) - 1;
    }

    /// A later call may have an equal object in the place of one that is guarded by its value, and gives that back.
    SourceIndex sourceOfConstant(Handle object) {
        const auto [first, last] = guarded_by_value_.equal_range(object.ptr());
        if (first == last) return no_source;
        // Which of several places it came from is not known, so they must go on holding this one.
        if (std::next(first) != last)
            std::for_each(first, last, [](auto& each) { each.second->check = Check::identical; });
        return first->second->source;
    }

    int constant(Handle object) { return add({Action::constant, {}, hold(object)}); }

    /// An immutable object in a cycle is reached again while its parts are written, and the first one made counts.
    int keep(Handle object, int line) {
        kept_.push_back(hold(object));
        return made_.try_emplace(object.ptr(), line).first->second;
    }

    std::vector<int> parts(std::span<PyObject* const> objects, std::vector<int> first = {}) {
        for (PyObject* each : objects) first.push_back(part(each));
        return first;
    }

    void fill(Handle container, int line) {
        const auto contents = contentsOf(container);
        const bool is_set = PyAnySet_Check(container.ptr());
        const auto is_fixed = [&](PyObject* each) { return isConstant(each) && !hasComputedPart(each); };
        // The order of a set depends on all that was ever done to it, so it is copied as it lies in memory.
        if (is_set) {
            const auto pattern = checked(PySet_New(nullptr));
            copySetLayout(container, pattern);
            std::vector all{line};
            if (!std::ranges::all_of(items(contents), is_fixed)) {
                all = parts(items(contents), {line});
                for (auto* each : slotsOfSet(pattern)) Py_SETREF(each->key, Py_NewRef(Py_None));
            }
            add({Action::copySet, std::move(all), pattern});
        } else {
            add({Action::add, parts(items(contents), {line})});
        }
        if (is_set || PyDict_Check(container.ptr())) checkKeys(container, items(contents), is_set ? 1 : 2);
    }

    /// A key is hashed again as it is put in, and is by then as the trace left it.
    void checkKeys(Handle container, std::span<PyObject* const> contents, std::size_t stride) {
        bool by_state = false;
        for (std::size_t at = 0; at < contents.size(); at += stride) by_state |= mayHashByState(contents[at]);
        if (!by_state) return;
        if (has_cycle_) throw Unrepeatable{"a key that is part of a cycle, and has a hash of its own"};
        // A set that is made from another, or from a plain dict, takes the hashes that are stored there.
        const bool is_dict = PyDict_Check(container.ptr());
        const auto plain = is_dict ? python::attempt(PyDict_Copy(container.ptr())) : hold(container);
        const auto stored = plain ? python::attempt(PySet_New(plain.ptr())) : Object();
        if (!stored || sizeOf(stored) != sizeOf(container) ||
            !std::ranges::all_of(slotsOfSet(stored), [](const setentry* each) { return hasHash(each->key, each); }))
            throw Unrepeatable{"a key whose hash has changed since it was added"};
    }

    bool hasComputedPart(Handle constant) {
        if (familyOf(constant) == Family::atom)
            return outside_.isOwnAddress(python::integer(constant).value_or(0)) || output_(constant);
        const auto contents = contentsOf(constant);
        return std::ranges::any_of(items(contents), [this](PyObject* each) { return hasComputedPart(each); });
    }

    bool mayHashByState(Handle key) {
        if (outside_.find(key) != nullptr || isConstant(key) || isGraphValue(familyOf(key))) return false;
        return typeOf(key)->tp_hash != PyBaseObject_Type.tp_hash;
    }

    int withDict(Handle object, int line) {
        const auto dict = instanceDict(object);
        if (dict && (sizeOf(dict) > 0 || Py_REFCNT(dict.ptr()) > 2)) add({Action::setDict, {line, part(dict)}});
        return line;
    }

    int build(Handle object) {
        PyObject* raw = object.ptr();
        const Handle type = asObject(typeOf(object));
        switch (familyOf(object)) {
            case Family::atom:
                if (outside_.isOwnAddress(python::integer(object).value_or(0)))
                    throw Unrepeatable{"the id of a new object"};
                return constant(object);
            case Family::tuple: return buildTuple(object);
            case Family::slice: {
                const auto bounds = contentsOf(object);
                return call(type, items(bounds)[0], items(bounds)[1], items(bounds)[2]);
            }
            case Family::method: return call(type, PyMethod_GET_FUNCTION(raw), PyMethod_GET_SELF(raw));
            case Family::cell: {
                const int line = keep(object, call(type));
                copyPlace(object, {});
                return line;
            }
            case Family::function: return buildFunction(object);
            case Family::builtin: {
                const auto self = python::peek(object, "__self__"_py);
                if (!python::present(self) || PyModule_Check(self.ptr()) || familyOf(self) == Family::foreign)
                    return constant(object);
                const auto name = member(object, "__name__"_py);
                if (checked(PyObject_RichCompareBool(member(self, name).ptr(), raw, Py_EQ)) == 0) break;
                return call(fromModule<"builtins", "getattr">(), self, name);
            }
            case Family::type:
                if (!isPythonClass(asType(object))) return constant(object);
                throw Unrepeatable{"the class " + capture::callableName(object)};
            case Family::set:
                if (isConstant(object) && !hasComputedPart(object)) return constant(object);
                if (PyFrozenSet_CheckExact(raw)) {
                    const int line = call(type);
                    fill(object, line);
                    return keep(object, line);
                }
                if (PyFrozenSet_Check(raw)) break;
                [[fallthrough]];
            case Family::list:
            case Family::dict:
            case Family::deque:
            case Family::object: return buildInstance(object);
            case Family::exception:
                if (own(PyException_GetTraceback(raw))) break;
                // Others, such as OSError, keep more than their arguments where only their constructor can put it.
                if (builtinBase(typeOf(object))->tp_basicsize != asType(PyExc_BaseException)->tp_basicsize) break;
                return buildInstance(object);
            case Family::holder:
                if (python::inherits(object, "types.SimpleNamespace")) return buildInstance(object);
                if (python::typeName(object) != "functools.partial") break;
                return buildPartial(object);
            default: break;
        }
        throw Unrepeatable{"an object of type " + std::string(python::typeName(object))};
    }

    int buildTuple(Handle object) {
        const auto first = lines_.size();
        auto all = parts(items(object));
        const bool fixed = lines_.size() == first + all.size() && std::ranges::all_of(all, [&](int each) {
                               return lines_[static_cast<std::size_t>(each)].action == Action::constant;
                           });
        if (fixed && isConstant(object)) {
            lines_.resize(first);
            return constant(object);
        }
        const int plain = add({Action::tuple, std::move(all)});
        auto* type = typeOf(object);
        if (type == &PyTuple_Type) return keep(object, plain);
        const auto make = member(asObject(builtinBase(type)), "__new__"_py);
        const int line = keep(object, add({Action::call, {constant(make), part(asObject(type)), plain}}));
        return withDict(object, line);
    }

    int buildInstance(Handle object) {
        const auto family = familyOf(object);
        const Handle base = asObject(builtinBase(typeOf(object)));
        const int line = keep(object, call(member(base, "__new__"_py), asObject(typeOf(object))));
        if (family == Family::deque) call(member(base, "__init__"_py), object, pack(), member(object, "maxlen"_py));
        if (isContainer(family)) fill(object, line);
        if (family == Family::exception) {
            for (const Handle name : {"args"_py, "__cause__"_py, "__context__"_py})
                copyPlace(object, _PyType_Lookup(asType(PyExc_BaseException), name.ptr()));
        }
        for (const auto slot : slotsOf(object)) copyPlace(object, slot);
        return withDict(object, line);
    }

    int buildFunction(Handle object) {
        const auto* raw = reinterpret_cast<PyFunctionObject*>(object.ptr());
        const Handle closure = raw->func_closure == nullptr ? Py_None : raw->func_closure;
        const int made =
            call(asObject(&PyFunction_Type), raw->func_code, raw->func_globals, raw->func_name, Py_None, closure);
        if (const int line = keep(object, made); line != made) return line;
        const Handle annotations = special(object, "__annotate__"_py) && raw->func_annotations == nullptr
                                       ? "__annotate__"_py
                                       : "__annotations__"_py;
        for (const Handle name :
             {"__defaults__"_py, "__kwdefaults__"_py, "__qualname__"_py, "__doc__"_py, "__module__"_py, annotations})
            copyPlace(object, name);
        if (!items(python::peek(object, "__type_params__"_py)).empty()) copyPlace(object, "__type_params__"_py);
        return withDict(object, made);
    }

    int buildPartial(Handle object) {
        const Handle type = asObject(typeOf(object));
        const auto function = member(object, "func"_py);
        const int line = keep(object, call(type, function));
        call(member(type, "__setstate__"_py), object,
             pack(function, member(object, "args"_py), member(object, "keywords"_py), Py_None));
        return withDict(object, line);
    }

    std::vector<Line>& lines_;
    OutsideObjects& outside_;
    const OutputOf& output_;
    bool dry_run_;
    std::unordered_multimap<PyObject*, Guard*> guarded_by_value_;
    std::unordered_map<PyObject*, int> made_;
    std::vector<Object> kept_;
    std::unordered_set<PyObject*> unfinished_;
    bool has_cycle_ = false;
    int depth_ = 0;
};

ReplayPlan::ReplayPlan(OutsideObjects& outside, const OutputOf& output, Handle result, const std::vector<Object>& calls,
                       bool dry_run) {
    const Untraced scope;
    if (outside.wasDisturbed()) throw Unrepeatable{"state that another thread changed during the trace"};
    Writer writer(lines_, outside, output, dry_run);
    result_ = writer.part(result);
    for (const auto* known : outside.changed()) writer.replay(*known);
    for (const auto& each : outside.places()) writer.copyPlace(each.object, each.place);
    for (const auto& each : outside.classWrites()) writer.copyClassEntry(each.object, each.place);
    for (const auto& each : calls) writer.call(pythonHalf().apply, each);
}

Object ReplayPlan::follow(const std::vector<Object>& sources, std::span<PyObject* const> outputs) const {
    std::vector<Object> made(lines_.size());
    std::vector<PyObject*> parts;
    for (std::size_t at = 0; at < lines_.size(); ++at) {
        const auto& line = lines_[at];
        parts.clear();
        for (const int each : line.parts) parts.push_back(made[static_cast<std::size_t>(each)].ptr());
        const auto rest = std::span(parts).subspan(parts.empty() ? 0 : 1);
        switch (line.action) {
            case Action::constant: made[at] = line.object; break;
            case Action::source: made[at] = sources[static_cast<std::size_t>(line.index)]; break;
            case Action::output: made[at] = hold(outputs[static_cast<std::size_t>(line.index)]); break;
            case Action::tuple: made[at] = tupleOf(parts); break;
            case Action::call: made[at] = invoke(parts[0], {rest}); break;
            case Action::clear: clearContents(parts[0]); break;
            case Action::add: addContents(parts[0], rest); break;
            case Action::remove: removeKey(parts[0], parts[1]); break;
            case Action::copySet: fillLike(line.object, parts[0], rest); break;
            case Action::place: writePlace(parts[0], line.object, rest.empty() ? nullptr : rest[0]); break;
            case Action::classEntry: writeClassEntry(parts[0], line.object, rest.empty() ? nullptr : rest[0]); break;
            case Action::setDict: setInstanceDict(parts[0], parts[1]); break;
        }
    }
    return made[static_cast<std::size_t>(result_)];
}

}  // namespace unspool::native
