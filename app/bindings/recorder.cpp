#include "app/bindings/recorder.h"

#include <pthread.h>

#include <set>
#include <utility>

namespace unspool {
namespace {

struct OpenRecorders {
    std::mutex mutex;
    std::set<Recorder*> all;
    std::vector<std::shared_ptr<Writer>> inherited;  // a parent's, which a child must never destroy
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
        open(std::filesystem::is_directory(destination_.output) ? destination_.further() : destination_.output);
    destination_.output = std::filesystem::absolute(destination_.output);
}

void Recorder::open(const std::filesystem::path& path) {
    auto facts = facts_;
    facts.insert(facts.end(), {{"engine", "dynamo"}, {"host", hostName()}, {"rank", rankName()}});
    const std::lock_guard lock(openRecorders().mutex);
    writer_ = std::make_shared<Writer>(path, facts);
    openRecorders().all.insert(this);
}

void Recorder::attach(const std::string& torch_version) {
    if (engine_) return;
    facts_.push_back({"torch", torch_version});
    if (writer_) writer_->append(facts_.back());
    engine_.emplace([this] {
        if (!writer_) open(destination_.claim());
        return writer_;
    });
    engine_->attach();
}

void Recorder::close() {
    engine_.reset();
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
            openRecorders().inherited.push_back(std::move(each->writer_));
            if (each->engine_) each->engine_->forgetRecording();
        }
        openRecorders().mutex.unlock();
    };
    pthread_atfork(before, in_parent, in_child);
}

}  // namespace unspool
