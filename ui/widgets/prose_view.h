// Shows the rich text of ui/models/prose.h, and follows its links.
#pragma once

#include <QTextBrowser>

#include "ui/models/cursor.h"

namespace unspool::ui {

class ProseView : public QTextBrowser {
public:
    ProseView(Cursor& cursor, const QString& name, const QString& when_empty = {});

    void showHtml(const QString& html);

protected:
    /// Draws marks. Loads no file and no address.
    QVariant loadResource(int type, const QUrl& name) override;
    void changeEvent(QEvent* event) override;

private:
    QString html_;
};

}  // namespace unspool::ui
