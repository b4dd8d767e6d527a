// The source of the chosen frame, with its line, its expression, breakpoints and problems marked.
#pragma once

#include <QLabel>

#include "ui/widgets/code_view.h"

namespace unspool::ui {

class SourcePane : public QWidget {
public:
    explicit SourcePane(Cursor& cursor);

    /// On the line of the caret.
    void toggleBreakpoint() { toggleBreakpoint(view_->caretLine()); }

private:
    void toggleBreakpoint(int line);
    void showFile(const SourceLine& line);
    void showFrame();
    void markLines();

    Cursor& cursor_;
    QLabel* title_;
    CodeView* view_;
    FileId file_{};
    std::map<FileId, QTextDocument*> documents_;
};

}  // namespace unspool::ui
