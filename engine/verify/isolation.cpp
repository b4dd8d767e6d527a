#include "engine/verify/isolation.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace unspool::isolation {
namespace {

constexpr off_t largest_copied_file = 1 << 20;
constexpr std::size_t most_copied_memory = 256 << 20;

/// It was set in an ancestor, whose filter this process has inherited.
bool is_sealed = false;

void require(bool done) {
    if (!done) _exit(not_sealed);
}

int unusableDescriptor() {
    return open("/dev/null", O_PATH | O_CLOEXEC);
}

/// A file that is open for both reading and writing, as a copy in memory.
int copyOfFile(int descriptor, off_t size) {
    std::string bytes(static_cast<std::size_t>(size), '\0');
    const int copy = memfd_create("copy", MFD_CLOEXEC);
    if (copy < 0) return copy;
    if (pread(descriptor, bytes.data(), bytes.size(), 0) == size && write(copy, bytes.data(), bytes.size()) == size)
        return copy;
    close(copy);
    return -1;
}

/// The descriptor itself if it is harmless already, and -1 if nothing can stand in for it.
int standInFor(int descriptor, int flags) {
    struct stat status {};
    if (fstat(descriptor, &status) != 0) return -1;
    const int access = flags & O_ACCMODE;
    const bool is_shown = access == O_RDWR && (descriptor == STDOUT_FILENO || descriptor == STDERR_FILENO);
    if (access == O_WRONLY || is_shown) return is_sealed ? descriptor : open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return -1;

    int made = access == O_RDWR && status.st_size <= largest_copied_file ? copyOfFile(descriptor, status.st_size) : -1;
    if (made >= 0) fcntl(made, F_SETFL, flags & O_APPEND);
    if (made < 0) made = open(("/proc/self/fd/" + std::to_string(descriptor)).c_str(), O_RDONLY | O_CLOEXEC);
    if (made >= 0) lseek(made, lseek(descriptor, 0, SEEK_CUR), SEEK_SET);
    return made;
}

void replaceDescriptors(std::span<const int> kept) {
    std::vector<int> descriptors;
    for (const auto& each : std::filesystem::directory_iterator("/proc/self/fd"))
        descriptors.push_back(std::stoi(each.path().filename()));
    std::erase_if(descriptors, [&](int each) { return fcntl(each, F_GETFL) < 0 || std::ranges::count(kept, each); });
    for (const int each : descriptors) {
        int made = standInFor(each, fcntl(each, F_GETFL));
        if (made == each) continue;
        if (made < 0) made = unusableDescriptor();
        require(made >= 0 && dup2(made, each) == each);
        close(made);
    }
}

bool madePrivate(void* start, std::size_t length) {
    void* copy = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED) return false;
    // Past the end of its file this fails, where memcpy would crash.
    const int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    const auto read = pread(memory, copy, length, static_cast<off_t>(reinterpret_cast<std::uintptr_t>(start)));
    close(memory);
    if (read == static_cast<ssize_t>(length) &&
        mremap(copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start)
        return true;
    munmap(copy, length);
    return false;
}

void replaceSharedMemory() {
    std::vector<std::pair<std::size_t, void*>> mappings;  // the length first, so that the small ones are copied
    std::ifstream maps("/proc/self/maps");
    require(maps.good());
    for (std::string line; std::getline(maps, line);) {
        const auto modes = line.substr(line.find(' ') + 1, 4);
        if (modes[1] != 'w' || modes[3] != 's') continue;
        const auto start = std::stoull(line, nullptr, 16);
        const auto end = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
        mappings.emplace_back(end - start, reinterpret_cast<void*>(start));  // NOLINT(performance-no-int-to-ptr)
    }
    std::ranges::sort(mappings);
    std::size_t total = 0;
    for (const auto& [length, start] : mappings) {
        total += length;
        if (total > most_copied_memory || !madePrivate(start, length)) require(mprotect(start, length, PROT_READ) == 0);
    }
}

#if defined(__x86_64__)
constexpr std::uint32_t architecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr std::uint32_t architecture = AUDIT_ARCH_AARCH64;
#else
constexpr std::uint32_t architecture = 0;
#endif

// clang-format off
/// With the descriptors and the shared memory replaced, none of these reaches outside the process. Of the calls that
/// send a signal only tkill is here, for `endChild`: the C library does not use it.
const std::vector<std::uint32_t> harmless_calls{
    SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_write, SYS_writev, SYS_pwrite64, SYS_lseek, SYS_close, SYS_dup,
    SYS_dup3, SYS_pipe2, SYS_eventfd2, SYS_memfd_create, SYS_fsync, SYS_fdatasync, SYS_fadvise64,
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs, SYS_faccessat, SYS_readlinkat, SYS_getdents64,
    SYS_getcwd, SYS_chdir, SYS_umask,
    SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_brk, SYS_msync, SYS_mbind, SYS_get_mempolicy,
    SYS_membarrier,
    SYS_clone, SYS_wait4, SYS_waitid, SYS_exit, SYS_exit_group, SYS_tkill, SYS_futex, SYS_set_robust_list, SYS_rseq,
    SYS_set_tid_address, SYS_prctl, SYS_sched_yield, SYS_sched_getaffinity, SYS_sched_setaffinity, SYS_getcpu,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall,
    SYS_ppoll, SYS_pselect6, SYS_nanosleep, SYS_clock_nanosleep, SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday,
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getrusage, SYS_times,
    SYS_uname, SYS_sysinfo, SYS_getrandom,
#ifdef __x86_64__
    SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_dup2, SYS_pipe, SYS_poll, SYS_select, SYS_time, SYS_arch_prctl,
#endif
};
// clang-format on

/// A seccomp program. Each rule ends in a verdict if the call is its own, and otherwise leads to the next.
class CallFilter {
public:
    CallFilter() {
        load(offsetof(seccomp_data, arch));
        jump(BPF_JEQ, architecture, 1, 0);
        give(SECCOMP_RET_KILL_PROCESS);
        load(offsetof(seccomp_data, nr));
    }

