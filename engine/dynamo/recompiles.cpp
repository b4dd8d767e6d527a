#include "engine/dynamo/recompiles.h"

#include "recorder/format/differences.h"
#include "recorder/format/guard_failure.h"
#include "recorder/format/text.h"

namespace unspool::dynamo {

using namespace python;

namespace {

constexpr std::size_t most_earlier = 32;

}  // namespace

void Recompiles::compiled(CodeId code, CompileId compile, std::string label, std::shared_ptr<const Guards> guards) {
    auto& all = earlier_[code];
    std::erase_if(all, [&](const Earlier& each) { return each.label == label; });  // from before a reset
    all.push_front({compile, std::move(label), std::move(guards)});
    if (all.size() > most_earlier) all.pop_back();
}

ProblemRow Recompiles::explain(const capture::Code& code, const std::vector<std::string>& reasons, Handle frame) const {
    const auto modes = readModes();
    const bool labelled =
        std::isdigit(static_cast<unsigned char>(reasons.front()[0])) != 0 && contains(reasons.front(), ": ");
    const Earlier* nearest = nullptr;
    std::vector<Change> changes{readGuardFailure(reasons.front())};
    const auto consider = [&](const Earlier& each) {
        const auto its_own = [&](const std::string& reason) {
            return !labelled || reason.starts_with(each.label + ":");
        };
        const auto reason = std::ranges::find_if(reasons, its_own);
        if (reason == reasons.end() || (!labelled && nearest != nullptr)) return;
        auto found = changesFrom(each.guards->differencesAt(frame, modes), readGuardFailure(*reason));
        if (nearest != nullptr && distanceOf(found) >= distanceOf(changes)) return;
        nearest = &each;
        changes = std::move(found);
    };
    if (const auto known = earlier_.find(code.row.id); known != earlier_.end())
        std::ranges::for_each(known->second, consider);

    ProblemRow made;
    made.kind = ProblemKind::recompile;
    made.cause = Cause::guard_failed;
    made.code = code.row.id;
    made.file = code.row.file;
    made.line = code.row.line;
    auto& named = changes.front();
    if (nearest != nullptr) {
        made.earlier = nearest->compile;
        if (const auto origin = nearest->guards->originOf(named.source); given(origin.step)) {
            made.step = origin.step;
            made.file = origin.line.file;
            made.line = origin.line.number;
            if (!given(named.guarded)) named.guarded = origin.step;
        }
    }
    storeChanges(made, changes, reasons);
    return made;
}

}  // namespace unspool::dynamo
