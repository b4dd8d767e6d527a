#include "recorder/diagnosis/export_words.h"

#include <algorithm>
#include <map>
#include <set>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"

namespace unspool {
namespace {

constexpr std::size_t most_values = 10;

std::string valuesText(const std::string& name, const std::set<std::int64_t>& values) {
    std::vector<std::string> words;
    words.reserve(values.size());
    for (const auto each : values) words.push_back(std::to_string(each));
    return formatted("{} {}", name, listed(words, most_values));
}

bool wasCompared(const ExportTrial& trial) {
    return trial.outcome == TrialOutcome::agreed || trial.outcome == TrialOutcome::wrong;
}

}  // namespace

std::string nameOfExport(ExportForm form, std::string_view function) {
    const auto* kind = form == ExportForm::onnx         ? "ONNX model"
                       : form == ExportForm::package    ? "AOTInductor package"
                       : form == ExportForm::decomposed ? "decomposed program"
                       : form == ExportForm::loaded     ? "reloaded program"
                                                        : "exported program";
    if (function.ends_with(".forward")) function.remove_suffix(std::string_view(".forward").size());
    return formatted("The {} of {}", kind, function);
}

std::string sizesText(const CheckedExport& model, const std::function<bool(const ExportTrial&)>& is_meant) {
    const auto example = sizesIn(model.trials.front());
    std::map<std::string, std::set<std::int64_t>> alone;
    std::vector<NamedSizes> together;
    for (const auto& trial : model.trials) {
        if (!is_meant(trial)) continue;
        auto changed = sizesIn(trial);
        std::erase_if(changed, [&](const auto& each) { return std::ranges::count(example, each) > 0; });
        if (changed.size() == 1) alone[changed.front().first].insert(changed.front().second);
        if (changed.size() > 1) together.push_back(std::move(changed));
    }
    std::vector<std::string> parts;
    for (const auto& [name, value] : example) {
        if (alone.contains(name)) parts.push_back(valuesText(name, alone.at(name)));
    }
    for (const auto& sizes : together) {
        const auto is_told = [&](const auto& each) { return alone[each.first].contains(each.second); };
        if (std::ranges::any_of(sizes, is_told)) continue;
        std::vector<std::string> words;
        for (const auto& [name, value] : sizes) words.push_back(formatted("{} {}", name, value));
        addOnce(parts, formatted("{}", fmt::join(words, " with ")));
    }
    return formatted("{}", fmt::join(parts, "; "));
}

std::string coverageOf(const CheckedExport& model) {
    if (!wasCompared(model.trials.front())) return {};
    std::map<std::string, std::set<std::int64_t>> compared;
    for (const auto& trial : model.trials) {
        for (const auto& [name, value] : wasCompared(trial) ? sizesIn(trial) : NamedSizes())
            compared[name].insert(value);
    }
    std::vector<std::string> parts;
    for (const auto& [name, value] : sizesIn(model.trials.front())) parts.push_back(valuesText(name, compared[name]));
    const auto name = nameOfExport(model.form, model.function);
    std::vector<std::string> sentences{parts.empty()
                                           ? name + " has no dynamic size, and was compared at the example's sizes."
                                           : formatted("{} was compared at {}.", name, fmt::join(parts, "; "))};
    for (const auto& [outcome, lead] : {std::pair(TrialOutcome::original_refuses, "The original refuses"),
                                        std::pair(TrialOutcome::export_refuses, "The export refuses"),
                                        std::pair(TrialOutcome::too_large, "Too large to try:"),
                                        std::pair(TrialOutcome::left_out, "Not compared:")}) {
        const auto sizes = sizesText(model, [wanted = outcome](const auto& each) { return each.outcome == wanted; });
        if (!sizes.empty()) sentences.push_back(formatted("{} {}.", lead, sizes));
    }
    return joinedSentences(sentences);
}

}  // namespace unspool
