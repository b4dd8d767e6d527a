#include "app/bindings/recorder.h"

#include <pthread.h>

#include <set>
#include <utility>

#include "engine/python/object.h"
#ifdef UNSPOOL_NATIVE
#include "engine/native/engine.h"
#endif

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

Recorder::Recorder(Destination destination, std::vector<MetaRow> facts)
    : destination_(std::move(destination)), facts_(std::move(facts)) {
    static std::once_flag once;
    std::call_once(once, watchForks);
    if (destination_.roster.empty())
        open(std::filesystem::is_directory(destination_.output) ? destination_.further() : destination_.output,
             "dynamo");
    destination_.output = std::filesystem::absolute(destination_.output);
}

void Recorder::open(const std::filesystem::path& path, const std::string& engine) {
    auto facts = facts_;
    facts.insert(facts.end(), {{"engine", engine}, {"host", hostName()}, {"rank", rankName()}});
    const std::lock_guard lock(openRecorders().mutex);
    writer_ = std::make_shared<Writer>(path, facts);
    openRecorders().all.insert(this);
}

std::shared_ptr<capture::Ledger> Recorder::ledgerFor(const std::string& engine) {
    if (!writer_) open(destination_.claim(), engine);
    if (!ledger_) {
        ledger_ = std::make_shared<capture::Ledger>(writer_);
        first_engine_ = engine;
        const auto version = python::peek(python::imported("torch.version"), "__version__"_py);
        writer_->append(MetaRow{"torch", python::text(version)});
    }
    writer_->append(MetaRow{"engine", engine == first_engine_ ? engine : "mixed"});
    return ledger_;
}

void Recorder::note(const std::string& key, const std::string& value) {
    facts_.push_back({key, value});
    if (writer_) writer_->append(facts_.back());
}

void Recorder::attach() {
    if (engine_) return;
    engine_.emplace([this] { return ledgerFor("dynamo"); });
    engine_->attach();
}

void Recorder::attachNative() {
#ifdef UNSPOOL_NATIVE
    if (displaced_) return;
    displaced_ = std::exchange(native::journalSource(), [this] {
        if (!journal_) journal_ = std::make_shared<native::Journal>(ledgerFor("native"));
        return journal_->ledger.sink().failed() ? nullptr : journal_;
    });
#endif
}

void Recorder::close() {
    engine_.reset();
#ifdef UNSPOOL_NATIVE
    if (displaced_) native::journalSource() = *std::exchange(displaced_, std::nullopt);
#endif
    journal_.reset();
    if (const auto ledger = std::exchange(ledger_, nullptr)) ledger->storeCounts();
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
                {std::move(each->writer_), std::move(each->ledger_), std::move(each->journal_)});
            if (each->engine_) each->engine_->forgetRecording();
        }
        openRecorders().mutex.unlock();
    };
    pthread_atfork(before, in_parent, in_child);
}

}  // namespace unspool
