// A recording's text as Qt strings.
#pragma once

#include <QString>
#include <filesystem>

#include "recorder/format/text.h"

namespace unspool::ui {

/// On one line, with control characters made visible.
inline QString shown(std::string_view text) {
    return QString::fromStdString(oneLine(text));
}

/// For a rich-text label or document.
inline QString escaped(std::string_view text) {
    return QString::fromStdString(printable(text)).toHtmlEscaped();
}

/// Qt guesses whether a tooltip is markup. This leaves it nothing to guess.
inline QString asTooltip(const QString& text) {
    return "<div style='white-space:pre-wrap'>" + text.toHtmlEscaped() + "</div>";
}

inline std::filesystem::path toPath(const QString& path) {
    return path.toLocal8Bit().toStdString();
}

inline QString fromPath(const std::filesystem::path& path) {
    return QString::fromLocal8Bit(path.c_str());
}

}  // namespace unspool::ui
