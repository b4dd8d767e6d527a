#include "recorder/writer/live_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "recorder/storage/schema.h"
#include "recorder/writer/destination.h"

namespace unspool {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// The bytes that SQLite's connections lock, from its description of the file format.
constexpr off_t pending_byte = 0x40000000;
constexpr off_t lock_bytes = 512;
constexpr auto patience = 1s;

constexpr const char* settings = "PRAGMA synchronous = OFF; PRAGMA cache_spill = OFF; PRAGMA cache_size = -8000";

fs::path draftOf(const fs::path& path) {
    return path.string() + "-new";
}

/// False only if another holds it: a file system without locks has no readers that we could know of.
bool setLock(int descriptor, short kind, off_t length) {
    struct flock wanted {};
    wanted.l_type = kind;
    wanted.l_start = pending_byte;
    wanted.l_len = length;
    return fcntl(descriptor, F_OFD_SETLK, &wanted) == 0 || (errno != EAGAIN && errno != EACCES);
}

std::uint64_t inodeOf(int descriptor) {
    struct stat status {};
    return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

}  // namespace

fs::path LiveFile::journalOf(const fs::path& path) {
    return draftOf(path).string() + "-journal";
}

LiveFile LiveFile::create(const fs::path& path) {
    LiveFile made(path);
    // A crash may have left a draft. Anything else of that name is the user's.
    if (std::error_code absent; fs::file_size(draftOf(path), absent) > 0 && !absent) {
        if (!looksLikeRecording(draftOf(path)) || metaAt(draftOf(path), "state") == "complete")
            throw Error(draftOf(path).string() + " is in the way");
    }
    unlink(draftOf(path).c_str());
    unlink(journalOf(path).c_str());
    if (!Descriptor(open(draftOf(path).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666))) throwSystemError();
    try {
        made.openDraft();
        made.database_->execute("PRAGMA page_size = 2048; PRAGMA journal_mode = MEMORY; BEGIN");
        createSchema(*made.database_);
    } catch (const Error&) {
        unlink(draftOf(path).c_str());
        throw;
    }
    return made;
}

LiveFile LiveFile::reopen(const fs::path& path) {
    LiveFile made(path);
    rename(journalOf(path).c_str(), (path.string() + "-journal").c_str());
    made.database_ = std::make_unique<Database>(openChecked(path, Database::Access::write_unlocked));
    made.database_->execute(settings);
    made.locks_ = Descriptor(open(path.c_str(), O_RDWR | O_CLOEXEC));
    made.inode_ = inodeOf(made.locks_.get());
    return made;
}

void LiveFile::openDraft() {
    locks_ = Descriptor(open(draftOf(path_).c_str(), O_RDWR | O_CLOEXEC));
    inode_ = inodeOf(locks_.get());
    database_ = std::make_unique<Database>(draftOf(path_), Database::Access::write_unlocked);
    database_->execute(settings);
}

void LiveFile::publish() {
    unlink((path_.string() + "-journal").c_str());
    if (rename(draftOf(path_).c_str(), path_.c_str()) != 0) {
        const int code = errno;
        unlink(draftOf(path_).c_str());
        throwSystemError(code);
    }
    database_->execute("PRAGMA journal_mode = DELETE");
}

bool LiveFile::lock() {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!setLock(locks_.get(), F_WRLCK, 1) || !setLock(locks_.get(), F_WRLCK, lock_bytes)) {
        if (std::chrono::steady_clock::now() > deadline) {
            setLock(locks_.get(), F_UNLCK, lock_bytes);
            return false;
        }
        std::this_thread::sleep_for(1ms);
    }
    return true;
}

void LiveFile::commit() {
    try {
        database_->execute("COMMIT");
    } catch (const Error&) {
        database_->rollBack();
        setLock(locks_.get(), F_UNLCK, lock_bytes);
        throw;
    }
    setLock(locks_.get(), F_UNLCK, lock_bytes);
}

void LiveFile::copyOut() {
    std::error_code problem;
    if (fs::copy_file(path_, draftOf(path_), fs::copy_options::overwrite_existing, problem)) return;
    unlink(draftOf(path_).c_str());
    throw Error(problem.message());
}

void LiveFile::moveToCopy() {
    if (lostDescriptors()) {  // their numbers may be the program's by now, so they must not be used or closed
        static_cast<void>(database_.release());
        locks_.release();
        unlink(journalOf(path_).c_str());
    }
    database_.reset();
    openDraft();
    publish();
}

bool LiveFile::lostDescriptors() const {
    return inodeOf(locks_.get()) != inode_;
}

void amend(const fs::path& path, const std::function<void(Database&)>& change) {
    auto file = LiveFile::reopen(path);
    if (!file.lock()) {
        file.copyOut();
        file.moveToCopy();
        file.lock();
    }
    file.database().execute("BEGIN");
    change(file.database());
    file.commit();
}

}  // namespace unspool
