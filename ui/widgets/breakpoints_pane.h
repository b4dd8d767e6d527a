// Lists breakpoints and watches, and adds those on a function, an opcode or a kind of problem.
#pragma once

#include <QWidget>

#include "ui/models/cursor.h"

namespace unspool::ui {

QWidget* makeBreakpointsPane(Cursor& cursor);

}  // namespace unspool::ui
