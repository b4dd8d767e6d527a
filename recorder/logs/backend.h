// What a log says of a compile past the tracer: its later stages, its caches and its phases.
#pragma once

#include "recorder/format/backend.h"
#include "recorder/logs/record.h"
#include "recorder/logs/rows.h"

namespace unspool::logs {

/// Turns a log's times into a recording's, which count from its start.
class Clock {
public:
    Microseconds at(double microseconds_since_1970);

private:
    double start_ = 0;
};

/// It outlives its compile, since a backward is compiled when it first runs.
class Backend {
public:
    Backend(Rows& rows, CompileId compile) : rows_(&rows), compile_(compile) {}

    GraphId traced{};

    void addListing(Stage stage, std::string text);
    void addCache(std::string_view kind, std::string_view payload);
    /// For a wrapper in C++, whose calls cannot be read from its text.
    void addKernelNames(std::string_view mappings);
    void addEvent(std::string_view payload, Microseconds time);
    /// For a log that has no events. It says how long the backend took, and not when.
    void addTimes(const Json& metrics, Microseconds ended);
    /// Stores what is waiting to learn whether it came from a cache.
    void storeListings(bool cached = false);
    void close();

private:
    Rows* rows_;
    CompileId compile_;
    int listings_ = 0, events_ = 0;
    bool backward_ = false;
    std::vector<ListingEntry> waiting_;
    std::vector<PhaseEntry> phases_;
    std::vector<std::size_t> open_phases_;
};

}  // namespace unspool::logs
