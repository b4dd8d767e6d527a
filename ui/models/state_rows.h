// The rows of the panes that show the state at the cursor.
#pragma once

#include "ui/models/tree_model.h"

namespace unspool::ui {

/// Function, line. With My code only, a stretch of library frames is one row.
Rows frameRows(Cursor& cursor);
/// Value, tracker. Top first, with what the frame's last instruction pushed and popped marked.
Rows stackRows(Cursor& cursor);
/// Name, value, tracker: locals, cells, bound arguments and written globals.
Rows variableRows(Cursor& cursor);
/// Step, value, line: the writes of the chosen variable.
Rows historyRows(Cursor& cursor);

}  // namespace unspool::ui
