#include "recorder/privacy/value_flow.h"

#include <algorithm>
#include <utility>

#include "recorder/format/spelling.h"
#include "recorder/format/text.h"
#include "recorder/format/wire.h"

namespace unspool::privacy {
namespace {

constexpr unsigned passed_on = data | environment;

}  // namespace

ValueFlow::Operation ValueFlow::operationOf(std::string_view opname, std::string_view argument) {
    constexpr int most_operands = 32;
    const auto counted = [&](int each, int more) {
        const auto count = static_cast<int>(std::min<double>(magnitudeOf(argument), most_operands));
        return static_cast<std::uint8_t>(count * each + more);
    };
    if (opname == "LOAD_CONST" || opname == "RETURN_CONST" || opname == "KW_NAMES" || opname == "LOAD_SMALL_INT")
        return {Action::loads_constant};
    if (opname == "LOAD_ATTR" || opname == "LOAD_METHOD") return {Action::loads_attribute, 1, credentialName(argument)};
    if (opname == "LOAD_GLOBAL" || opname == "LOAD_DEREF") return {Action::moves, 0, credentialName(argument)};
    if (opname.starts_with("CALL_INTRINSIC")) return {Action::builds, 1};
    if (opname == "CALL_FUNCTION_EX") return {Action::calls, 3};
    if (opname.starts_with("CALL")) return {Action::calls, counted(1, opname.ends_with("_KW") ? 3 : 2)};
    if (opname == "BUILD_STRING") return {Action::computes, counted(1, 0)};
    if (opname.starts_with("BUILD_")) return {Action::builds, counted(opname == "BUILD_MAP" ? 2 : 1, 0)};
    if (startsWithAny(opname, {"GET_ITER", "FOR_ITER", "UNPACK_"})) return {Action::builds, 1};
    if (opname == "BINARY_SLICE") return {Action::computes, 3};
    // Each engine has its own way to say that a format comes with the value.
    if (opname == "FORMAT_VALUE" && (counted(1, 0) >= 4 || argument.ends_with("True)") || argument.ends_with("format")))
        return {Action::computes, 2};
    if (startsWithAny(opname, {"BINARY_", "INPLACE_", "COMPARE_", "CONTAINS_", "FORMAT_WITH", "STORE_SUBSCR"}))
        return {Action::computes, 2};
    if (startsWithAny(opname, {"UNARY_", "FORMAT_", "CONVERT_", "TO_BOOL"}) || opname.ends_with("_IF_TRUE") ||
        opname.ends_with("_IF_FALSE"))
        return {Action::computes, 1};
    return {};
}

std::uint8_t& ValueFlow::markOf(ValueId value) {
    const auto index = store_again_ ? static_cast<std::size_t>(raw(value)) : 0;
    if (index >= marks_.size()) marks_.resize(2 * index + 1);
    return marks_[index];
}

void ValueFlow::see(const TextRow& row) {
    const auto is_of_opname = [](char letter) {
        return letter == '_' || isDigit(letter) || (letter >= 'A' && letter <= 'Z');
    };
    if (const auto name = credentialName(row.body); name != CredentialName::no) credential_names_[row.id] = name;
    if (std::ranges::all_of(row.body, is_of_opname)) opnames_[row.id] = row.body;
}

void ValueFlow::see(const TrackerRow& row) {
    trackers_[row.id] = {row.kind, row.kind == ValueKind::other && row.type == "numpy.ndarray"};
}

void ValueFlow::see(const InstructionRow& row) {
    const auto* opname = opnames_.find(row.opname);
    if (opname == nullptr) return;
    const auto operation = operationOf(*opname, row.argument);
    if (operation.action == Action::loads_constant) redactor_.noteAllIn(row.argument, in_code);
    if (!store_again_) return;
    const auto index = static_cast<std::size_t>(raw(row.id));
    if (index >= operations_.size()) operations_.resize(2 * index + 1);
    operations_[index] = operation;
}

template <class Visit>
void ValueFlow::eachOperand(const Visit& visit) {
    auto link = LinkRow{{}, step_.top, step_.rest};
    for (int count = 0; count < operation_.operands && given(link.value); ++count) {
        visit(link.value);
        const auto& next = links_[static_cast<std::size_t>(raw(link.rest)) % links_.size()];
        link = next.id == link.rest ? next : LinkRow{};
    }
}

// A number is read once it is on the stack. A string is often only passed along, so it must be worked on: a call
// counts only if the tracer did not follow it in.
void ValueFlow::see(const StepRow& row) {
    const bool has_read = operation_.action == Action::computes || operation_.action == Action::loads_attribute ||
                          (operation_.action == Action::calls && row.run == step_.run);
    if (has_read) eachOperand([&](ValueId each) { reveal(each); });
    step_ = row;
    const auto index = static_cast<std::size_t>(raw(row.instruction));
    operation_ = index < operations_.size() ? operations_[index] : Operation{};
    step_made_value_ = false;
    see(LinkRow{{}, row.top, {}});
}

void ValueFlow::see(const LinkRow& row) {
    if (given(row.id)) links_[static_cast<std::size_t>(raw(row.id)) % links_.size()] = row;
    if ((markOf(row.value) & unread) != 0 && isNumber(waitingText(row.value))) reveal(row.value);
}

void ValueFlow::see(const SlotRow& row) {
    if (row.kind == SlotKind::length || row.kind == SlotKind::turn) return;
    const auto mark = markOf(row.value);
    if (row.kind == SlotKind::version || row.kind == SlotKind::item) markOf(ValueId{raw(row.owner)}) |= mark & data;
    if ((mark & unread) == 0 || row.kind == SlotKind::version || row.kind == SlotKind::item) return;
    if (row.kind != SlotKind::key) return named(row.value, credential_names_.valueOrDefault(TextId{row.key}));
    const auto text = waitingText(row.value);
    if (!isString(text)) return;
    if (redactor_.isMadeOfNames(contentsOf(text))) return reveal(row.value);
    redactor_.noteHiddenKey(contentsOf(text));
}

void ValueFlow::see(const FirstItemsRow& row) {
    const bool is_exception = exceptions_.erase(row.id) > 0;
    CredentialName name{};
    bool is_key = row.keyed;
    for (std::string_view bytes = row.items; !bytes.empty(); is_key = row.keyed && !is_key) {
        const ValueId item{takeField(bytes).integer};
        if (is_key) {
            name = credential_keys_.valueOrDefault(item);
            see(SlotRow{owner(row.id), SlotKind::key, 0, 0, item});
        } else if (row.keyed) {
            named(item, name);
        } else if (is_exception) {
            reveal(item);
        } else {
            see(SlotRow{owner(row.id), SlotKind::item, 0, 0, item});
        }
    }
}

void ValueFlow::named(ValueId value, CredentialName name) {
    if (name == CredentialName::no) return;
    const auto text = waitingText(value);
    if (!isString(text) || !isCredential(name, contentsOf(text))) return;
    redactor_.noteCredential(contentsOf(text));
    reveal(value);
}

std::string_view ValueFlow::waitingText(ValueId value) const {
    const auto found = waiting_.find(value);
    return found == waiting_.end() ? std::string_view() : found->second.text;
}

void ValueFlow::wait(const ValueRow& row) {
    constexpr std::size_t most_waiting = 1 << 17;
    if (waiting_.size() == most_waiting) waiting_.clear();
    waiting_[row.id] = row;
    markOf(row.id) |= unread;
}

void ValueFlow::reveal(ValueId value) {
    if ((markOf(value) & unread) == 0) return;
    markOf(value) &= ~unread;
    auto waiting = waiting_.extract(value);
    if (!waiting) return;
    auto& row = waiting.mapped();
    if (const auto mark = redactor_.secretMark(row.text); !mark.empty()) {
        row.text = mark;
        markOf(value) |= environment;
    } else {
        redactor_.note(row.text, read);
        if (isString(row.text)) redactor_.secrets(row.text);
    }
    store_again_(row);
}

// What has a source came from outside the trace, whichever step met it first.
unsigned ValueFlow::inheritedBy(const ValueRow& row, ValueKind kind) {
    if (given(row.source) || !given(row.step) || kind == ValueKind::tensor || kind == ValueKind::null) return 0;
    unsigned marks = !data_steps_.empty() && data_steps_.contains(row.step) ? data : 0;
    // An array's shape is not its data, but a method of it leads there.
    if (row.step == step_.id && (operation_.action != Action::loads_attribute || kind == ValueKind::function))
        eachOperand([&](ValueId each) { marks |= markOf(each) & passed_on; });
    return marks;
}

void ValueFlow::redactLiteral(ValueRow& row, unsigned inherited, bool is_result) {
    const Identity literal = row.text;
    const bool is_number = literal.is_number;
    const bool is_of_step = store_again_ && row.step == step_.id;
    const auto length = std::exchange(row.target, 0);
    if (!is_number) {
        const auto contents = contentsOf(row.text);
        const auto name = std::max(credential_names_.valueOrDefault(row.source),
                                   is_of_step && is_result ? operation_.name : CredentialName::no);
        if (isCredential(name, contents) || looksRandom(contents)) redactor_.noteCredential(contents);
        if (const auto own = credentialName(contents); own != CredentialName::no) credential_keys_[row.id] = own;
    }
    if (is_of_step && operation_.action == Action::loads_constant) redactor_.note(literal, in_code);
    const auto origins = redactor_.originsOf(literal);
    const bool is_public = redactor_.isPublic(literal);
    if ((origins & unread) != 0 || is_public) inherited = 0;
    if ((inherited & environment) != 0) redactor_.note(literal, environment);
    const bool is_data = !redactor_.keepsData() && ((inherited | origins) & data) != 0;
    const bool is_computed = is_of_step && is_result && !given(row.source) && (origins & unread) == 0 &&
                             (is_number || operation_.action >= Action::computes);

    if (const auto mark = redactor_.secretMark(literal); !mark.empty()) {
        if (!is_number && (inherited & environment) != 0) redactor_.notePrivate(contentsOf(row.text));
        row.text = mark;
        markOf(row.id) |= environment;
    } else if (is_public || (is_number && redactor_.keepsData()) || (is_computed && !is_data)) {
        if (!is_public) redactor_.note(literal, read);
        if (!is_number) redactor_.secrets(row.text);
    } else if (is_number && !is_data && store_again_ && !isDistinctive(row.text)) {
        wait(row);  // it is shown as it is, and becomes public once it is read
    } else {
        const bool is_for_good = is_data || !store_again_;
        redactor_.note(literal, is_for_good ? data : unread);
        if (!store_again_ && !is_number && !redactor_.isMadeOfNames(contentsOf(row.text))) {
            redactor_.noteHiddenKey(contentsOf(row.text));
            if (!contains(row.text, " ")) redactor_.notePrivate(contentsOf(row.text));
        }
        if (is_for_good) markOf(row.id) |= data;
        if (!is_for_good) wait(row);
        row.text = placeholderFor(row.text, length);
    }
}

void ValueFlow::redact(ValueRow& row) {
    const auto [kind, is_array] = trackers_.valueOrDefault(row.tracker);
    const bool is_result = row.step == step_.id && !std::exchange(step_made_value_, true);
    const auto inherited = inheritedBy(row, kind);
    const bool has_value = kind == ValueKind::constant || kind == ValueKind::lazy || kind == ValueKind::other;
    if (has_value && (isNumber(row.text) || isString(row.text))) return redactLiteral(row, inherited, is_result);

    if (kind == ValueKind::exception && store_again_) exceptions_.insert(row.id);
    if (kind != ValueKind::constant) markOf(row.id) |= inherited | (is_array ? data : 0);
    if (kind == ValueKind::symbol) {
        redactor_.message(row.text);
    } else if (has_value && !row.text.empty() &&
               (startsWithAny(row.text, {"(", "[", "-", "range("}) || isDigit(row.text[0]))) {
        if (store_again_ && row.step == step_.id && operation_.action == Action::loads_constant)
            redactor_.noteAllIn(row.text, in_code);
        for (const auto& each : stringsIn(row.text)) redactor_.note(each.text, unread);
        redactor_.items(row.text);
    } else if ((kind == ValueKind::tensor || kind == ValueKind::lazy) && contains(row.text, "] ")) {
        redactor_.noteAllIn(row.text, read);
    }
}

}  // namespace unspool::privacy
