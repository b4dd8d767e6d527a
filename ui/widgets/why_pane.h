// The verdicts on a function: the one in a problem, the chosen frame's, or one asked for by name.
#pragma once

#include <QLineEdit>

#include "ui/models/task.h"
#include "ui/widgets/prose_view.h"

namespace unspool::ui {

class WhyPane : public QWidget {
public:
    explicit WhyPane(Cursor& cursor);

private:
    void follow();
    void ask();

    Cursor& cursor_;
    QLineEdit* question_;
    ProseView* answer_;
    Task task_;
    CodeId shown_{};
};

}  // namespace unspool::ui
