// Every row passes through a screen on its way into a recording, which takes out what must not be shared.
// docs/privacy.md says what that is. A recording of an earlier release is screened as it is read for a report.
#pragma once

#include <any>
#include <functional>
#include <memory>

#include "recorder/format/rows.h"

namespace unspool::privacy {

/// The `meta` row that says that a recording was screened: "kept" under --keep-data, else "withheld".
inline constexpr const char* data_key = "data";

/// Whose environment this process has. That of a log's program is not known.
enum class Environment : std::uint8_t { of_program, of_another };

class Screen {
public:
    /// `is_name` says whether a word is a name in the program's code or in its libraries'.
    /// `store_again` is given a value that was stored without its text, once the trace has read it.
    /// It is empty for a recording that is being read.
    Screen(bool keep_data, std::function<bool(std::string_view)> is_name,
           std::function<void(const ValueRow&)> store_again, Environment environment = Environment::of_program);
    Screen(const Screen&) = delete;
    Screen& operator=(const Screen&) = delete;
    ~Screen();

    /// Rows that are left as they are: they have only numbers, or only the names and paths of code.
    void see(const StepRow& row);
    void see(const LinkRow& row);
    void see(const SlotRow& row);
    void see(const FirstItemsRow& row);
    void see(const TrackerRow& row);
    void see(const FileRow& row);
    void see(const GraphRow& row);
    void see(const CodeRow& /*row*/) {}
    void see(const CallerRow& /*row*/) {}
    void see(const FrameRow& /*row*/) {}
    void see(const OutlineRow& /*row*/) {}
    void see(const RuleRow& /*row*/) {}

    void redact(MetaRow& row);
    void redact(TextRow& row);
    void redact(SourceRow& row);
    void redact(InstructionRow& row);
    void redact(CompileRow& row);
    void redact(ValueRow& row);
    void redact(ProblemRow& row);
    void redact(NodeRow& row);
    void redact(MemberRow& row);
    void redact(AttributeRow& row);
    void redact(BundleRow& row);
    /// Each text of any other row is taken for a message.
    template <class Row>
    void redact(Row& row) {
        std::apply([&](auto&... members) { (redactField(members), ...); }, row.fields());
    }
    /// For a pointer to a row that was read.
    void redactRead(const std::any& row);

    /// For code whose instructions are not known. It masks the credentials, and lets the other constants be shown.
    void noteCode(std::string& text);
    /// A string or number, as Python prints it, that came out of a tensor or an array, or out of untraced code.
    void noteData(std::string_view literal);
    /// The same for all that a step gives, and for all that is computed from a value.
    void givesData(StepId step);
    void holdsData(ValueId value);
    bool isData(ValueId value);
    /// The backend may put the elements of weights into the code that it generates.
    void foldsWeights(CompileId compile);

private:
    void redactField(std::string& text);
    void redactField(Packed& packed) { redactField(packed.text); }
    template <class Number>
    void redactField(Number& /*number*/) {}

    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace unspool::privacy
