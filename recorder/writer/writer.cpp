#include "recorder/writer/writer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "recorder/format/log.h"
#include "recorder/storage/schema.h"
#include "recorder/writer/destination.h"
#include "recorder/writer/inserter.h"
#include "recorder/writer/seal.h"

namespace unspool {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// The traced thread never wakes the writer for an ordinary row, so the writer looks: often while rows arrive.
constexpr auto busy_interval = 50ms;
constexpr auto idle_interval = 200ms;

/// The traced thread wakes the writer after this much, so that a fast trace is not followed by a long wait.
constexpr std::size_t batch_bytes = 128 << 10;

constexpr std::size_t fault_room = 256;

std::uint64_t randomToken() {
    std::random_device device;
    return std::uniform_int_distribution<std::uint64_t>(1)(device);
}

void createFile(const fs::path& path, const std::vector<MetaRow>& facts, std::uint64_t token) {
    const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0) throw Error(std::generic_category().message(errno));
    ::close(descriptor);
    Database database(path, Database::Access::write);
    database.execute("PRAGMA page_size = 2048; PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY");
    createSchema(database);
    database.execute("BEGIN");
    for (const auto& fact : facts) setMeta(database, fact.key, fact.value);
    setMeta(database, "unspool", UNSPOOL_VERSION);
    setMeta(database, "token", std::to_string(token));
    setMeta(database, "state", "recording");
    setMeta(database, "spare", std::string(fault_room, ' '));  // given up to say why, when the disk is full
    database.execute("COMMIT");
}

/// The program's signals must reach the program's threads, as they would without a recorder.
template <class Work>
std::thread threadWithoutSignals(Work work) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread thread(work);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return thread;
}

}  // namespace

Writer::Writer(const fs::path& path, const std::vector<MetaRow>& facts) {
    checkWritable(path);
    path_ = fs::weakly_canonical(fs::absolute(path));
    const auto token = randomToken();
    const auto draft = path_.parent_path() / fmt::format(".unspool-{:x}", token);
    try {
        ring_ = Ring::create(Ring::pathFor(draft), token);
        createFile(draft, facts, token);
        fs::remove(path_.string() + "-journal");
        fs::rename(Ring::pathFor(draft), Ring::pathFor(path_));
        fs::rename(draft, path_);
    } catch (const std::exception& error) {
        unlink(draft.c_str());
        unlink(Ring::pathFor(draft).c_str());
        throw Error(fmt::format("cannot write {}: {}", path.string(), error.what()));
    }
    database_.emplace(path_, Database::Access::write);
    // Not PERSIST: a read-only reader can mistake a journal that is being reused for one left by a crash.
    database_->execute("PRAGMA synchronous = OFF; PRAGMA journal_mode = TRUNCATE; PRAGMA cache_size = -32000");
    thread_ = threadWithoutSignals([this] { drain(); });
    logDebug("recording to " + path_.string());
}

void Writer::disown() {
    stopped_ = true;
    ring_.reset();
}

void Writer::close() {
    if (!ring_) return;
    {
        const std::lock_guard lock(mutex_);
        closing_ = true;
    }
    changed_.notify_all();
    thread_.join();
    disown();
}

void Writer::fail(const std::string& reason) {
    if (failed()) return;
    {
        const std::lock_guard lock(mutex_);
        if (stopped_.exchange(true)) return;
        fault_ = reason;
    }
    changed_.notify_all();
    tellUser(fmt::format("recording to {} stopped: {}. What was written is kept, and the program goes on.",
                         path_.string(), reason));
}

char* Writer::reserve(std::size_t size) {
    if (failed()) return nullptr;
    if (head_ + size > free_until_) {
        if (size > ring_->capacity()) fail("a row is larger than the room that the disk has for it");
        std::unique_lock lock(mutex_);
        changed_.notify_all();
        changed_.wait(lock, [&] { return stopped_ || head_ + size <= stored_ + ring_->capacity(); });
        free_until_ =
            std::min(stored_ + ring_->capacity(), head_ + size + std::min(ring_->capacity() / 4, batch_bytes));
    }
    return failed() ? nullptr : ring_->at(head_);
}

void Writer::publish(const char* end) {
    head_ += static_cast<std::uint64_t>(end - ring_->at(head_));
    ring_->publish(head_);
}

void Writer::drain() {
    try {
        Inserter inserter(*database_);
        std::unique_lock lock(mutex_);
        for (auto interval = busy_interval;; changed_.wait_for(lock, interval)) {
            const bool last = closing_ || stopped_;
            const auto from = stored_;
            const auto to = ring_->head();
            interval = to == from ? std::min(2 * interval, idle_interval) : busy_interval;
            if (to != from) {
                lock.unlock();
                {
                    const std::lock_guard working(busy_);
                    inserter.store(*ring_, from, to);
                }
                lock.lock();
                stored_ = to;
                changed_.notify_all();
            }
            if (last) break;
            if (closing_ || ring_->head() - to > std::min(ring_->capacity() / 4, batch_bytes)) interval = 0ms;
        }
    } catch (const std::exception& error) {
        fail(error.what());
    }

    const auto fault = [&] {
        const std::lock_guard lock(mutex_);
        return fault_;
    }();
    const std::lock_guard working(busy_);
    try {
        // A full disk may have no room for a journal. These few writes fit in pages that the file already has.
        database_->execute(fault.empty() ? "PRAGMA journal_mode = DELETE" : "PRAGMA journal_mode = MEMORY");
        database_->execute("BEGIN; DELETE FROM meta WHERE key = 'spare'");
        if (!fault.empty()) setMeta(*database_, "fault", fault.substr(0, fault_room / 2));
        seal(*database_);
        database_->execute("COMMIT");
    } catch (const Error& error) {
        logDebug(std::string("cannot seal: ") + error.what());  // a reader takes an unsealed file as cut off
    }
    database_.reset();
    unlink(Ring::pathFor(path_).c_str());
}

}  // namespace unspool
