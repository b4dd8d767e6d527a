// Graphs in a report: a picture, and the code of each stage.
#include <deque>
#include <future>
#include <thread>

#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/export/dot.h"
#include "recorder/export/python.h"
#include "recorder/format/text.h"
#include "recorder/html/report.h"
#include "recorder/html/sections.h"
#include "recorder/replay/stages.h"
#include "recorder/report/progress.h"

namespace unspool::html {
namespace {

constexpr std::size_t readable_boxes = 60;
constexpr std::size_t longest_code = 300'000;
constexpr std::size_t most_code = 3 << 20;

/// A graph with all that its picture needs, so that the picture can be made on another thread.
struct Sketch {
    Graph graph;
    Outline outline;
    Drawing drawing;
    PythonFile code;

    Sketch(const Recording& recording, Graph whole)
        : graph(std::move(whole)),
          outline(outlineOf(recording, graph)),
          drawing(drawingOf(graph, outline, initiallyOpen(outline, readable_boxes), true)),
          code(toPython(recording, graph, true)) {}
};

std::string_view colourOf(const Sketch& sketch, const Box& box) {
    if (!box.node) return "#8b7bd8";
    const auto op = sketch.graph.nodes[*box.node].op;
    return op == NodeOp::placeholder || op == NodeOp::get_attr ? "#3fa45b"
           : op == NodeOp::output                              ? "#e8923a"
                                                               : "#4a8fe0";
}

/// For each box, the lines of the code that it stands for.
std::vector<std::string> linesOfBoxes(const Sketch& sketch) {
    std::vector<std::string> lines(sketch.drawing.boxes.size());
    for (std::size_t node = 0; node < sketch.graph.nodes.size(); ++node) {
        const auto line = sketch.code.lines.find(sketch.graph.nodes[node].id);
        if (const auto box = sketch.drawing.box_of.at(node); line != sketch.code.lines.end() && box < lines.size())
            lines[box] += formatted("{} ", line->second);
    }
    return lines;
}

// Its colours are see-through and its text takes the page's, so it needs no style sheet to suit a light or dark page.
std::string svgOf(const Sketch& sketch, const Layout& layout) {
    constexpr double margin = 6;
    constexpr double line_height = 1.1 * box_font_size;
    constexpr double scale = 1.2;
    double left = 0, top = 0, right = 0, bottom = 0;
    for (const auto* areas : {&layout.boxes, &layout.groups}) {
        for (const auto& [index, area] : *areas) {
            left = std::min(left, area.left);
            top = std::min(top, area.top);
            right = std::max(right, area.left + area.width);
            bottom = std::max(bottom, area.top + area.height);
        }
    }
    const double width = right - left + 2 * margin;
    const double height = bottom - top + 2 * margin;
    Markup svg;
    svg.add(R"(<svg role="img" aria-label="{}" viewBox="{:.0f} {:.0f} {:.0f} {:.0f}" width="{:.0f}" height="{:.0f}" )"
            R"(font-family="monospace" font-size="{}" fill="currentColor" text-anchor="middle">)",
            sketch.graph.title(), left - margin, top - margin, width, height, width * scale, height * scale,
            box_font_size);
    const auto rectangle = [&](const Layout::Area& area, std::string_view colour, double opacity) {
        svg.add(
            R"(<rect x="{0:.0f}" y="{1:.0f}" width="{2:.0f}" height="{3:.0f}" rx="5" fill="{4}" fill-opacity="{5}" stroke="{4}"/>)",
            area.left, area.top, area.width, area.height, colour, opacity);
    };
    for (const auto& [index, area] : layout.groups) {
        rectangle(area, "#8b93a1", 0.05);
        svg.add(R"(<text x="{:.0f}" y="{:.0f}" text-anchor="start">{}</text>)", area.left + margin, area.top + 13,
                sketch.outline.groups.at(index).label);
    }
    svg.add(R"(<path fill="none" stroke="#8b93a1" d=")");
    for (const auto& edge : layout.edges) {
        for (std::size_t index = 0; index < edge.curve.size(); ++index)
            svg.add("{}{:.0f} {:.0f}",
                    index == 0   ? "M"
                    : index == 1 ? "C"
                                 : " ",
                    edge.curve[index].x, edge.curve[index].y);
    }
    svg.add(R"("/><path fill="#8b93a1" d=")");
    for (const auto& edge : layout.edges) {
        const auto& end = edge.curve.back();
        const double across = 0.4 * (edge.tip.y - end.y);
        const double along = 0.4 * (edge.tip.x - end.x);
        svg.add("M{:.1f} {:.1f} {:.1f} {:.1f} {:.1f} {:.1f}z", edge.tip.x, edge.tip.y, end.x + across, end.y - along,
                end.x - across, end.y + along);
    }
    svg.add(R"("/>)");
    const auto lines = linesOfBoxes(sketch);
    for (const auto& [index, area] : layout.boxes) {
        const auto& box = sketch.drawing.boxes.at(index);
        svg.add(R"(<g data-lines="{}">)", trimmed(lines[index]));
        rectangle(area, colourOf(sketch, box), 0.18);
        auto y = area.top + (area.height - line_height * static_cast<double>(box.lines.size())) / 2 - 2;
        for (const auto& line : box.lines)
            svg.add(R"(<text x="{:.0f}" y="{:.0f}">{}</text>)", area.left + area.width / 2, y += line_height, line);
        svg.add("</g>");
    }
    return svg.text + "</svg>";
}

/// Or why there is none.
std::string pictureOf(const Sketch& sketch, const ShouldStop& should_stop) {
    try {
        return svgOf(sketch, layOut(toDot(sketch.graph, sketch.outline, sketch.drawing), should_stop));
    } catch (const Cancelled&) {
        throw;
    } catch (const Error& error) {
        return "<p>There is no picture: " + escaped(sentence(error.what())) + "</p>";
    }
}

class GraphsWriter {
public:
    GraphsWriter(Markup& page, const Recording& recording) : page_(page), recording_(recording) {}

    /// Graphviz runs on the last few graphs while the next is read.
    void add(Graph graph, const std::string& id, const std::string& name) {
        const auto sketch = std::make_shared<const Sketch>(recording_, std::move(graph));
        Markup before;
        before.add(R"(<details class="graph" id="{}"><summary>{} <span class="faint">{}</span></summary>)"
                   R"(<div class="panes"><div class="picture">)",
                   id, name, counted(std::ssize(sketch->graph.nodes), "node"));
        Markup after;
        after.add(R"(</div><pre class="listing">{}</pre></div>)", withinBudget(sketch->code.text));
        if (!given(sketch->graph.cut_at)) addStages(after, sketch->graph.row.id);
        after.add("</details>");
        pending_.push_back({std::move(before.text),
                            std::async(std::launch::async, [sketch] { return pictureOf(*sketch, {}); }),
                            std::move(after.text)});
        finishAllBut(std::clamp(std::thread::hardware_concurrency(), 1U, 8U));
    }

    void finishAllBut(std::size_t count) {
        for (; pending_.size() > count; pending_.pop_front())
            page_.text += pending_.front().before + pending_.front().picture.get() + pending_.front().after;
    }

private:
    struct Pending {
        std::string before;
        std::future<std::string> picture;
        std::string after;
    };

    std::string withinBudget(const std::string& code) {
        auto kept = cut(code, std::min(longest_code, most_code - std::min(code_, most_code)),
                        "\n… The rest is left out to keep this page small. `unspool export` writes all of it.");
        code_ += kept.size();
        return kept;
    }

    void addStages(Markup& markup, GraphId traced) {
        for (const auto& stage : stagesOf(recording_, traced)) {
            if (stage.graph == traced) continue;
            markup.add("<details><summary>{}</summary><pre>{}</pre></details>", stage.title(),
                       withinBudget(codeOf(stage)));
        }
    }

    /// Or why there is none: one stage must not cost the whole page.
    std::string codeOf(const StageView& stage) const {
        if (code_ >= most_code) return "…";
        try {
            return given(stage.graph) ? toPython(recording_, finishedGraph(recording_, stage.graph), true).text
                                      : listingText(recording_, stage);
        } catch (const Error& error) {
            return sentence(error.what());
        }
    }

    Markup& page_;
    const Recording& recording_;
    std::deque<Pending> pending_;
    std::size_t code_ = 0;
};

}  // namespace

void writeGraphs(Markup& page, const Recording& recording, const ShouldStop& should_stop) {
    const auto rows = numberedGraphs(recording);
    const auto& findings = findingsOf(recording);
    const auto failure = findings.empty() || findings.front().kind != ProblemKind::error
                             ? StepId{}
                             : recording.shown(findings.front().step);
    const bool has_partial = given(failure) && failure <= recording.lastStep() && given(graphAt(recording, failure));
    if (rows.empty() && !has_partial) return;
    page.add(R"(<section id="graphs"><h2>Graphs</h2><p class="faint">Click a box to see its lines of the code.</p>)");
    GraphsWriter writer(page, recording);
    if (has_partial)
        writer.add(partialGraph(recording, failure), "graph-failed",
                   formatted("The graph so far, at the failure in step {}", raw(failure)));
    for (std::size_t index = 0; index < std::min(rows.size(), most_graphs); ++index) {
        if (should_stop && should_stop()) throw Cancelled();
        Progress::reach("Drawing graphs", index, std::min(rows.size(), most_graphs));
        const auto& row = rows[index];
        const auto name = nameOfCompiled(recording, row.compile);
        writer.add(finishedGraph(recording, row.id), formatted("graph-{}", row.number),
                   name.empty() ? titleOf(recording, row) : formatted("Graph {}, of {}", row.number, name));
    }
    writer.finishAllBut(0);
    if (rows.size() > most_graphs)
        page.add("<p>{} left out. `unspool export` writes any of them.</p>",
                 counted(std::ssize(rows) - std::int64_t{most_graphs}, "later graph"));
    page.add("</section>");
}

std::string graphFragment(const Recording& recording, const Graph& graph, const ShouldStop& should_stop) {
    const Sketch sketch(recording, graph);
    Markup markup;
    markup.add(R"(<div><b>{}</b><div style="overflow:auto;max-height:600px">)", graph.title());
    markup.text += pictureOf(sketch, should_stop);
    markup.add(
        R"(</div><details><summary>Code</summary><pre style="overflow:auto;max-height:600px">{}</pre></details></div>)",
        cut(sketch.code.text, longest_code, "\n…"));
    return markup.text;
}

}  // namespace unspool::html
