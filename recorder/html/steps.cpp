#include "recorder/html/steps.h"

#include <nlohmann/json.hpp>

#include "recorder/format/statements.h"
#include "recorder/format/text.h"
#include "recorder/replay/moment.h"
#include "recorder/replay/sizes.h"
#include "recorder/report/phrases.h"

namespace unspool::html {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t steps_of_a_finding = 300;
constexpr std::size_t most_steps = 4000;
constexpr std::size_t most_bytes = 4 << 20;
constexpr std::size_t most_variables = 200;
constexpr std::size_t most_children = 24;
constexpr int children_of_a_step = 400;
constexpr int lines_around_step = 20;

std::string dump(const Json& json) {
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// How many characters of a shown line come before a column, which is in bytes.
std::ptrdiff_t charactersBefore(std::string_view line, int column) {
    return std::ranges::count_if(shown(line.substr(0, static_cast<std::size_t>(column))),
                                 [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; });
}

}  // namespace

// Neighbouring steps are nearly alike. So each text, variable, list and frame is stored once, and named by its index.
struct Steps::Data {
    Sources& sources;
    std::string pool;
    std::unordered_map<std::string, std::size_t> indexes;
    using Key = std::pair<std::size_t, StepId>;
    std::map<Key, std::size_t> frames;  // as each stood at its own step
    struct Step {
        std::size_t frames = 0;
        bool in_full = false;
    };
    std::map<Key, Step> steps;
    int children_left = 0;
    const Sizes* sizes = nullptr;  // of the frame that is being written

    std::size_t pooled(const Json& json) {
        const auto [place, is_new] = indexes.try_emplace(dump(json), indexes.size());
        if (is_new) pool.append(pool.empty() ? "" : ",").append(place->first);
        return place->second;
    }

    std::size_t text(std::string_view words) { return pooled(shown(words)); }

    std::size_t variable(const Recording& recording, const std::string& name, const Value& value, StepId at, int levels,
                         const std::string& remark = {}) {
        const auto kind = given(value.id) ? describeKind(value) : "";
        auto json = Json::array({text(name), text(value.text.empty() ? "empty" : sizes->textOf(value)), text(kind),
                                 text(remark.empty() ? value.source : remark)});
        if (levels > 0 && value.has_children && children_left > 0) {
            const auto children = childrenAt(recording, value, at);
            children_left -= static_cast<int>(std::min(children.size(), most_children));
            json.push_back(variables(recording, children, at, levels - 1, most_children));
        }
        return pooled(json);
    }

    std::size_t variables(const Recording& recording, const std::vector<Variable>& all, StepId at, int levels,
                          std::size_t most = most_variables) {
        auto json = Json::array();
        for (std::size_t index = 0; index < std::min(all.size(), most); ++index)
            json.push_back(variable(recording, all[index].name, all[index].value, at, levels));
        if (all.size() > most)
            json.push_back(variable(recording, "…", {.text = formatted("{} more", all.size() - most)}, at, 0));
        return pooled(json);
    }

    std::size_t frame(const Recording& recording, const FramePosition& position, StepId at, int levels) {
        sizes = &sizesOf(recording, attemptAt(recording, at).compile);
        const auto state = stateOf(recording, position, at);
        const auto& code = recording.original(position.code.id);
        const int line = std::clamp(position.line.line, 0, INT32_MAX / 2);
        const auto first = std::max(std::min(code.line, line), line - lines_around_step);
        const auto last = std::min(std::max(code.last_line, line), line + lines_around_step);
        const auto file = sources.disclose(recording, position.line.file, first, last);

        auto columns = Json::array();
        const auto& instruction = position.instruction;
        if (const auto& lines = recording.source(position.line.file); line > 0 && line <= std::ssize(lines)) {
            const auto& source = lines[static_cast<std::size_t>(line) - 1];
            const auto end = instruction.more_lines == 0 ? instruction.end_column : static_cast<int>(source.size());
            if (instruction.end_column > 0 && instruction.column >= 0)
                columns = {charactersBefore(source, instruction.column), charactersBefore(source, end)};
        }
        const auto locals = variables(recording, state.locals, at, levels);
        auto cells = Json::array();
        for (const auto& each : state.cells)
            cells.push_back(
                variable(recording, each.contents.name, each.contents.value, at, levels, describeCell(each)));
        auto stack = Json::array();
        for (auto index = state.stack.size(); index-- > 0;)
            stack.push_back(variable(recording, std::to_string(index), state.stack[index], at, levels));
        const auto raises = !state.unwind
                                ? ""
                                : formatted("Raises {}, {}.", valueAt(recording, state.unwind->exception, at).text,
                                            state.unwind->caught ? "caught in this frame" : "which leaves this frame");
        // In the order that report.js names them.
        return pooled(Json::array({pooled(Json::array({shown(withoutLocals(code.qualname)), file, first, last})),
                                   raw(position.frame.id), line, pooled(columns),
                                   text(position.opname + " " + instruction.argument), locals, pooled(cells),
                                   pooled(stack), text(raises)}));
    }

    // Reading every caller again at every step would take many times as long.
    void add(const Recording& recording, std::size_t process, StepId step) {
        if (steps.contains({process, step})) return;
        auto list = Json::array();
        for (const auto& each : framesAt(recording, step)) {
            const auto [place, is_new] = frames.try_emplace({process, each.step.id});
            if (is_new) place->second = frame(recording, each, each.step.id, 0);
            list.push_back(place->second);
        }
        steps[{process, step}] = {pooled(list), false};
    }
};

Steps::Steps(Sources& sources) : data_(std::make_unique<Data>(Data{sources})) {}

Steps::~Steps() = default;

void Steps::addInFull(const Recording& recording, std::size_t process, StepId step) {
    auto& stored = data_->steps[{process, step}];
    if (stored.in_full) return;
    data_->children_left = data_->pool.size() < most_bytes ? children_of_a_step : 0;
    auto list = Json::array();
    for (const auto& each : framesAt(recording, step))
        list.push_back(data_->frame(recording, each, step, list.empty() ? 2 : 1));
    stored = {data_->pooled(list), true};
}

StepId Steps::addUpTo(const Recording& recording, std::size_t process, StepId last) {
    addInFull(recording, process, last);
    const auto start = std::max(
        {recording.run(attemptAt(recording, last).run).first_step, last - (steps_of_a_finding - 1), StepId{1}});
    auto first = last;
    for (; first > start && data_->steps.size() < most_steps && data_->pool.size() < most_bytes; first = first - 1)
        data_->add(recording, process, first - 1);
    return first;
}

std::string Steps::json() const {
    auto steps = Json::object();
    for (const auto& [key, step] : data_->steps)
        steps[formatted("{}:{}", key.first, raw(key.second))] = {step.frames, step.in_full ? 1 : 0};
    auto files = Json::array();
    for (const auto& file : data_->sources.files()) {
        auto lines = Json::object();
        for (const auto& [number, text] : file.lines) lines[std::to_string(number)] = text;
        files.push_back({{"path", file.path}, {"user", file.user}, {"lines", std::move(lines)}});
    }
    std::string safe;
    for (const char letter :
         formatted(R"({{"pool":[{}],"steps":{},"files":{}}})", data_->pool, dump(steps), dump(files))) {
        if (letter == '<') safe += "\\u003c";
        if (letter != '<') safe += letter;
    }
    return safe;
}

}  // namespace unspool::html
