// Joins the engines to a writer in the recorded process, and keeps them right across fork().
#pragma once

#include "engine/dynamo/engine.h"
#include "recorder/writer/destination.h"
#include "recorder/writer/writer.h"

namespace unspool {

namespace exporting {
class Engine;
}
namespace shapes {
class SizeWatcher;
}
namespace native {
struct SharedRecordingState;
}

/// All methods need the GIL.
class Recorder {
public:
    /// For a `record` run, the file is claimed when the first trace begins. Otherwise `output` is made now.
    Recorder(Destination destination, std::vector<MetaRow> facts, bool keep_data);
    Recorder(const Recorder&) = delete;
    Recorder& operator=(const Recorder&) = delete;
    ~Recorder();

    /// From now on Dynamo's traces are recorded here. torch._dynamo must have been imported.
    void attach();
    /// From now on the native engine's are, unless a later recorder is open too.
    void attachNative();
    /// From now on non-strict exports are recorded too. torch.export._trace must have been imported.
    void attachExport();
    void detachExport();
    /// For `check`: the export in progress was given a tensor's real data, through this method.
    void exportReadData(const std::string& method);
    /// From now on each compiled call is timed. It must be attached.
    void profile(bool against_eager) { engine_.value().profile(against_eager); }
    /// What the watchers of PyTorch write through. The first call claims the file.
    std::shared_ptr<capture::Tables> tablesFor(const std::string& engine);
    void note(const std::string& key, const std::string& value);
    /// In a forecast: the program's strict export has succeeded. It is worth a recording, though nothing was traced.
    void noteExported();
    void close();

private:
    void open(const std::string& engine);
    std::shared_ptr<capture::RowWriter> rowsFor(const std::string& engine);
    void watchSizes();
    void finishEngine();
    static void watchForks();

    Destination destination_;
    std::vector<MetaRow> facts_;
    bool keep_data_;
    bool forked_ = false;
    std::shared_ptr<Writer> writer_;
    std::shared_ptr<capture::RowWriter> rows_;
    std::shared_ptr<capture::Tables> tables_;
    std::string first_engine_;
    std::optional<dynamo::Engine> engine_;
    std::unique_ptr<shapes::SizeWatcher> sizes_;
    std::unique_ptr<exporting::Engine> export_;
    std::shared_ptr<native::SharedRecordingState> native_;
};

}  // namespace unspool
