// Light and dark, the colours that carry meaning, and the marks and icons drawn in them.
#pragma once

#include <QColor>
#include <QFont>
#include <QIcon>

#include "ui/models/tree_model.h"

namespace unspool::ui {

enum class Theme : std::uint8_t { system, light, dark };

void applyTheme(Theme theme);

struct Colours {
    QColor quiet, line, accent;
    QColor current_line, caller_line, expression;
    QColor keyword, string, number, comment;
    QColor input, operation, group, output;
    QColor user_bar, library_bar;
};

/// For the theme in force.
const Colours& colours();
QColor colourOf(Mark mark);
QFont codeFont();

void paintMark(QPainter& painter, const QRectF& square, Mark mark);

enum class Glyph : std::uint8_t { instruction, into, over, out, run, end, problem, history };

/// Follows the theme. `backward` mirrors it.
QIcon iconOf(Glyph glyph, Direction direction);

}  // namespace unspool::ui
