#include "ui/widgets/why_pane.h"

#include <QVBoxLayout>
#include <utility>

#include "ui/models/prose.h"
#include "ui/widgets/refresher.h"

namespace unspool::ui {

WhyPane::WhyPane(Cursor& cursor)
    : cursor_(cursor),
      question_(new QLineEdit),
      answer_(new ProseView(cursor, "Why", "Type a function's name to see what became of it.")),
      task_(cursor, [this](const QString& failure) { answer_->showHtml(failure.toHtmlEscaped()); }) {
    question_->setObjectName("Why name");
    question_->setAccessibleName("Function to explain");
    question_->setPlaceholderText("Function name, or file:line");
    question_->setClearButtonEnabled(true);
    setFocusProxy(question_);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 2, 0, 0);
    layout->setSpacing(2);
    layout->addWidget(question_);
    layout->addWidget(answer_);
    connect(question_, &QLineEdit::returnPressed, this, &WhyPane::ask);
    auto* refresher = Refresher::keep(
        this, cursor, [this] { follow(); }, &Cursor::moved, &Cursor::problemChosen);
    connect(question_, &QLineEdit::textChanged, refresher, &Refresher::touch);
    connect(&cursor, &Cursor::problemChosen, question_, &QLineEdit::clear);
}

void WhyPane::follow() {
    if (!question_->text().isEmpty()) return;
    const auto* problem = cursor_.problem();
    auto code = cursor_.frame() == nullptr ? CodeId{} : cursor_.frame()->code.id;
    if (problem != nullptr &&
        (problem->steps.empty() || (cursor_.frame() != nullptr && cursor_.frame()->line == problem->at))) {
        // For a refused call the question is about the callee, and for a skip about the frame that it cost.
        const bool refused = given(problem->first.verdict) && problem->first.kind != ProblemKind::skip;
        code = refused ? cursor_.recording().get<VerdictRow>(problem->first.verdict).code : problem->first.code;
    }
    if (!given(code) || std::exchange(shown_, code) == code) return;
    task_.start([this, code](const Recording& recording, const auto& /*should_stop*/) {
        return [this, html = matchHtml(recording, whyOf(recording, code))] { answer_->showHtml(html); };
    });
}

void WhyPane::ask() {
    if (question_->text().trimmed().isEmpty()) return;
    shown_ = {};
    task_.start(
        [this, name = question_->text().toStdString()](const Recording& recording, const auto& /*should_stop*/) {
            return [this, html = answerHtml(recording, why(recording, name))] { answer_->showHtml(html); };
        });
}

}  // namespace unspool::ui
