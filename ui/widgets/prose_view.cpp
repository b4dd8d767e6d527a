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
    setMinimumHeight(40);
    setWordWrapMode(QTextOption::WrapAtWordBoundaryOrAnywhere);
    document()->setDocumentMargin(8);
    connect(
        this, &QTextBrowser::anchorClicked, this, [&cursor](const QUrl& link) { follow(cursor, link); },
        Qt::QueuedConnection);
}

void ProseView::changeEvent(QEvent* event) {
    QTextBrowser::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) showHtml(html_);
}

void ProseView::showHtml(const QString& html) {
    html_ = html;
    document()->setDefaultStyleSheet(
        QString(
            "p, h4 { margin: 0 0 4px 0 } .evidence { margin: 0 0 2px 16px } .quiet { color: %1; font-weight: normal }"
            "a { color: %2; text-decoration: none } code { font-family: monospace }")
            .arg(colours().quiet.name(), colours().accent.name()));
    setHtml(html);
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
