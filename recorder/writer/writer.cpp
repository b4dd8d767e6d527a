#include "recorder/writer/writer.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <random>

#include "recorder/format/formatted.h"
#include "recorder/format/log.h"
#include "recorder/storage/schema.h"
#include "recorder/writer/destination.h"
#include "recorder/writer/seal.h"

namespace unspool {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// The traced thread never wakes the writer for an ordinary row, so the writer looks: often while rows arrive.
constexpr auto busy_interval = 50ms;
constexpr auto idle_interval = 100ms;
/// Rows are safe in the ring, so commits are only for readers, and to make room.
constexpr auto commit_interval = 100ms;
constexpr auto sign_of_life_interval = 5s;
/// The traced thread wakes the writer after this much, so that a fast trace is not followed by a long wait.
constexpr std::size_t batch_bytes = 64 << 10;
constexpr std::size_t fault_room = 256;

std::uint64_t randomToken() {
    std::random_device device;
    return std::uniform_int_distribution<std::uint64_t>(1)(device);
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

/// Where the kernel allows neither way, `LiveFile::lostDescriptors` is the defence.
void leaveSharedDescriptors() {
    bool left = false;
#ifdef SYS_close_range
    constexpr unsigned unshare_first = 2;
    left = syscall(SYS_close_range, 0U, ~0U, unshare_first) == 0;
#endif
    if (!left && unshare(CLONE_FILES) == 0) {
        std::error_code ignored;
        std::vector<int> open;
        for (const auto& each : fs::directory_iterator("/proc/thread-self/fd", ignored))
            open.push_back(std::atoi(each.path().filename().c_str()));
        for (const int each : open) close(each);
        left = true;
    }
    for (int standard = 0; left && standard < 3; ++standard) open("/dev/null", O_RDWR);
}

}  // namespace

Writer::Writer(const fs::path& path, const std::vector<MetaRow>& facts, const MayReplace& may_replace) {
    checkWritable(path);
    path_ = resolved(path);
    try {
        recover(path_);  // the steps that a crash left in its ring belong to the recording that is kept
        ring_ = Ring::create(Ring::pathFor(path_), randomToken());
        if (may_replace && !may_replace(path_)) throw AlreadyRecording("this run has recorded to it");
        const auto created = std::make_shared<std::promise<void>>();
        auto outcome = created->get_future();
        thread_ = threadWithoutSignals([this, &facts, created] {
            try {
                createFile(facts);
            } catch (const std::exception&) {
                file_.reset();
                return created->set_exception(std::current_exception());
            }
            created->set_value();
            drain();
        });
        outcome.get();
    } catch (const std::exception& error) {
        if (thread_.joinable()) thread_.join();
        if (ring_) unlink(Ring::pathFor(path_).c_str());
        const auto message = formatted("cannot write {}: {}", path.string(), error.what());
        if (dynamic_cast<const AlreadyRecording*>(&error) != nullptr) throw AlreadyRecording(message);
        throw Error(message);
    }
    logDebug("recording to " + path_.string());
}

void Writer::createFile(const std::vector<MetaRow>& facts) {
    leaveSharedDescriptors();
    auto& database = file_.emplace(LiveFile::create(path_)).database();
    for (const auto& fact : facts) setMeta(database, fact.key, fact.value);
    setMeta(database, "unspool", UNSPOOL_VERSION);
    setMeta(database, "token", std::to_string(ring_->token()));
    setMeta(database, "state", "recording");
    setMeta(database, "spare", std::string(fault_room, ' '));  // given up to say why, when the disk is full
    timespec now{};
    clock_gettime(CLOCK_REALTIME_COARSE, &now);  // the clock of files' times
    setMeta(database, "started", formatted("{}{:06}", now.tv_sec, now.tv_nsec / 1000));
    file_->commit();
    keepPrevious(path_);
    file_->publish();
    inserter_.emplace(database, format_version);
}

void Writer::disown() {
    stopped_ = told_ = true;
    withdrawRoom();
    static_cast<void>(ring_.release());
}

void Writer::close() {
    if (!ring_) return;
    {
        const std::lock_guard lock(mutex_);
        closing_ = true;
    }
    changed_.notify_all();
    thread_.join();
    failed();
    stopped_ = told_ = true;
    withdrawRoom();
    unlink(Ring::pathFor(path_).c_str());
    ring_.reset();
}

void Writer::stop(const std::string& reason) {
    {
        const std::lock_guard lock(mutex_);
        if (stopped_) return;
        fault_ = reason;
        stopped_ = true;
    }
    changed_.notify_all();
}

void Writer::fail(const std::string& reason) {
    if (!stopped_) stop(reason);
    failed();
}

// The writer's own thread has no standard error, so the program's thread says it.
bool Writer::failed() {
    if (!stopped_.load(std::memory_order_acquire)) return false;
    withdrawRoom();
    if (!told_.exchange(true)) {
        tellUser(formatted("recording to {} stopped: {}. What was written is kept, and the program goes on.",
                           path_.string(), fault_));
    }
    return true;
}

bool Writer::reserve(std::size_t size) {
    if (failed()) return false;
    if (size > ring_->capacity()) fail("a row is larger than the room that the disk has for it");
    const auto head = position();
    {
        std::unique_lock lock(mutex_);
        const auto has_room = [&] { return stopped_ || head + size <= committed_ + ring_->capacity(); };
        starved_ = !has_room();
        changed_.notify_all();
        changed_.wait(lock, has_room);
        starved_ = false;
        const auto wanted = std::max(size, std::min(ring_->capacity() / 4, batch_bytes));
        offer(ring_->at(head), std::min<std::size_t>(committed_ + ring_->capacity() - head, wanted),
              ring_->sharedHead());
    }
    return !failed();
}

void Writer::moveToCopy() {
    file_->copyOut();
    const std::lock_guard working(in_sqlite_);
    inserter_.reset();
    file_->moveToCopy();
    inserter_.emplace(file_->database(), format_version);
    inserted_ = committed_;
    in_transaction_ = false;
}

void Writer::insertUpTo(std::uint64_t position) {
    if (file_->lostDescriptors()) moveToCopy();
    const std::lock_guard working(in_sqlite_);
    if (!std::exchange(in_transaction_, true)) file_->database().execute("BEGIN");
    inserter_->add(*ring_, inserted_, position);
    inserted_ = position;
}

void Writer::commit(bool last) {
    for (const auto position = inserted_; !file_->lock(); insertUpTo(position)) moveToCopy();
    {
        const std::lock_guard working(in_sqlite_);
        inserter_->flush(inserted_);
        if (last) {
            file_->database().execute("DELETE FROM meta WHERE key = 'spare'");
            if (stopped_) setMeta(file_->database(), "fault", fault_.substr(0, fault_room / 2));
            seal(file_->database());
        }
        in_transaction_ = false;
        file_->commit();
    }
    const std::lock_guard lock(mutex_);
    committed_ = inserted_;
    changed_.notify_all();
}

// A full disk may have no room for a journal. These few writes fit in pages that the file already has.
void Writer::sealAfterFault() {
    if (file_->lostDescriptors()) return;
    try {
        const bool alone = file_->lock();
        const std::lock_guard working(in_sqlite_);
        auto& database = file_->database();
        database.rollBack();
        if (!alone) return;
        database.execute("PRAGMA journal_mode = MEMORY; BEGIN; DELETE FROM meta WHERE key = 'spare'");
        setMeta(database, "fault", fault_.substr(0, fault_room / 2));
        seal(database);
        file_->commit();
    } catch (const Error&) {
        return;  // a reader takes an unsealed file as cut off
    }
}

void Writer::drain() {
    try {
        auto commit_due = Clock::now() + commit_interval;
        auto sign_due = Clock::now() + sign_of_life_interval;
        std::uint64_t prepared = 0;
        for (bool last = false; !last;) {
            bool starved = false;
            {
                std::unique_lock lock(mutex_);
                const bool wanted = closing_ || stopped_ || (starved_ && in_transaction_);
                if (!wanted && ring_->head() - inserted_ < batch_bytes / 2)
                    changed_.wait_for(lock, in_transaction_ ? busy_interval : idle_interval);
                last = closing_ || stopped_;
                starved = starved_;
            }
            const auto head = ring_->head();
            const bool has_time = !last && head - inserted_ < 2 * batch_bytes;
            if (has_time && prepared < ring_->capacity() && head + 2 * batch_bytes > prepared) {
                const auto from = std::exchange(prepared, head + 3 * batch_bytes);
                ring_->prepare(std::max(from, head), prepared);
            }
            if (!in_transaction_) commit_due = Clock::now() + commit_interval;
            if (head != inserted_ || last) insertUpTo(head);
            const bool crowded = starved || inserted_ - committed_ > ring_->capacity() / 2;
            if (in_transaction_ && (last || crowded || Clock::now() >= commit_due)) {
                if (file_->lostDescriptors()) insertUpTo(head);
                commit(last);
            }
            if (Clock::now() < sign_due) continue;
            Ring::showSignOfLife(Ring::pathFor(path_));
            sign_due = Clock::now() + sign_of_life_interval;
        }
    } catch (const std::exception& error) {
        stop(error.what());
        sealAfterFault();
    }
    const std::lock_guard working(in_sqlite_);
    inserter_.reset();
    file_.reset();
}

}  // namespace unspool
