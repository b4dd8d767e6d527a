#include "ui/widgets/breakpoints_pane.h"

#include <QComboBox>
#include <QGridLayout>
#include <QLineEdit>

#include "recorder/format/text.h"
#include "ui/models/list_rows.h"
#include "ui/widgets/refresher.h"
#include "ui/widgets/tree_pane.h"

namespace unspool::ui {

QWidget* makeBreakpointsPane(Cursor& cursor) {
    static constexpr std::array kinds{Breakpoint::Kind::function, Breakpoint::Kind::opcode, Breakpoint::Kind::problem};
    static const QStringList examples{"forward", "STORE_DEREF", "error, skip, break, recompile or hazard"};
    auto* pane = new QWidget;
    auto* kind = new QComboBox;
    kind->setObjectName("Breakpoint kind");
    kind->setAccessibleName("Kind of breakpoint");
    kind->addItems({"Function", "Opcode", "Problem"});
    auto* name = new QLineEdit;
    name->setObjectName("Breakpoint name");
    name->setAccessibleName("What to break on");
    name->setPlaceholderText(examples[0]);
    auto* list = new TreePane(
        cursor, "Breakpoints", {"On", "What"}, {-14, 1},
        "Click in the margin of the source, or type a name above and press Enter. F5 runs to a breakpoint.");
    list->look.last = TreePane::LastColumn::plain;
    auto* layout = new QGridLayout(pane);
    layout->setContentsMargins(0, 2, 0, 0);
    layout->setSpacing(2);
    layout->addWidget(kind, 0, 0);
    layout->addWidget(name, 0, 1);
    layout->addWidget(list, 1, 0, 1, 2);
    pane->setFocusProxy(name);

    QObject::connect(kind, &QComboBox::currentIndexChanged, name,
                     [name](int index) { name->setPlaceholderText(examples[index]); });
    QObject::connect(name, &QLineEdit::returnPressed, pane, [&cursor, kind, name] {
        Breakpoint made{kinds.at(static_cast<std::size_t>(kind->currentIndex())), name->text().trimmed().toStdString()};
        if (made.kind == Breakpoint::Kind::problem) made.name = lowered(made.name);
        if (made.name.empty() || (made.kind == Breakpoint::Kind::problem && !fromWord<ProblemKind>(made.name))) {
            emit cursor.noticed("Type a name, such as " + name->placeholderText() + ".");
            return;
        }
        cursor.toggle(made);
        name->clear();
    });
    Refresher::keep(
        list->viewport(), cursor, [&cursor, list] { list->setRows(breakpointRows(cursor)); },
        &Cursor::breakpointsChanged);
    return pane;
}

}  // namespace unspool::ui
