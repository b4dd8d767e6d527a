// Read-only Python text with line numbers, marks in the margin, and colouring.
#pragma once

#include <QPlainTextEdit>

#include "ui/models/tree_model.h"

namespace unspool::ui {

/// A document for a `CodeView`. Its lines are coloured as they first come into view.
QTextDocument* codeDocument(const QString& text, QObject* parent);

class CodeView : public QPlainTextEdit {
public:
    explicit CodeView(const QString& name);

    /// Lines count from 1.
    std::function<void(int line)> line_clicked, margin_clicked;

    void setMarks(std::multimap<int, Mark> marks);
    int caretLine() const { return textCursor().blockNumber() + 1; }
    /// Moves the caret, and scrolls if the line is out of sight.
    void showLine(int line);
    QTextEdit::ExtraSelection wholeLine(int line, const QColor& colour) const;

protected:
    bool event(QEvent* event) override;
    bool eventFilter(QObject* watched, QEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;

private:
    void paintMargin();
    void colourVisibleLines();

    QWidget* margin_;
    std::multimap<int, Mark> marks_;
};

}  // namespace unspool::ui
