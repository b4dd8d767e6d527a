#include "ui/widgets/prose_view.h"

#include <QEvent>
#include <QPainter>

#include "ui/models/prose.h"
#include "ui/widgets/theme.h"

namespace unspool::ui {

ProseView::ProseView(Cursor& cursor, const QString& name, const QString& when_empty) {
    setObjectName(name);
    setAccessibleName(name);
    setPlaceholderText(when_empty);
    setFrameShape(QFrame::NoFrame);
    setOpenLinks(false);
    setAcceptDrops(false);
    setMinimumHeight(24);
    setWordWrapMode(QTextOption::WrapAtWordBoundaryOrAnywhere);
    document()->setDocumentMargin(7);
    connect(
        this, &QTextBrowser::anchorClicked, this, [&cursor](const QUrl& link) { follow(cursor, link); },
        Qt::QueuedConnection);
}

void ProseView::changeEvent(QEvent* event) {
    QTextBrowser::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) showHtml(std::exchange(html_, {}));
}

void ProseView::showHtml(const QString& html) {
    if (std::exchange(html_, html) == html) return;
    document()->setDefaultStyleSheet(
        QString("p, h4 { margin: 0 0 4px 0 } .evidence { margin: 0 0 3px 16px } .suggestions { margin: 0 0 7px 16px } "
                ".quiet { color: %1; font-weight: normal }"
                "td.place { white-space: nowrap; padding-right: 10px } a { color: %2; text-decoration: none } code { "
                "font-family: monospace } .safe, .unsafe, .manual { font-weight: bold } .safe { color: %3 } .unsafe { "
                "color: %4 } .manual { color: %1 } .added { color: %3 } .removed { color: %5 }")
            .arg(colours().quiet.name(), colours().accent.name(), colourOf(Mark::pushed).name(),
                 colourOf(Mark::hazard).name(), colourOf(Mark::error).name()));
    setHtml(html);
    fit();
}

void ProseView::fitText(double most) {
    most_ = most;
    parentWidget()->installEventFilter(this);
    fit();
}

void ProseView::fit() {
    if (most_ == 0 || parentWidget() == nullptr) return;
    const std::unique_ptr<QTextDocument> copy(document()->clone(this));
    copy->setTextWidth(parentWidget()->width());
    setFixedHeight(static_cast<int>(std::min(copy->size().height() + 1, parentWidget()->height() * most_)));
}

bool ProseView::eventFilter(QObject* watched, QEvent* event) {
    if (watched == parentWidget() && event->type() == QEvent::Resize) fit();
    return QTextBrowser::eventFilter(watched, event);
}

QVariant ProseView::loadResource(int /*type*/, const QUrl& name) {
    const auto kind = fromWord<ProblemKind>(name.path().toStdString());
    constexpr int size = 13;
    QPixmap picture(QSize(size, size) * devicePixelRatio());
    picture.setDevicePixelRatio(devicePixelRatio());
    picture.fill(Qt::transparent);
    QPainter painter(&picture);
    paintMark(painter, QRectF(-1, 0.5, size + 1, size + 1), kind ? markOf(*kind) : Mark::none);
    return picture;
}

}  // namespace unspool::ui
