// The findings that a project has accepted, and how a run differs from them.
#pragma once

#include <optional>
#include <set>

#include "recorder/diagnosis/finding.h"
#include "recorder/export/output.h"

namespace unspool {

/// pytest's node ids.
using Tests = std::set<std::string>;

/// It has no path, line number or time, so it is the same on every machine.
struct KnownFinding {
    std::string file, function, topic;
    std::string code;  // the statement; for a recompile, the name of what changed
    ProblemKind kind{};
    int recompiles = 0;
    bool reached_limit = false;
    std::set<std::string> uncompiled;
    Tests tests;
};

/// A compiled function that the program itself called.
struct KnownFunction {
    std::string file;  // empty behind a decorator
    std::string function;
    Tests tests;
};

/// A function whose graph is cut: by a break of its own, or at a call that has one. Breaks that are meant count too.
struct BrokenFunction {
    std::string file, function;
    std::vector<std::string> breaks;  // the statement of each place
    Tests tests;
};

struct Baseline {
    static constexpr int latest_format = 2;

    std::string engine, torch;
    std::vector<KnownFinding> findings;
    std::vector<KnownFunction> compiled;
    std::vector<BrokenFunction> broken;
    int format = latest_format;

    /// Format 1 has no `broken`, and may be of a run's first process alone. It fails only where it always did.
    bool isStrict() const { return format >= 2; }
};

struct RunBrokenFunction {
    struct Place {
        SourceLine at;
        std::string finding, headline;  // the id of the finding that it is a part of, and its words
        std::filesystem::path recording;
        StepId step{};
    };
    BrokenFunction known;
    std::vector<Place> places;  // one for each of `known.breaks`
};

struct RunFinding {
    KnownFinding known;
    Finding finding;
    Explanation told;
    std::filesystem::path recording;
    /// The most in any one test, without those against another test's graph, which depend on the tests' order.
    int own_recompiles = 0;
};

/// What a baseline is made from, or compared with: all the processes of one run.
struct RunFindings {
    std::vector<std::filesystem::path> files;
    std::vector<Facts> facts;          // of each file
    std::vector<RunFinding> findings;  // worst first, without those that are expected or only about cost
    std::vector<KnownFunction> compiled;
    std::vector<RunBrokenFunction> broken;
    bool has_files_beside = false;  // only the first file was named, and the others were found beside it
};

/// Which part of a test suite ran. By default, all of it.
struct Selection {
    std::optional<Tests> passed;
    bool whole = true;  // no test was left out on purpose
};

RunFindings findingsOfRun(const std::vector<std::filesystem::path>& files, const Selection& selection = {});
/// The same for a job's folder, or for a recording and those of its run's other processes.
RunFindings findingsOfRun(const std::filesystem::path& source);
/// Throws if a recording was cut off: a gate must not pass on what it has not seen.
void requireWhole(const std::filesystem::path& path, const Facts& facts);
/// The same for another process of the run. One that lives on and has compiled nothing, such as a worker, hides
/// nothing.
void requireWholeIfUsed(const std::filesystem::path& path, const Facts& facts);
void requireWhole(const RunFindings& run);

Baseline baselineOf(const RunFindings& run);
Baseline readBaseline(const std::filesystem::path& path);
/// With `Replace::own`, refuses a path that holds something other than a baseline.
void writeBaseline(const Baseline& baseline, const std::filesystem::path& path, Replace replace);

struct BaselineChanges {
    struct Changed {
        RunFinding now;
        std::string how;
    };
    struct MoreBreaks {
        RunBrokenFunction now;           // with only the places that the baseline does not have
        std::size_t count = 0, was = 0;  // of all its places
    };
    std::vector<Changed> added, worse, better;
    std::vector<MoreBreaks> more_breaks;    // that no new or worse finding accounts for
    std::vector<RunFinding> between_tests;  // new, but only by the order of the tests
    std::vector<KnownFinding> mended;
    std::vector<KnownFunction> lost;  // no longer compiled
    int unchanged = 0;
    std::vector<std::string> notes;

    bool fails() const { return !added.empty() || !worse.empty() || !more_breaks.empty() || !lost.empty(); }
};

BaselineChanges changesSince(const Baseline& baseline, const RunFindings& run, const Selection& selection = {});
/// The same, but throws rather than pass a run that was not all seen.
BaselineChanges judged(const Baseline& baseline, const RunFindings& run);

/// `name` is the baseline's.
std::string changesText(const BaselineChanges& changes, const std::string& name);
std::string changesJson(const BaselineChanges& changes);
/// A summary's JSON, with that of the changes under "baseline".
std::string summaryWithChanges(const std::string& summary, const BaselineChanges& changes);
/// Each finding with its tests.
std::string testFindingsText(const RunFindings& run);

}  // namespace unspool
