// Follows the rows of a trace, to tell which strings and numbers it read, and which it computed from private ones.
//
// A value is first stored without its text. If a later step reads it, it is stored again with it.
#pragma once

#include <array>
#include <unordered_map>
#include <unordered_set>

#include "recorder/format/rows.h"
#include "recorder/privacy/redactor.h"

namespace unspool::privacy {

class ValueFlow {
public:
    /// Without `store_again` the trace is over: what it read is not known, and only the code's constants are shown.
    ValueFlow(Redactor& redactor, std::function<void(const ValueRow&)> store_again)
        : redactor_(redactor), store_again_(std::move(store_again)) {}

    void see(const TextRow& row);
    void see(const TrackerRow& row);
    void see(const InstructionRow& row);
    void see(const StepRow& row);
    void see(const LinkRow& row);
    void see(const SlotRow& row);
    void see(const FirstItemsRow& row);
    void redact(ValueRow& row);

    /// What the step gives is data, since it ran code that the tracer did not follow.
    void givesData(StepId step) { data_steps_.insert(step); }
    /// Whatever is computed from this value is data.
    void holdsData(ValueId value) { markOf(value) |= data; }
    bool isData(ValueId value) { return (markOf(value) & data) != 0; }

private:
    enum class Action : std::uint8_t { moves, loads_constant, loads_attribute, builds, computes, calls };
    struct Operation {
        Action action = Action::moves;
        std::uint8_t operands = 0;
        CredentialName name{};  // of what it loads
    };
    struct Tracker {
        ValueKind kind{};
        bool is_array = false;
    };

    static Operation operationOf(std::string_view opname, std::string_view argument);
    std::uint8_t& markOf(ValueId value);
    template <class Visit>
    void eachOperand(const Visit& visit);
    unsigned inheritedBy(const ValueRow& row, ValueKind kind);
    void redactLiteral(ValueRow& row, unsigned inherited, bool is_result);
    /// Empty if it is not waiting.
    std::string_view waitingText(ValueId value) const;
    void wait(const ValueRow& row);
    void reveal(ValueId value);
    void named(ValueId value, CredentialName name);

    Redactor& redactor_;
    std::function<void(const ValueRow&)> store_again_;
    FlatMap<TextId, CredentialName> credential_names_;
    FlatMap<TextId, std::string> opnames_;  // each text that could be one
    FlatMap<TrackerId, Tracker> trackers_;
    std::vector<Operation> operations_;  // by an instruction's id
    std::array<LinkRow, 4096> links_;    // the latest, by id
    StepRow step_;
    Operation operation_;
    bool step_made_value_ = false;
    std::unordered_set<StepId> data_steps_;
    /// By a value's id: `data` or `environment` if it passes that on, and `unread` if it is in `waiting_`.
    std::vector<std::uint8_t> marks_;
    std::unordered_map<ValueId, ValueRow> waiting_;
    FlatMap<ValueId, CredentialName> credential_keys_;
    std::unordered_set<ValueId> exceptions_;
};

}  // namespace unspool::privacy
