#include "ui/widgets/code_view.h"

#include <QKeyEvent>
#include <QPainter>
#include <QRegularExpression>
#include <QScrollBar>
#include <QTextBlock>

#include "ui/widgets/theme.h"

namespace unspool::ui {
namespace {

constexpr int mark_room = 16;
constexpr int longest_coloured_line = 2000;

/// What a block's user state holds.
enum State { plain = 0, in_single_quotes = 1, in_double_quotes = 2 };

/// Finds a line's tokens, starting inside a long string if the last line ended in one. Gives the state at its end.
int scan(const QString& text, int state, QList<QTextLayout::FormatRange>* formats) {
    static const QRegularExpression token(
        R"re((#.*)|('''|""")|('(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+")|(\b\d[\w.]*)|\b(?:and|as|assert|async|await|break|class|continue|def|del|elif|else|except|finally|for|from|global|if|import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|with|yield|None|True|False)\b)re");
    const auto paint = [&](qsizetype from, qsizetype to, const QColor& colour) {
        if (formats == nullptr) return;
        QTextCharFormat format;
        format.setForeground(colour);
        formats->append({static_cast<int>(from), static_cast<int>(to - from), format});
    };
    if (text.size() > longest_coloured_line ||
        (formats == nullptr && !text.contains("'''") && !text.contains(R"(""")")))
        return state;
    for (qsizetype at = 0; at < text.size();) {
        if (state != plain) {
            const auto close = text.indexOf(state == in_single_quotes ? "'''" : R"(""")", at);
            const auto end = close < 0 ? text.size() : close + 3;
            paint(at, end, colours().string);
            at = end;
            if (close >= 0) state = plain;
            continue;
        }
        const auto match = token.match(text, at);
        if (!match.hasMatch()) break;
        at = match.capturedEnd();
        const int kind = match.lastCapturedIndex();
        paint(match.capturedStart(), at,
              kind == 0   ? colours().keyword
              : kind == 1 ? colours().comment
              : kind == 4 ? colours().number
                          : colours().string);
        if (kind == 2) state = match.captured(2)[0] == '\'' ? in_single_quotes : in_double_quotes;
    }
    return state;
}

}  // namespace

QTextDocument* codeDocument(const QString& text, QObject* parent) {
    auto* document = new QTextDocument(parent);
    document->setDocumentLayout(new QPlainTextDocumentLayout(document));
    document->setDefaultFont(codeFont());
    document->setUndoRedoEnabled(false);
    document->setPlainText(text);
    int state = plain;
    for (auto block = document->begin(); block.isValid(); block = block.next()) {
        block.setUserState(state);
        state = scan(block.text(), state, nullptr);
    }
    return document;
}

CodeView::CodeView(const QString& name) : margin_(new QWidget(this)) {
    setObjectName(name);
    setAccessibleName(name);
    setReadOnly(true);
    setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
    setLineWrapMode(NoWrap);
    setFrameShape(QFrame::NoFrame);
    setFont(codeFont());
    setAcceptDrops(false);
    setMinimumSize(120, 60);
    margin_->setObjectName(name + " margin");
    margin_->setAccessibleName(name + " margin");
    margin_->installEventFilter(this);
    setViewportMargins(2 * mark_room + 4 * fontMetrics().horizontalAdvance('0') - 6, 0, 0, 0);
    connect(this, &QPlainTextEdit::updateRequest, this, [this] {
        colourVisibleLines();
        margin_->update();
    });
}

void CodeView::colourVisibleLines() {
    auto block = firstVisibleBlock();
    for (int rows = height() / fontMetrics().height() + 2; rows > 0 && block.isValid(); --rows, block = block.next()) {
        QList<QTextLayout::FormatRange> formats;
        scan(block.text(), std::max<int>(block.userState(), plain), &formats);
        if (formats != block.layout()->formats()) block.layout()->setFormats(formats);
    }
}

void CodeView::setMarks(std::multimap<int, Mark> marks) {
    marks_ = std::move(marks);
    margin_->update();
}

void CodeView::showLine(int line) {
    const auto block = document()->findBlockByNumber(line - 1);
    if (!block.isValid()) return;
    const int first = firstVisibleBlock().blockNumber();
    const int rows = viewport()->height() / fontMetrics().height();
    setTextCursor(QTextCursor(block));
    if (line - 1 < first + 1 || line - 1 > first + rows - 3) verticalScrollBar()->setValue(line - 1 - rows / 2);
    colourVisibleLines();
}

QTextEdit::ExtraSelection CodeView::wholeLine(int line, const QColor& colour) const {
    QTextEdit::ExtraSelection selection{QTextCursor(document()->findBlockByNumber(line - 1)), {}};
    selection.format.setBackground(colour);
    selection.format.setProperty(QTextFormat::FullWidthSelection, true);
    return selection;
}

bool CodeView::event(QEvent* event) {
    if (event->type() == QEvent::PaletteChange) colourVisibleLines();
    // Left and Right step through the trace, here as anywhere.
    if (event->type() == QEvent::ShortcutOverride &&
        (static_cast<QKeyEvent*>(event)->modifiers() & Qt::ShiftModifier) == 0)
        return false;
    return QPlainTextEdit::event(event);
}

bool CodeView::eventFilter(QObject* watched, QEvent* event) {
    if (watched != margin_) return QPlainTextEdit::eventFilter(watched, event);
    if (event->type() == QEvent::Paint) paintMargin();
    if (event->type() == QEvent::MouseButtonPress && margin_clicked) {
        margin_clicked(cursorForPosition({0, static_cast<QMouseEvent*>(event)->pos().y()}).blockNumber() + 1);
    }
    return event->type() == QEvent::MouseButtonPress || event->type() == QEvent::MouseButtonRelease;
}

void CodeView::paintMargin() {
    QPainter painter(margin_);
    painter.fillRect(margin_->rect(), palette().base());
    painter.setPen(colours().quiet);
    for (auto block = firstVisibleBlock(); block.isValid() && !document()->isEmpty(); block = block.next()) {
        const auto area = blockBoundingGeometry(block).translated(contentOffset());
        if (area.top() > margin_->height()) break;
        const int line = block.blockNumber() + 1;
        painter.drawText(QRectF(0, area.top(), margin_->width() - mark_room, fontMetrics().height()), Qt::AlignRight,
                         QString::number(line));
        const auto [first, last] = marks_.equal_range(line);
        for (auto each = first; each != last; ++each) {
            const int left = each->second == Mark::current ? margin_->width() - mark_room : 1;
            paintMark(painter, QRectF(left, area.top() + (fontMetrics().height() - 14) / 2.0, 14, 14), each->second);
        }
    }
}

void CodeView::resizeEvent(QResizeEvent* event) {
    QPlainTextEdit::resizeEvent(event);
    margin_->setGeometry(contentsRect().left(), contentsRect().top(), viewportMargins().left(),
                         contentsRect().height());
}

void CodeView::mouseReleaseEvent(QMouseEvent* event) {
    QPlainTextEdit::mouseReleaseEvent(event);
    if (event->button() == Qt::LeftButton && !textCursor().hasSelection() && line_clicked) line_clicked(caretLine());
}

}  // namespace unspool::ui
