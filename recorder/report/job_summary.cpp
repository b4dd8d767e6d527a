#include "recorder/report/job_summary.h"

#include <algorithm>

#include "recorder/diagnosis/rank_findings.h"
#include "recorder/replay/diff.h"
#include "recorder/report/progress.h"

namespace unspool {
namespace {

void markOutliers(Job& job) {
    const auto shape = [](const JobMember& each) {
        return std::tuple(each.problems, each.facts.graphs, each.facts.complete);
    };
    std::map<decltype(shape({})), int> votes;
    for (const auto& each : job.members) ++votes[shape(each)];
    // A tie goes to the lowest rank, which comes first.
    const auto usual =
        shape(*std::ranges::max_element(job.members, {}, [&](const JobMember& each) { return votes[shape(each)]; }));
    for (auto& each : job.members) each.differs = shape(each) != usual;
}

}  // namespace

Facts Job::total() const {
    auto total = members.front().facts;
    total.steps = total.strange_lines = total.graphs = total.compiles = 0;
    total.complete = unreadable.empty();
    for (const auto& each : members) {
        const auto& facts = each.facts;
        if (facts.engine != total.engine) total.engine = "mixed";
        if (total.died_of.empty()) total.died_of = facts.died_of;
        if (total.log.empty()) total.log = facts.log;
        total.strange_lines += facts.strange_lines;
        total.steps += facts.steps;
        total.graphs += facts.graphs;
        total.compiles += facts.compiles;
        total.complete &= facts.complete;
        total.live |= facts.live;
    }
    return total;
}

Job readJob(const std::vector<std::filesystem::path>& files, Audience audience) {
    Job job;
    std::map<std::string, std::size_t> known;
    std::map<std::string, std::size_t> known_findings;
    RankComparison ranks;
    for (const auto& file : files) {
        Progress::reach("Reading recordings", job.members.size() + job.unreadable.size(), files.size());
        try {
            const Recording recording(file, audience);
            std::vector<std::pair<std::string, JobProblem>> found;
            for (auto problem : problemsOf(recording)) {
                auto identity = identityOf(recording, problem) + " " + problem.at.brief();
                auto explanation = known.contains(identity) ? Explanation{} : explain(recording, problem);
                found.emplace_back(std::move(identity), JobProblem{std::move(problem), std::move(explanation), {}});
            }
            // Everything that can find damage comes before the job is changed.
            for (const auto& each : findingsOf(recording)) {
                if (!known_findings.contains(each.id)) explain(recording, each);
            }
            if (files.size() > 1) ranks.add(recording, job.members.size());
            for (const auto& each : findingsOf(recording)) {
                const auto [place, is_new] = known_findings.try_emplace(each.id, job.findings.size());
                if (is_new) job.findings.push_back({each, explain(recording, each), {}});
                job.findings[place->second].members.push_back(job.members.size());
            }
            for (auto& [identity, each] : found) {
                const auto [place, is_new] = known.try_emplace(identity, job.problems.size());
                if (is_new) {
                    job.problems.push_back(std::move(each));
                } else {
                    job.problems[place->second].problem.first.count += each.problem.first.count;
                }
                auto& merged = job.problems[place->second];
                if (merged.members.empty() || merged.members.back() != job.members.size())
                    merged.members.push_back(job.members.size());
            }
            const auto& facts = recording.facts();
            const auto name = facts.stands_for.empty() ? file.filename().string() : facts.log;
            job.members.push_back({file, facts.rank.empty() ? name : "rank " + facts.rank, facts});
        } catch (const Error& error) {
            job.unreadable.emplace_back(error.what());
        }
    }
    if (job.members.empty())
        throw Error(job.unreadable.empty() ? "there is no recording to read" : job.unreadable.front());
    for (auto& each : ranks.findings(audience))
        job.findings.push_back({std::move(each.finding), std::move(each.explanation), std::move(each.members)});
    std::ranges::stable_sort(job.problems, {}, [](const JobProblem& each) { return severityOf(each.problem); });
    std::ranges::stable_sort(job.findings, {}, [](const JobFinding& each) { return severityOf(each.finding); });
    for (std::size_t index = 0; index < job.problems.size(); ++index) {
        if (job.problems[index].problem.first.folded) continue;
        for (const auto member : job.problems[index].members) job.members[member].problems.push_back(index);
    }
    markOutliers(job);
    return job;
}

}  // namespace unspool
