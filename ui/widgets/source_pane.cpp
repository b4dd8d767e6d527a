#include "ui/widgets/source_pane.h"

#include <QTextBlock>
#include <QVBoxLayout>

#include "ui/models/strings.h"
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

SourcePane::SourcePane(Cursor& cursor) : cursor_(cursor), title_(new QLabel), view_(new CodeView("Source")) {
    title_->setTextFormat(Qt::PlainText);
    title_->setContentsMargins(6, 3, 6, 3);
    title_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    title_->setAccessibleName("Source file");
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addWidget(title_);
    layout->addWidget(view_);
    setFocusProxy(view_);
    view_->setPlaceholderText("There is no source to show.");
    view_->line_clicked = [this](int line) {
        if (given(file_)) cursor_.goToLine(cursor_.recording().line(file_, line));
    };
    view_->margin_clicked = [this](int line) { toggleBreakpoint(line); };
    Refresher::keep(
        this, cursor, [this] { showFrame(); }, &Cursor::moved);
    connect(&cursor, &Cursor::breakpointsChanged, this, &SourcePane::markLines);
    connect(&cursor, &Cursor::lineRequested, this, [this](const SourceLine& line) {
        cursor_.guarded([&] { showFile(line); });
        auto selections = view_->extraSelections();
        if (cursor_.frame() == nullptr || cursor_.frame()->line != line)
            selections = {view_->wholeLine(line.line, colours().caller_line)};
        view_->setExtraSelections(selections);
    });
}

void SourcePane::toggleBreakpoint(int line) {
    if (given(file_)) cursor_.toggle({Breakpoint::Kind::line, {}, cursor_.recording().line(file_, line), {}, {}});
}

void SourcePane::showFile(const SourceLine& line) {
    if (file_ != line.file) {
        auto& document = documents_[line.file];
        if (document == nullptr) {
            QStringList lines;
            for (const auto& each : cursor_.recording().source(line.file)) lines += shown(each);
            document = codeDocument(lines.join('\n'), this);
        }
        view_->setExtraSelections({});
        view_->setDocument(document);
        view_->setPlaceholderText("Python had no source text for this file when it was recorded.");
        file_ = line.file;
        if (documents_.size() > most_documents) {
            const auto other = documents_.begin()->first == file_ ? std::next(documents_.begin()) : documents_.begin();
            delete documents_.extract(other).mapped();
        }
    }
    title_->setText(shown(baseName(line.path)));
    title_->setToolTip(asTooltip(shown(line.path)));
    view_->showLine(line.line);
    markLines();
}

void SourcePane::showFrame() {
    const auto* frame = cursor_.frame();
    if (frame == nullptr) {
        if (cursor_.problem() != nullptr) emit cursor_.lineRequested(cursor_.problem()->at);
        return;
    }
    showFile(frame->line);
    title_->setText(title_->text() + "  ›  " + shown(frame->function));
    QList selections{
        view_->wholeLine(frame->line.line, cursor_.frameIndex() == 0 ? colours().current_line : colours().caller_line)};
    const auto& source = cursor_.recording().source(file_);
    if (const auto& at = frame->instruction; at.end_column > 0 && at.more_lines == 0 && !source.empty()) {
        auto& expression = selections.emplace_back(QTextEdit::ExtraSelection{QTextCursor(view_->document()), {}});
        expression.cursor.setPosition(positionOf(*view_->document(), source, at.line, at.column));
        expression.cursor.setPosition(positionOf(*view_->document(), source, at.line, at.end_column),
                                      QTextCursor::KeepAnchor);
        expression.format.setBackground(cursor_.frameIndex() == 0 ? colours().expression
                                                                  : palette().highlight().color());
    }
    view_->setExtraSelections(selections);
}

void SourcePane::markLines() {
    std::map<int, Mark> left;
    for (const auto& each : cursor_.breakpoints()) {
        if (each.kind == Breakpoint::Kind::line && each.line.file == file_)
            left.emplace(each.line.line, Mark::breakpoint);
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
