// Slow work on a recording, off the window's thread.
#pragma once

#include <QObject>
#include <atomic>
#include <functional>

#include "ui/models/cursor.h"

namespace unspool::ui {

/// Runs one piece of work at a time, on a connection of its own. Starting another cancels the last.
class Task : public QObject {
public:
    /// Runs on the worker, so it must not touch a widget. What it returns runs on the window's thread.
    using Work = std::function<std::function<void()>(const Recording&, const std::function<bool()>& should_stop)>;
    /// The same, for work that has already read all that it needs.
    using Computation = std::function<std::function<void()>(const std::function<bool()>& should_stop)>;

    /// `failed` hears of an error, or of the user cancelling.
    Task(Cursor& cursor, std::function<void(const QString&)> failed);
    Task(const Task&) = delete;
    Task& operator=(const Task&) = delete;
    ~Task() override;

    void start(Work work);
    void compute(Computation computation);
    void stop();

private:
    Cursor& cursor_;
    std::function<void(const QString&)> failed_;
    std::shared_ptr<std::atomic<bool>> stopped_;  // null when idle
};

}  // namespace unspool::ui
