// Joins the engine to a writer in the recorded process, and keeps the two right across fork().
#pragma once

#include "engine/dynamo/engine.h"
#include "recorder/writer/destination.h"
#include "recorder/writer/writer.h"

namespace unspool {

/// All methods need the GIL.
class Recorder {
public:
    /// With a roster, the file is claimed when Dynamo is first offered a frame. Without, `output` is made now.
    Recorder(Destination destination, std::vector<MetaRow> facts);
    Recorder(const Recorder&) = delete;
    Recorder& operator=(const Recorder&) = delete;
    ~Recorder() { close(); }

    void attach(const std::string& torch_version);
    void close();

private:
    void open(const std::filesystem::path& path);
    static void watchForks();

    Destination destination_;
    std::vector<MetaRow> facts_;
    std::shared_ptr<Writer> writer_;
    std::optional<dynamo::Engine> engine_;
};

}  // namespace unspool
