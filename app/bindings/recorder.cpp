#include "app/bindings/recorder.h"

#include <pthread.h>

#include <algorithm>
#include <set>
#include <utility>

#include "engine/export/engine.h"
#include "engine/python/object.h"
#ifdef UNSPOOL_NATIVE
#include "engine/native/engine.h"
#endif
#include "recorder/format/log.h"

namespace unspool {
namespace {

using python::operator""_py;  // NOLINT(misc-unused-using-decls): it does not see literals

struct OpenRecorders {
    std::mutex mutex;
    std::set<Recorder*> all;
    std::vector<std::shared_ptr<void>> inherited;  // a parent's, which a child must never destroy
};

OpenRecorders& openRecorders() {
    static auto& recorders = *new OpenRecorders;
    return recorders;
}

}  // namespace

namespace {

std::optional<std::int64_t> rankInProcessGroup() {
    const auto c10d = python::imported("torch.distributed.distributed_c10d");
    if (!python::isTrue(python::call(python::peek(c10d, "is_initialized"_py)))) return std::nullopt;
    return python::integer(python::call(python::peek(c10d, "get_rank"_py)));
}

/// A launcher's variable is inherited by what `mp.spawn` starts, so torch.distributed knows better.
std::string rankOfProcess() {
    const auto rank = rankInProcessGroup();
    return rank ? std::to_string(*rank) : rankInEnvironment();
}

#ifdef UNSPOOL_NATIVE
/// Those that take native traces, oldest first. They may be closed in any order.
std::vector<Recorder*>& nativeRecorders() {
    static auto& recorders = *new std::vector<Recorder*>;
    return recorders;
}
#endif

}  // namespace

Recorder::Recorder(Destination destination, std::vector<MetaRow> facts, bool keep_data)
    : destination_(std::move(destination)), facts_(std::move(facts)), keep_data_(keep_data) {
    static std::once_flag once;
    std::call_once(once, watchForks);
    if (destination_.run.empty()) open("dynamo");
    destination_.output = std::filesystem::absolute(destination_.output);
}

void Recorder::open(const std::string& engine) {
    const auto rank = rankOfProcess();
    auto facts = facts_;
    facts.insert(facts.end(), {{"engine", engine}, {"host", hostName()}, {"rank", rank}});
    if (rankInProcessGroup()) facts.push_back({"process_group", "1"});
    const std::lock_guard lock(openRecorders().mutex);
    if (!destination_.run.empty()) {
        writer_ = destination_.claim(std::move(facts), rank);
    } else if (forked_ || std::filesystem::is_directory(destination_.output)) {
        writer_ = destination_.claimFurther(std::move(facts), rank);
    } else {
        writer_ = std::make_shared<Writer>(destination_.output, facts);
    }
    openRecorders().all.insert(this);
}

std::shared_ptr<capture::RowWriter> Recorder::rowsFor(const std::string& engine) {
    if (!writer_) open(engine);
    if (!rows_) {
        rows_ = std::make_shared<capture::RowWriter>(writer_, keep_data_);
        first_engine_ = engine;
        const auto version = python::peek(python::imported("torch.version"), "__version__"_py);
        writer_->append(MetaRow{"torch", python::text(version)});
        writer_->append(MetaRow{"rank", rankOfProcess()});
    }
    writer_->append(MetaRow{"engine", (engine == "native") == (first_engine_ == "native") ? first_engine_ : "mixed"});
    return rows_;
}

std::shared_ptr<capture::Tables> Recorder::tablesFor(const std::string& engine) {
    if (!tables_) tables_ = std::make_shared<capture::Tables>(rowsFor(engine));
    return tables_;
}

void Recorder::note(const std::string& key, const std::string& value) {
    facts_.push_back({key, value});
    if (writer_) writer_->append(facts_.back());
}

void Recorder::noteExported() {
    rowsFor("native");
    note("exported", "");
}

void Recorder::attach() {
    if (engine_) return;
    engine_.emplace([this] { return tablesFor("dynamo"); });
    engine_->attach();
    watchSizes();
}

void Recorder::watchSizes() {
    if (!sizes_) sizes_ = std::make_unique<shapes::SizeWatcher>([this] { return tables_.get(); });
}

void Recorder::attachExport() {
    if (export_) return;
    watchSizes();
    const bool forecast = std::ranges::count(facts_, "forecast", &MetaRow::key) > 0;
    export_ = std::make_unique<exporting::Engine>([this](const std::string& engine) { return tablesFor(engine); },
                                                  [this] { return engine_ ? engine_->backendWatcher() : nullptr; },
                                                  *sizes_, forecast);
}

void Recorder::detachExport() {
    export_.reset();
}

void Recorder::exportReadData(const std::string& method) {
    if (export_) export_->dataWasRead(method);
}

Recorder::~Recorder() {
    close();
}

void Recorder::attachNative() {
#ifdef UNSPOOL_NATIVE
    std::erase(nativeRecorders(), this);
    nativeRecorders().push_back(this);
    native::currentRecording() = []() -> std::shared_ptr<native::SharedRecordingState> {
        if (nativeRecorders().empty()) return nullptr;
        auto& newest = *nativeRecorders().back();
        if (!newest.native_) newest.native_ = std::make_shared<native::SharedRecordingState>(newest.rowsFor("native"));
        return newest.writer_->failed() ? nullptr : newest.native_;
    };
#endif
}

// A worker that traced nothing must not take the place of the process that will.
void Recorder::finishEngine() {
    const auto speaks_for_the_run = [&] {
        const auto parent = python::peek(python::imported("multiprocessing.process"), "_parent_process"_py);
        return writer_ || (!forked_ && !python::present(parent) && destination_.claimed().empty());
    };
    try {
        engine_->finish(!destination_.run.empty(), speaks_for_the_run);
    } catch (const std::exception& error) {
        logDebug(error.what());
    } catch (const python::Interruption&) {
        logDebug("interrupted while closing");
    }
}

void Recorder::close() {
    if (engine_) finishEngine();
    export_.reset();
    sizes_.reset();
    engine_.reset();
#ifdef UNSPOOL_NATIVE
    std::erase(nativeRecorders(), this);
#endif
    native_.reset();
    tables_.reset();
    if (const auto rows = std::exchange(rows_, nullptr)) rows->storeCounts();
    const std::lock_guard lock(openRecorders().mutex);
    openRecorders().all.erase(this);
    if (writer_) writer_->close();
}

void Recorder::watchForks() {
    const auto before = [] {
        openRecorders().mutex.lock();
        for (auto* each : openRecorders().all) each->writer_->pause();
    };
    const auto in_parent = [] {
        for (auto* each : openRecorders().all) each->writer_->resume();
        openRecorders().mutex.unlock();
    };
    const auto in_child = [] {
        for (auto* each : std::exchange(openRecorders().all, {})) {
            each->writer_->disown();
            openRecorders().inherited.insert(
                openRecorders().inherited.end(),
                {std::move(each->writer_), std::move(each->rows_), std::move(each->native_), std::move(each->tables_)});
            each->forked_ = true;
            if (each->engine_) each->engine_->forgetRecording();
            if (each->export_) each->export_->forgetRecording();
        }
        openRecorders().mutex.unlock();
    };
    pthread_atfork(before, in_parent, in_child);
}

}  // namespace unspool
