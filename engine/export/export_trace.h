// One non-strict export: its runs of the model, its graph, and the problems that it ends in.
#pragma once

#include <memory>
#include <optional>

#include "engine/export/failures.h"
#include "engine/export/frames.h"
#include "engine/export/inputs.h"
#include "engine/export/node_origins.h"
#include "engine/export/stepper.h"

namespace unspool::exporting {

/// What the exports of one recording share.
struct Context {
    std::shared_ptr<capture::Tables> tables;
    bool forecast = false;  // for `check`: what the example's data gets an export past is an error all the same
    Listings listings = {};
    NodeOrigins origins = {};
    int exports = 0, packages = 0;
};

class ExportTrace : public Stepper::Listener {
public:
    ExportTrace(Context& context, python::Handle model, python::Handle arguments, python::Handle keywords);

    capture::TracePosition position() const;
    void nodeMade(python::Handle node);
    void tensorTraced(python::Handle tensor, python::Handle node);
    /// Something that would end a plain export, and that a draft goes on past.
    void blockerPassed(Cause cause, const std::string& subject, const std::string& detail);
    /// With the ExportedProgram, or with an exception.
    void end(python::Handle program, python::Handle exception);
    Site site() const { return run_ && run_->frames ? run_->frames->site() : Site{}; }

    Interest interestIn(python::Handle code) override;
    void entered(python::Handle frame) override;
    void stepped(python::Handle frame, int offset) override;
    void raised(python::Handle frame, python::Handle exception) override;
    void left(python::Handle frame, bool by_exception) override;
    void failed(const std::string& fault) override { writer_.sink().fail(fault); }

private:
    /// One call of the model. Older versions make two.
    struct Run {
        AttemptRow row;
        std::unique_ptr<capture::FxGraphs> graphs;
        StateChanges changes;
        std::unique_ptr<Values> values;
        std::unique_ptr<Frames> frames;
    };
    struct Raise {
        ValueId value{};
        python::Object exception;  // once it has left the model
        Site site;
        bool by_dynamo = false;
    };
    struct Output {
        UnknownPart part;
        ValueId value{};
    };

    void beginRun(const std::vector<Input>& arguments);
    void noteOrigins();
    void noteResult();
    ProblemRow failure(python::Handle exception);
    void blameUnknownClass(ProblemRow& problem) const;
    ProblemId store(ProblemRow problem);

    Context& context_;
    capture::RowWriter& writer_;
    python::Object model_;
    const capture::Code& forward_;
    CompileRow row_;
    std::unique_ptr<Run> run_;
    python::Object next_graph_, graph_;
    std::vector<std::pair<python::Object, NodeOrigins::Origin>> new_nodes_;
    std::vector<std::pair<python::Object, python::Object>> inputs_;  // of the next graph, with their nodes
    std::vector<UnknownPart> unknown_inputs_;
    std::vector<Output> unknown_outputs_;
    Site returned_;
    Raise raise_;
};

}  // namespace unspool::exporting
