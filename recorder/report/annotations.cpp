#include "recorder/report/annotations.h"

#include <nlohmann/json.hpp>

#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

namespace fs = std::filesystem;

/// The workspace on GitHub, else the repository that we are in, else the working folder.
fs::path repositoryRoot() {
    if (const char* workspace = std::getenv("GITHUB_WORKSPACE"); workspace != nullptr && *workspace != '\0')
        return workspace;
    std::error_code ignored;
    auto here = fs::current_path(ignored);
    for (auto folder = here; folder.has_relative_path(); folder = folder.parent_path()) {
        if (fs::exists(folder / ".git", ignored)) return folder;
    }
    return here;
}

/// Empty for a file outside the repository, or in an environment that it holds.
std::string pathInRepository(const std::string& path) {
    std::error_code ignored;
    const auto inside =
        fs::weakly_canonical(path, ignored).lexically_relative(fs::weakly_canonical(repositoryRoot(), ignored));
    return inside.empty() || *inside.begin() == ".." || !packageOf(path).empty() ? "" : inside.string();
}

Annotation annotationOf(const Finding& finding, Explanation told) {
    const auto distance = [](const SourceLine& at) {
        return at.path.empty() ? 3 : !pathInRepository(at.path).empty() ? 0 : packageOf(at.path).empty() ? 1 : 2;
    };
    auto at = finding.at;
    for (const auto& each : told.evidence) {
        if (distance(each.at) < distance(at)) at = each.at;
    }
    return {std::string(word(finding.topic)), finding.kind, finding.id, std::move(at), std::move(told)};
}

std::string_view levelOf(ProblemKind kind, std::string_view mildest) {
    return kind == ProblemKind::error || kind == ProblemKind::wrong ? "error"
           : kind == ProblemKind::cost                              ? mildest
                                                                    : "warning";
}

std::string bodyOf(const Explanation& told) {
    auto body = oneLine(told.headline);
    for (const auto& each : told.evidence)
        body += oneLine(formatted("{}  {}  ← {}", each.at.brief(), each.code, each.remark)).insert(0, "\n");
    for (const auto& each : {joinedSentences(told.notes), told.advice, told.link}) {
        if (!each.empty()) body += "\n" + oneLine(each);
    }
    return body;
}

std::string percentEncoded(std::string_view text, const std::function<bool(char)>& must_escape) {
    std::string out;
    for (const char letter : text)
        out += must_escape(letter) ? formatted("%{:02X}", static_cast<unsigned char>(letter)) : std::string(1, letter);
    return out;
}

nlohmann::ordered_json sarifLocation(const SourceLine& at) {
    const auto inside = pathInRepository(at.path);
    const auto uri = percentEncoded(inside.empty() ? at.path : inside, [](char letter) {
        return !isWordLetter(letter) && !contains("/.-~", {&letter, 1});
    });
    nlohmann::ordered_json place{{"artifactLocation", {{"uri", uri.starts_with('/') ? "file://" + uri : uri}}}};
    if (at.line > 0) place["region"] = {{"startLine", at.line}};
    return {{"physicalLocation", std::move(place)}};
}

/// In SARIF, brackets make a link, and braces a placeholder.
nlohmann::ordered_json sarifMessage(std::string_view text) {
    std::string plain;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] == '{' || text[at] == '}') plain += text[at];
        if (text.substr(at).starts_with("](")) plain += '\\';
        plain += text[at];
    }
    return {{"text", plain}};
}

}  // namespace

std::vector<Annotation> annotationsOf(const Job& job) {
    std::vector<Annotation> all;
    for (const auto& [finding, told, members] : job.findings) {
        if (finding.expected) continue;
        all.push_back(annotationOf(finding, told));
        std::vector<std::string> names;
        for (const auto each : members) names.push_back(job.members[each].name);
        if (members.size() < job.members.size())
            all.back().told.notes.push_back(formatted("Only in {}.", listed(names, 8)));
    }
    return all;
}

std::vector<Annotation> annotationsOf(const BaselineChanges& changes) {
    std::vector<Annotation> all;
    for (const auto* list : {&changes.added, &changes.worse}) {
        for (const auto& [now, how] : *list) {
            all.push_back(annotationOf(now.finding, now.told));
            if (!how.empty()) all.back().told.notes.push_back(how);
        }
    }
    for (const auto& more : changes.more_breaks) {
        for (const auto& each : more.now.places) {
            const auto headline =
                formatted("{} breaks at more places than in the baseline. {}", more.now.known.function, each.headline);
            all.push_back({"more_breaks", ProblemKind::break_, {}, each.at, {headline}});
        }
    }
    for (const auto& each : changes.lost)
        all.push_back({"no_longer_compiled", ProblemKind::skip, {}, {}, {each.function + " is no longer compiled."}});
    return all;
}

std::string githubText(const std::vector<Annotation>& all) {
    const auto escaped = [](std::string_view text, std::string_view letters) {
        return percentEncoded(printable(text), [&](char letter) { return contains(letters, {&letter, 1}); });
    };
    std::string text;
    for (const auto& each : all) {
        const auto inside = pathInRepository(each.at.path);
        const auto place = each.at.path.empty()
                               ? ""
                               : formatted("file={},line={},", escaped(inside.empty() ? each.at.path : inside, "%\n:,"),
                                           std::max(each.at.line, 1));
        text += formatted("::{} {}title=unspool {} ({})::{}\n", levelOf(each.kind, "notice"), place, word(each.kind),
                          each.rule, escaped(bodyOf(each.told), "%\n"));
    }
    return text;
}

std::string sarifText(const std::vector<Annotation>& all) {
    using nlohmann::ordered_json;
    auto rules = ordered_json::array();
    auto results = ordered_json::array();
    std::vector<std::string> names;
    for (const auto& each : all) {
        addOnce(names, each.rule);
        ordered_json result{
            {"ruleId", each.rule}, {"level", levelOf(each.kind, "note")}, {"message", sarifMessage(bodyOf(each.told))}};
        if (!each.at.path.empty()) result["locations"].push_back(sarifLocation(each.at));
        for (const auto& evidence : each.told.evidence) {
            if (evidence.at == each.at) continue;
            auto related = sarifLocation(evidence.at);
            related["id"] = result["relatedLocations"].size() + 1;
            related["message"] = sarifMessage(oneLine(evidence.remark));
            result["relatedLocations"].push_back(std::move(related));
        }
        if (!each.id.empty()) result["partialFingerprints"] = {{"unspoolFinding/v1", each.id}};
        results.push_back(std::move(result));
    }
    for (const auto& name : names) {
        auto words = name;
        std::ranges::replace(words, '_', ' ');
        rules.push_back({{"id", name}, {"shortDescription", {{"text", "torch.compile or torch.export: " + words}}}});
    }
    const ordered_json run{
        {"tool", {{"driver", {{"name", "unspool"}, {"version", UNSPOOL_VERSION}, {"rules", std::move(rules)}}}}},
        {"results", std::move(results)}};
    const ordered_json log{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                           {"version", "2.1.0"},
                           {"runs", ordered_json::array({run})}};
    return log.dump(2, ' ', true, ordered_json::error_handler_t::replace) + "\n";
}

}  // namespace unspool
