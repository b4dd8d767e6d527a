// A forked child that can read all that its parent could, and change nothing outside its own memory.
#pragma once

#include <sys/types.h>

#include <span>

namespace unspool::isolation {

/// What the child exits with if it could not be sealed off. It has then run nothing.
constexpr int not_sealed = 97;

/// Like fork(). In the child:
/// - A file has an offset of its own. What is written to a file, a pipe or a terminal goes nowhere.
/// - Sockets, devices and the reading ends of pipes cannot be used. Only the descriptors in `kept` stay as they are.
/// - Shared memory is a private copy or, if there is much of it, read-only.
/// - A system call fails with EPERM unless it is known to change nothing outside the process.
/// - Signals are blocked, and the child dies with the thread that forked it.
/// The parent must not read its files or write its shared memory before it has heard from the child.
pid_t forkSealed(std::span<const int> kept);

/// Kills a child. Unlike kill(), this works inside a sealed process.
void endChild(pid_t child);

}  // namespace unspool::isolation
