#include "ui/models/graph_rows.h"

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QRegularExpression>

#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/export/graph_json.h"
#include "ui/models/strings.h"
#include "ui/models/value_text.h"

namespace unspool::ui {
namespace {

QString sizeOf(const Recording& recording, GraphId graph) {
    const auto nodes = countNodes(recording, graph);
    return QString(nodes == 1 ? "%L1 node" : "%L1 nodes").arg(nodes);
}

Row choiceRow(GraphBrowser& browser, const GraphChoice& choice, const QString& title, const QString& detail) {
    Row row{{title}};
    row.detail = detail;
    row.selected = choice == browser.choice();
    row.choose = [&browser, choice] { browser.choose(choice); };
    return row;
}

Rows stageRows(GraphBrowser& browser, const GraphRow& graph, const std::vector<GraphRow>& nested) {
    const auto& recording = browser.cursor().recording();
    Rows rows;
    for (const auto& stage : graph.number > 0 ? stagesOf(recording, graph.id) : std::vector<StageView>()) {
        if (stage.stage == Stage::dynamo) continue;
        auto& row = rows.emplace_back(choiceRow(
            browser, {graph.id, stage.name}, shown(stage.title()),
            "stage " + shown(stage.name) + '\t' + (given(stage.graph) ? sizeOf(recording, stage.graph) : "text")));
        row.cells[0].replace(0, 1, row.cells[0].left(1).toUpper());
        if (given(stage.graph)) continue;
        row.choose = [&browser, choose = row.choose] {
            choose();
            emit browser.cursor().paneRequested("Generated code");
        };
    }
    int number = 0;
    for (const auto& each : nested)
        rows.push_back(choiceRow(browser, {each.id}, QString("Subgraph %1").arg(++number), sizeOf(recording, each.id)));
    return rows;
}

/// Qt reads 2.0 as an integer, so each float is first put in the form that the recording has for infinity.
QJsonValue jsonOf(const std::string& text) {
    static const QRegularExpression string_or_float(R"re("(?:[^"\\]|\\.)*+"|(-?\d+[.eE][\d.eE+-]*))re");
    auto marked = QString::fromStdString("[" + text + "]");
    qsizetype growth = 0;
    for (auto matches = string_or_float.globalMatch(QString(marked)); matches.hasNext();) {
        const auto match = matches.next();
        if (match.capturedLength(1) == 0) continue;
        const auto object = R"({"float":")" + match.captured(1) + R"("})";
        marked.replace(match.capturedStart() + growth, match.capturedLength(), object);
        growth += object.size() - match.capturedLength();
    }
    return QJsonDocument::fromJson(marked.toUtf8()).array().at(0);
}

/// As Python would write it.
QString spelled(const LoadedGraph& loaded, const QJsonValue& value) {
    const auto items = [&](const QJsonValue& list, const QString& separator = ", ") {
        QStringList all;
        for (const auto& each : list.toArray()) all += spelled(loaded, each);
        return all.join(separator);
    };
    if (value.isArray()) return '[' + items(value) + ']';
    if (value.isString()) return '\'' + value.toString() + '\'';
    if (value.isBool()) return value.toBool() ? "True" : "False";
    if (!value.isObject()) return value.isDouble() ? value.toVariant().toString() : "None";
    const auto object = value.toObject();
    if (object.contains("node")) {
        const auto found = loaded.index_of.find(NodeId{object["node"].toInteger()});
        return found == loaded.index_of.end() ? "an outer node" : shown(loaded.graph.nodes[found->second].name);
    }
    if (object.contains("slice")) return items(object["slice"], ":").replace("None", "");
    if (object.contains("withheld")) return '<' + object["withheld"].toString() + '>';
    if (object.contains("ellipsis")) return "...";
    for (const auto* key : {"brief", "symbol", "float", "int", "device", "name", "opaque"}) {
        if (object[key].isString()) return object[key].toString();
    }
    const auto kind = object.keys().value(0);
    return (kind == "tuple" ? "" : kind) + '(' + items(object[kind]) + ')';
}

class Inspector {
public:
    Inspector(GraphBrowser& browser, const LoadedGraph& loaded) : browser_(browser), loaded_(loaded) {}

    Row field(const QString& name, std::string_view text) const {
        Row row{{name}};
        withSizes(browser_.cursor(), text, loaded_.graph.row.compile).putIn(row, 1);
        return row;
    }

    Row link(const QString& name, std::size_t index) const {
        const auto& node = loaded_.graph.nodes[index];
        const auto brief = briefOf(node.result);
        auto row = field(name, brief.empty() ? node.name : brief);
        if (!brief.empty()) row.detail = shown(node.source.empty() ? node.name : plainName(node.source));
        row.choose = [&browser = browser_, index] { browser.goToNode(index); };
        return row;
    }

    Row argument(const QString& name, const QJsonValue& value) const {
        const auto found = loaded_.index_of.find(NodeId{value["node"].toInteger()});
        if (found != loaded_.index_of.end()) return link(name, found->second);
        auto row = field(name, spelled(loaded_, value).toStdString());
        const auto items = value.isArray() ? value.toArray() : value["tuple"].toArray();
        if (std::ranges::none_of(items, [](const QJsonValue& each) { return each["node"].isDouble(); })) return row;
        row.open = items.size() < 8;
        row.children = [*this, items] {
            Rows rows;
            for (const auto& each : items) rows.push_back(argument(QString("[%1]").arg(rows.size()), each));
            return rows;
        };
        return row;
    }

private:
    GraphBrowser& browser_;
    const LoadedGraph& loaded_;
};

}  // namespace

Rows graphRows(GraphBrowser& browser) {
    const auto& recording = browser.cursor().recording();
    Rows rows;
    for (const auto& [compile, attempt, run] : attemptsOf(recording)) {
        const auto family = graphsOf(recording, attempt.id);
        for (auto graph = family.begin(); graph != family.end(); ++graph) {
            const bool is_current = graph->id == browser.choice().traced;
            const bool came_to_nothing = attempt.ending == AttemptEnding::restarted ||
                                         compile.state == CompileState::skipped ||
                                         compile.state == CompileState::compiled;
            if (graph->nested || graph->stage != Stage::dynamo ||
                (graph->number == 0 && came_to_nothing && !is_current))
                continue;
            const std::vector nested(
                graph + 1, std::find_if(graph + 1, family.end(), [](const GraphRow& each) { return !each.nested; }));
            auto& row = rows.emplace_back(
                choiceRow(browser, {graph->id}, shown(titleOfCompile(recording, compile.id)),
                          shown(nameOfGraph(*graph)) + ", as traced\t" + sizeOf(recording, graph->id)));
            row.open = is_current || std::ranges::count(nested, browser.choice().traced, &GraphRow::id) > 0;
            if (auto stages = stageRows(browser, *graph, nested); !stages.empty())
                row.children = [stages = std::move(stages)] { return stages; };
        }
    }
    return rows;
}

Rows nodeRows(GraphBrowser& browser) {
    constexpr std::size_t most_users = 50;
    if (browser.picture() == nullptr || !browser.node()) return {};
    const auto& loaded = *browser.picture()->loaded;
    const auto& node = loaded.graph.nodes[*browser.node()];
    const Inspector inspector(browser, loaded);
    Rows rows{{.cells = {shown(node.name)}, .emphasis = Emphasis::strong}};
    rows[0].detail = node.op == NodeOp::placeholder ? shown(node.source.empty() ? "an input" : plainName(node.source))
                                                    : shown(targetNameOf(node));
    if (const auto brief = briefOf(node.result); !brief.empty()) rows.push_back(inspector.field("result", brief));
    if (const auto result = jsonOf(node.result); !result["stride"].toArray().isEmpty()) {
        rows.push_back(inspector.field("stride", spelled(loaded, result["stride"]).remove('\'').toStdString()));
        if (result["requires_grad"].toBool()) rows.back().aside = "requires grad";
    }
    auto group = loaded.outline.home[*browser.node()];
    while (group != 0 && loaded.outline.groups[group].module.empty()) group = loaded.outline.groups[group].parent;
    if (group != 0) rows.push_back({{"module", shown(loaded.outline.groups[group].module)}});
    const auto path = tracedPath(browser.cursor().recording(), node.step);
    if (const auto* site = originIn(path)) {
        rows.push_back({.cells = {"line", shown(site->at.brief())},
                        .choose = [&browser, index = *browser.node()] { browser.goToNode(index); }});
    }

    Rows arguments;
    const auto given_to = jsonOf(node.arguments);
    for (const auto& each : given_to[0].toArray())
        arguments.push_back(inspector.argument(QString::number(arguments.size()), each));
    const auto keywords = given_to[1].toObject();
    for (auto each = keywords.begin(); each != keywords.end(); ++each)
        arguments.push_back(inspector.argument(shown(each.key().toStdString()), each.value()));
    if (!arguments.empty()) rows.push_back(headingRow("Arguments", true, std::move(arguments)));

    Rows users;
    const auto mention = "{\"node\":" + std::to_string(raw(node.id)) + "}";
    for (std::size_t index = 0; index < loaded.graph.nodes.size() && users.size() < most_users; ++index) {
        if (contains(loaded.graph.nodes[index].arguments, mention)) users.push_back(inspector.link({}, index));
    }
    if (!users.empty()) rows.push_back(headingRow("Used by", true, std::move(users)));
    return rows;
}

Rows moduleBreadcrumbOf(GraphBrowser& browser) {
    if (browser.picture() == nullptr) return {};
    const auto& loaded = *browser.picture()->loaded;
    const auto& groups = loaded.outline.groups;
    Rows crumbs;
    for (auto group = browser.group().value_or(browser.node() ? loaded.outline.home[*browser.node()] : 0); group != 0;
         group = groups[group].parent) {
        const auto& label = groups[group].label;
        if (groups[group].repeats > 0 && !crumbs.empty()) continue;
        crumbs.push_back({.cells = {shown(crumbs.empty() ? label : label.substr(0, label.find(": ")))},
                          .choose = [&browser, group] { browser.toggle(group); }});
    }
    crumbs.push_back({{shown(crumbs.empty() ? loaded.title : loaded.title.substr(0, loaded.title.find(',')))}});
    std::ranges::reverse(crumbs);
    return crumbs;
}

}  // namespace unspool::ui
