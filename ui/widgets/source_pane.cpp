#include "ui/widgets/source_pane.h"

#include <QLabel>
#include <QMenu>
#include <QTextBlock>
#include <QToolButton>
#include <QVBoxLayout>

#include "ui/models/frame_rows.h"
#include "ui/models/list_rows.h"
#include "ui/models/source_notes.h"
#include "ui/models/strings.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/refresher.h"
#include "ui/widgets/theme.h"

namespace unspool::ui {
namespace {

constexpr std::size_t most_documents = 64;

/// Python counts columns in bytes, and the view shows tabs and control characters expanded.
int positionOf(const QTextDocument& document, const std::vector<std::string>& source, int line, int column) {
    const auto index = std::min(static_cast<std::size_t>(std::max(line, 1)), source.size()) - 1;
    return document.findBlockByNumber(static_cast<int>(index)).position() +
           static_cast<int>(shown(std::string_view(source[index]).substr(0, static_cast<std::size_t>(column))).size());
}

}  // namespace

SourcePane::SourcePane(Cursor& cursor, const Survey& survey)
    : cursor_(cursor),
      survey_(survey),
      crumbs_(new Breadcrumb("Breadcrumb")),
      file_name_(plainLabel("Source file")),
      view_(new CodeView("Source")) {
    auto* edit = flatButton("Open in the editor", Glyph::editor, [this] {
        if (!line_actions_.isEmpty()) line_actions_.front()->trigger();
    });
    file_name_->setFont(smallFont());
    file_name_->setForegroundRole(QPalette::PlaceholderText);
    tools_ = inLine(Qt::Horizontal, {crumbs_, file_name_, edit}, 0);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(view_);
    setFocusProxy(view_);
    view_->setPlaceholderText("There is no source to show.");
    view_->setContextMenuPolicy(Qt::CustomContextMenu);
    view_->line_clicked = [this](int /*line*/) {
        if (given(file_)) cursor_.goToLine(line());
    };
    view_->margin_clicked = [this](int line) {
        if (given(file_)) cursor_.toggle({Breakpoint::Kind::line, {}, cursor_.recording().line(file_, line), {}, {}});
    };
    view_->resized = [this] { keepInSight(); };
    view_->ran = [this](int line) {
        return ran_.contains(line)        ? CodeView::Ran::in_this_call
               : survey_.ran(file_, line) ? CodeView::Ran::at_some_time
                                          : CodeView::Ran::no;
    };
    view_->hovered = [this](int line, int column) {
        QString text;
        cursor_.guarded([&] {
            if (const auto variable = variableAt(line, column)) text = describeVariable(cursor_, *variable);
        });
        return text;
    };
    connect(view_, &QWidget::customContextMenuRequested, this,
            [this](QPoint place) { cursor_.guarded([&] { showMenu(place); }); });
    Refresher::keep(
        view_->viewport(), cursor, [this] { refresh(); }, &Cursor::moved, &Cursor::lineRequested);
    connect(&cursor, &Cursor::breakpointsChanged, this, &SourcePane::markLines);
    connect(&survey, &Survey::changed, this, &SourcePane::markLines);
}

SourceLine SourcePane::line() const {
    return given(file_) && isVisible() ? cursor_.recording().line(file_, view_->caretLine()) : cursor_.line();
}

void SourcePane::setMenu(const QList<QAction*>& of_value, const QList<QAction*>& of_line) {
    value_actions_ = of_value;
    line_actions_ = of_line;
}

std::optional<Variable> SourcePane::variableAt(int line, int column) const {
    return variableUnder(cursor_, {file_, {}, line}, view_->document()->findBlockByNumber(line - 1).text(), column);
}

void SourcePane::showMenu(QPoint place) {
    const auto under = view_->cursorForPosition(place);
    if (!view_->textCursor().hasSelection()) view_->setTextCursor(under);
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    if (const auto variable = variableAt(under.blockNumber() + 1, under.positionInBlock())) {
        cursor_.chooseVariable(*variable);
        menu->addActions(value_actions_);
        menu->addSeparator();
    }
    menu->addActions(line_actions_);
    menu->popup(view_->viewport()->mapToGlobal(place));
}

void SourcePane::showFile() {
    const auto& line = cursor_.line();
    if (file_ == line.file) return;
    auto& document = documents_[line.file];
    if (document == nullptr) {
        QStringList lines;
        for (const auto& each : cursor_.recording().source(line.file)) lines += shown(each);
        document = codeDocument(lines.join('\n'), view_->font());
        document->setParent(this);
    }
    view_->showDocument(document);
    view_->setPlaceholderText(cursor_.recording().facts().fromLog()
                                  ? "A log holds no source files. Open it with --source DIR to see them."
                                  : "The recording does not have the text of this file.");
    file_ = line.file;
    if (documents_.size() > most_documents) {
        const auto other = documents_.begin()->first == file_ ? std::next(documents_.begin()) : documents_.begin();
        delete documents_.extract(other).mapped();
    }
    file_name_->setToolTip(asTooltip(shown(line.path)));
}

void SourcePane::refresh() {
    const auto& line = cursor_.line();
    if (line.path.empty()) return;
    showFile();
    const auto* frame = cursor_.frame();
    const bool in_file = frame != nullptr && frame->line.file == file_;
    const bool on_line = in_file && frame->line == line;
    const bool innermost = cursor_.frameIndex() == 0;
    crumbs_->setCrumbs(breadcrumbOf(cursor_));
    file_name_->setText(fontMetrics().elidedText(shown(baseName(line.path)), Qt::ElideMiddle, width() / 4));
    ran_ = in_file ? linesRunSoFar(cursor_.recording(), frame->run, cursor_.step()) : std::set<int>();
    view_->setNotes(in_file ? notesOf(cursor_) : std::map<int, LinkedText>());

    QList selections{
        view_->wholeLine(line.line, on_line && innermost ? colours().current_line : colours().caller_line)};
    const auto& source = cursor_.recording().source(file_);
    if (on_line && frame->instruction.end_column > 0 && frame->instruction.more_lines == 0 && !source.empty()) {
        const auto& at = frame->instruction;
        auto& expression = selections.emplace_back(QTextEdit::ExtraSelection{QTextCursor(view_->document()), {}});
        expression.cursor.setPosition(positionOf(*view_->document(), source, at.line, at.column));
        expression.cursor.setPosition(positionOf(*view_->document(), source, at.line, at.end_column),
                                      QTextCursor::KeepAnchor);
        expression.format.setBackground(innermost ? colours().expression : palette().highlight().color());
    }
    if (source.empty()) selections.clear();  // they would be painted over the words that say why
    view_->setExtraSelections(selections);
    keepInSight();
    markLines();
}

void SourcePane::keepInSight() {
    const auto selections = view_->extraSelections();
    if (selections.isEmpty()) return;
    view_->showLine(selections.front().cursor.blockNumber() + 1);
    view_->showColumns(selections.back().cursor);
}

void SourcePane::markLines() {
    std::map<int, Mark> left;
    for (const auto& each : cursor_.breakpoints()) {
        if (each.kind == Breakpoint::Kind::line && each.line.file == file_)
            left.emplace(each.line.line, markOf(each, survey_));
    }
    for (const auto& each : findingsOf(cursor_.recording())) {
        if (each.at.file == file_) left.emplace(each.at.line, markOf(each.kind));
    }
    for (const auto& each : cursor_.problems()) {
        if (each.at.file == file_ && !each.first.folded) left.emplace(each.at.line, markOf(each.first.kind));
    }
    std::multimap marks(left.begin(), left.end());
    if (const auto* frame = cursor_.frame(); frame != nullptr && frame->line.file == file_)
        marks.emplace(frame->line.line, Mark::current);
    view_->setMarks(std::move(marks));
}

}  // namespace unspool::ui