    void answer(std::uint32_t call, std::uint32_t verdict) {
        jump(BPF_JEQ, call, 0, 1);
        give(verdict);
    }

    void allowWithout(std::uint32_t call, std::size_t argument, std::uint32_t bits) {
        jump(BPF_JEQ, call, 0, 4);
        loadArgument(argument);
        jump(BPF_JSET, bits, 0, 1);
        give(refused);
        give(SECCOMP_RET_ALLOW);
    }

    void allowWith(std::uint32_t call, std::size_t argument, const std::vector<std::uint32_t>& values) {
        jump(BPF_JEQ, call, 0, static_cast<std::uint8_t>(2 * values.size() + 2));
        loadArgument(argument);
        for (const auto value : values) answer(value, SECCOMP_RET_ALLOW);
        give(refused);
    }

    bool install() {
        give(refused);
        const sock_fprog program{static_cast<unsigned short>(steps_.size()), steps_.data()};
        return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
    }

private:
    static constexpr std::uint32_t refused = SECCOMP_RET_ERRNO | EPERM;

    void load(std::size_t offset) {
        steps_.push_back({BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<std::uint32_t>(offset)});
    }
    void loadArgument(std::size_t index) { load(offsetof(seccomp_data, args) + index * sizeof(std::uint64_t)); }
    void jump(int test, std::uint32_t value, std::uint8_t if_so, std::uint8_t if_not) {
        steps_.push_back({static_cast<std::uint16_t>(BPF_JMP | test | BPF_K), if_so, if_not, value});
    }
    void give(std::uint32_t verdict) { steps_.push_back({BPF_RET | BPF_K, 0, 0, verdict}); }

    std::vector<sock_filter> steps_;
};

void filterCalls() {
    constexpr std::uint32_t clone3 = 435;
    constexpr std::uint32_t faccessat2 = 439;
    CallFilter filter;
    for (const auto call : harmless_calls) filter.answer(call, SECCOMP_RET_ALLOW);
    // The C library then falls back on the older call.
    for (const auto call : {clone3, faccessat2}) filter.answer(call, SECCOMP_RET_ERRNO | ENOSYS);
    filter.allowWithout(SYS_openat, 2, O_WRONLY | O_RDWR | O_CREAT | O_TRUNC);
    filter.allowWith(SYS_fcntl, 1, {F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD, F_DUPFD_CLOEXEC});
    filter.allowWith(SYS_ioctl, 1, {TCGETS, TIOCGWINSZ, FIOCLEX, FIONCLEX});
    filter.allowWith(SYS_prlimit64, 0, {0});
    require(architecture != 0 && filter.install());
}

void seal(std::span<const int> kept, pid_t parent) {
    require(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent);
    if (!is_sealed) {
        const rlimit no_core{0, 0};
        setrlimit(RLIMIT_CORE, &no_core);
        std::ofstream("/proc/self/oom_score_adj") << 1000;  // if memory runs out, this process goes first
    }
    replaceDescriptors(kept);
    replaceSharedMemory();
    if (!is_sealed) filterCalls();
    is_sealed = true;
}

}  // namespace

pid_t forkSealed(std::span<const int> kept) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child != 0) {
        pthread_sigmask(SIG_SETMASK, &before, nullptr);
        return child;
    }
    try {
        seal(kept, parent);
    } catch (const std::exception&) {
        _exit(not_sealed);
    }
    return 0;
}

void endChild(pid_t child) {
    syscall(SYS_tkill, child, SIGKILL);
}

}  // namespace unspool::isolation
