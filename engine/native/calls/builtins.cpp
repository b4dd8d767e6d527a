#include "engine/native/calls/builtins.h"

#include "engine/capture/literal.h"
#include "engine/native/calls/builtin_models.h"
#include "engine/native/calls/tensors.h"
#include "recorder/format/text.h"

namespace unspool::native {
namespace {
namespace builtin_rules {

using enum Reach;

constexpr Builtin keeps{};
constexpr Builtin iterates{shallow, shallow, iterable};
constexpr Builtin iterates_first{shallow, deep, iterable};
constexpr Builtin hashes{hashed, hashed, hashed};
constexpr Builtin reads{deep, deep, deep};
constexpr Builtin computes{deep, deep, deep, Change::none, true};

constexpr Builtin changing(Change how, Reach rest, Reach callbacks = none) {
    return {none, rest, callbacks, how};
}

constexpr Builtin modelled(Builtin::Model model, Builtin otherwise = keeps) {
    otherwise.model = model;
    return otherwise;
}

struct Row {
    std::string_view names;
    Builtin rule;
};

/// A name is `owner.function`, a class's C name for calling the class, or that and `()` for calling an instance.
/// `*.name` is that method of any builtin that is not foreign or a tensor, and `owner.*` whatever else it has.
constexpr std::array rows{
    Row{"builtins.callable builtins.globals builtins.__build_class__ type super object slice property staticmethod "
        "classmethod method cell mappingproxy types.SimpleNamespace types.GenericAlias "
        "operator.attrgetter operator.methodcaller _functools.cmp_to_key *.__class_getitem__ *.__init_subclass__ "
        "*.__subclasshook__ *.__set_name__ object.__init__ type.__init__ type.mro type.__prepare__ type.__or__ "
        "type.__ror__ type.__instancecheck__ type.__subclasscheck__ object.__new__ type.__new__ list.__new__ "
        "dict.__new__ set.__new__ collections.deque.__new__ types.SimpleNamespace.__new__ property.getter "
        "property.setter property.deleter property.__init__ object.__eq__ object.__ne__ object.__repr__ "
        "object.__str__ object.__format__ _abc._abc_init _typing._idfunc *.__length_hint__ _thread.allocate_lock",
        keeps},
    Row{"list tuple zip reversed map filter itertools.chain itertools.chain.from_iterable itertools.cycle "
        "itertools.product itertools.zip_longest itertools.pairwise itertools.starmap itertools.takewhile "
        "itertools.dropwhile itertools.filterfalse itertools.accumulate itertools.compress tuple.__new__ "
        "builtins.issubclass *.keys *.values *.items *.copy *.__copy__ *.__iter__ *.__reversed__ *.__add__ "
        "*.__getnewargs__ dict.__or__ dict.__ror__ collections.OrderedDict.__or__",
        iterates},
    Row{"enumerate collections.deque itertools.islice itertools.tee itertools.permutations itertools.combinations "
        "itertools.combinations_with_replacement itertools.batched *.__mul__ *.__rmul__",
        iterates_first},
    Row{"functools.partial", {shallow}},
    Row{"itertools.repeat", {none, deep}},
    Row{"itertools.groupby", {shallow, none, deep}},
    Row{"_functools.reduce", {none, none, iterable}},
    Row{"builtins.sorted", {shallow, none, deep}},
    Row{"builtins.min builtins.max", {shallow, shallow, deep, Change::none, true}},
    Row{"set frozenset frozenset.__new__ frozenset.* set.* dict_keys.* str.join *.fromkeys operator.itemgetter",
        hashes},
    Row{"dict collections.OrderedDict collections.defaultdict", modelled(models::mapping, {none, none, hashed})},
    Row{"builtins.ascii builtins.bin builtins.chr builtins.divmod builtins.format builtins.hex builtins.oct "
        "builtins.ord builtins.repr builtins.any builtins.all builtins.sum str bytes complex range itertools.count "
        "sys.intern cmath.* unicodedata.* _string.* _struct.pack _struct.unpack _struct.calcsize _bisect.bisect_left "
        "_bisect.bisect_right posix.fspath posix._path_normpath re.Match.* torch.device torch.finfo torch.iinfo "
        "numpy.dtype torch.Size.* *.count *.index *.__eq__ *.__ne__ *.__lt__ *.__le__ *.__gt__ "
        "*.__ge__ *.__repr__ *.__str__ *.__format__ *.__sizeof__ functools.KeyWrapper.*",
        reads},
    Row{"math.prod", reads},
    Row{"builtins.abs builtins.pow builtins.round int float _operator.index math.*", computes},
    Row{"str.format str.format_map", modelled(models::format, reads)},
    Row{"torch.Size", modelled(models::size, iterates)},

    Row{"*.append", changing(Change::append, none)},
    Row{"*.extend *.__iadd__", changing(Change::append, shallow, iterable)},
    Row{"*.appendleft *.reverse *.clear", changing(Change::rewrite, none)},
    Row{"*.extendleft list.__init__ collections.deque.__init__", changing(Change::rewrite, shallow, iterable)},
    Row{"*.insert", modelled(models::insert, changing(Change::rewrite, none))},
    Row{"list.pop set.pop collections.deque.pop *.popleft *.popitem *.rotate *.__imul__",
        changing(Change::rewrite, deep)},
    Row{"list.remove collections.deque.remove _heapq.heappush _heapq.heappop _heapq.heapify",
        {deep, deep, deep, Change::rewrite}},
    Row{"list.sort", changing(Change::rewrite, none, deep)},
    Row{"set.add set.remove set.discard *.move_to_end", changing(Change::rewrite, key, deep)},
    Row{"set.update set.__init__ set.clear set.difference_update set.intersection_update "
        "set.symmetric_difference_update set.__ior__ set.__iand__ set.__isub__ set.__ixor__ "
        "_collections._count_elements",
        changing(Change::rewrite, hashed, hashed)},
    Row{"*.update dict.__ior__ dict.__init__ collections.OrderedDict.__init__ collections.defaultdict.__init__",
        modelled(models::mapping, changing(Change::rewrite, none, hashed))},
    Row{"BaseException.* BaseExceptionGroup.derive *.__init__ *.__setstate__", changing(Change::rewrite, none)},
    Row{"BaseExceptionGroup.split BaseExceptionGroup.subgroup", {shallow, none, deep}},
    Row{"generator.* *.__next__", {iterable}},

    Row{"*.__getitem__ collections.defaultdict.__missing__", modelled(models::getItem)},
    Row{"*.__setitem__ *.__delitem__", modelled(models::setItem)},
    Row{"*.__contains__ set.__contains__ frozenset.__contains__", modelled(models::contains, {none, none, deep})},
    Row{"*.__len__ set.__len__", modelled(models::ownLength)},
    Row{"*.get", modelled(models::get)},
    Row{"*.pop", modelled(models::pop)},
    Row{"*.setdefault", modelled(models::setDefault)},
    Row{"builtins.len", modelled(models::length)},
    Row{"bool", modelled(models::truth)},
    Row{"builtins.iter", modelled(models::iterate)},
    Row{"builtins.next", {iterable}},
    Row{"builtins.isinstance", modelled(models::isInstance, {none, shallow, deep})},
    Row{"_abc._abc_instancecheck _abc._abc_subclasscheck", modelled(models::abstractCheck)},
    Row{"builtins.id", modelled(models::address)},
    Row{"builtins.hash *.__hash__", modelled(models::address, {key, none, deep})},
    Row{"builtins.getattr", modelled(models::getAttribute)},
    Row{"builtins.hasattr", modelled(models::hasAttribute)},
    Row{"builtins.setattr builtins.delattr", modelled(models::setAttribute)},
    Row{"builtins.vars builtins.locals builtins.dir *.__dir__", modelled(models::variables)},
    Row{"*.__getattribute__", modelled(models::getOwnAttribute)},
    Row{"*.__setattr__ *.__delattr__", modelled(models::setOwnAttribute)},
    Row{"*.__get__ *.__set__ *.__delete__", modelled(models::descriptor)},
    Row{"*.__reduce__ *.__reduce_ex__ *.__getstate__", modelled(models::state)},
    Row{"type.__call__", modelled(models::construct)},
    Row{"function.__call__ method.__call__ builtin_function_or_method.__call__", modelled(models::forward)},
    Row{"functools.partial() functools.partial.__call__ staticmethod()", modelled(models::wrapped)},
    Row{"functools.KeyWrapper()", keeps},
    Row{"weakref.ReferenceType", modelled(models::weakReference)},
    Row{"weakref.ReferenceType()", modelled(models::referent)},
    Row{"sys.exc_info sys.exception", modelled(models::handledException)},
};

}  // namespace builtin_rules

const Builtin* builtinNamed(const std::string& name) {
    static const auto table = [] {
        std::unordered_map<std::string_view, const Builtin*> all;
        for (const auto& row : builtin_rules::rows) {
            for (const auto each : split(row.names, ' ')) all[each] = &row.rule;
        }
        return all;
    }();
    const auto found = table.find(name);
    return found == table.end() ? nullptr : found->second;
}

const Builtin* forMethod(PyTypeObject* owner, const std::string& method) {
    const auto family = familyOf(owner);
    const std::string prefix =
        family == Family::exception && method != "split" && method != "subgroup" ? "BaseException" : owner->tp_name;
    if (const auto* exact = builtinNamed(prefix + "." + method)) return exact;
    const bool about_attributes = method == "__getattribute__" || method == "__setattr__" || method == "__delattr__";
    if (about_attributes) return builtinNamed("*." + method);
    if (family == Family::atom) return &builtin_rules::reads;
    if (family == Family::foreign || isGraphValue(family)) return nullptr;
    if (method == "__new__") return family == Family::exception ? &builtin_rules::keeps : builtinNamed(prefix);
    const auto* rule =
        family == Family::set && method != "copy" && method != "__iter__" && !method.starts_with("__reduce")
            ? nullptr
            : builtinNamed("*." + method);
    return rule != nullptr ? rule : builtinNamed(prefix + ".*");
}

}  // namespace

const Builtin* builtinFor(Handle callable) {
    PyObject* raw = callable.ptr();
    if (PyType_Check(raw)) {
        const auto family = familyOf(asType(raw));
        if (const auto* rule = builtinNamed(asType(raw)->tp_name)) return rule;
        return family == Family::exception ? &builtin_rules::keeps
               : family == Family::atom    ? &builtin_rules::reads
               : family == Family::tuple   ? &builtin_rules::iterates
                                           : nullptr;
    }
    if (Py_IS_TYPE(raw, &PyMethodDescr_Type) || Py_IS_TYPE(raw, &PyWrapperDescr_Type))
        return forMethod(PyDescr_TYPE(raw), python::text(PyDescr_NAME(raw)));
    if (!PyCFunction_Check(raw)) return builtinNamed(std::string(builtinBase(Py_TYPE(raw))->tp_name) + "()");
    const auto* function = reinterpret_cast<PyCFunctionObject*>(raw);
    const std::string name = function->m_ml->ml_name;
    if (function->m_self != nullptr && PyType_Check(function->m_self))
        return forMethod(builtinBase(asType(function->m_self)), name);
    const auto module = python::text(function->m_module);
    const auto* rule = builtinNamed(module + "." + name);
    return rule != nullptr ? rule : builtinNamed(module + ".*");
}

bool isNumericCall(Trace& trace, const Builtin& rule, Arguments arguments) {
    if (!rule.numeric || arguments.names) return false;
    bool computed = false;
    for (PyObject* each : arguments.all) {
        const auto family = familyOf(each);
        const bool symbol = trace.graphs.isSymbol(each);
        // The least of some tensors is one of them, and which one is a branch.
        if (isGraphValue(family) ? rule.first != Reach::deep : family != Family::atom && !symbol) return false;
        computed |= symbol || isGraphValue(family);
    }
    return computed;
}

void inspectArguments(Trace& trace, const Builtin& rule, Arguments arguments) {
    for (std::size_t index = 0; index < arguments.all.size(); ++index)
        inspect(trace, arguments.all[index],
                index == 0 && (arguments.count() > 0 || rule.rest < rule.first) ? rule.first : rule.rest);
    if (arguments.count() > 0) change(trace, arguments[0], rule.change);
}

Object callBuiltin(Trace& trace, const Builtin& rule, Handle callable, Arguments arguments) {
    if (isNumericCall(trace, rule, arguments)) return numericOperation(trace, callable, arguments);
    if (auto result = rule.model == nullptr ? Object() : rule.model(trace, callable, arguments)) return result;
    inspectArguments(trace, rule, arguments);
    // A tensor's own __repr__ or __format__ would only meet the same break again.
    const bool of_tensor = rule.first == Reach::deep && arguments.count() > 0 && isGraphValue(familyOf(arguments[0])) &&
                           rule.model == nullptr;
    const Scoped during(mode(), of_tensor ? Mode::off : mode());
    return runWithCallbacks(trace, rule.callbacks, [&] { return invoke(callable, arguments); });
}

}  // namespace unspool::native
